// One word's neighbours in two models, side by side.

import { go } from "../address.js";
import { outlet } from "../api.js";
import { html, put, svg } from "../dom.js";
import { wordField } from "../fields.js";
import { hint, neighborBars, page } from "../parts.js";

const NEIGHBORS = 15;

export function compareView() {
  const word = wordField("word", "Word to compare", "A word");
  const other = html("select", {
    "aria-label": "Other model",
    onchange: () => go({ other: other.value }),
  });
  const result = outlet();

  async function compare(ask, word, models) {
    if (!word) return hint("Type a word.");
    const sides = await Promise.all(
      models.map((model) =>
        ask("nearest", { model, word, k: NEIGHBORS }).catch((problem) => ({
          problem,
          neighbors: [],
        })),
      ),
    );
    const [left, right] = sides.map(({ neighbors }) => neighbors.map((neighbor) => neighbor.word));
    const shared = left.filter((each) => right.includes(each));
    const classOf = (each) => (shared.includes(each) ? "shared" : "alone");
    const [first, second] = sides.map(({ neighbors, problem }, at) =>
      html(
        "section",
        {},
        html("h2", {}, models[at]),
        problem
          ? html("p", { class: "problem", role: "alert" }, problem.message)
          : neighborBars(neighbors, (next) => ({ word: next }), { classOf }),
      ),
    );
    const ties = shared.map((each) => {
      const [from, to] = [left.indexOf(each) + 0.5, right.indexOf(each) + 0.5];
      return svg("path", { d: `M0 ${from}C.5 ${from} .5 ${to} 1 ${to}` });
    });
    const rows = Math.max(left.length, right.length, 1);
    const band = svg(
      "svg",
      {
        class: "ties",
        viewBox: `0 0 1 ${rows}`,
        preserveAspectRatio: "none",
        "--rows": rows,
        "aria-hidden": "true",
      },
      ties,
    );
    return [
      sides.every(({ problem }) => !problem) &&
        html(
          "p",
          { class: "verdict" },
          html("b", {}, `${shared.length} of ${rows}`),
          " neighbours are in both lists.",
        ),
      html("div", { class: "card side-by-side" }, first, band, second),
    ];
  }

  return {
    element: page(
      "Compare",
      "Two models have different axes, but their neighbours can be compared.",
      html("div", { class: "sentence-form" }, word, html("span", {}, "against"), other),
      result,
    ),
    fields: [word],
    update(state, model, models) {
      const names = models.filter((each) => each !== model).map(({ name }) => name);
      put(
        other,
        names.map((name) => new Option(name, name)),
      ).value = names.includes(state.other) ? state.other : names[0];
      const pair = [model.name, other.value];
      result.show([state.word, pair], (ask) => compare(ask, state.word, pair));
    },
  };
}
