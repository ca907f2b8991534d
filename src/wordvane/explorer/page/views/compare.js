// One word's neighbours in two models, side by side.

import { go } from "../address.js";
import { outlet } from "../api.js";
import { html, put, svg } from "../dom.js";
import { wordField } from "../fields.js";
import { hint, neighborBars, page, problem } from "../parts.js";

const NEIGHBORS = 15;

export function compareView() {
  const word = wordField("word", "Word to compare", { placeholder: "A word", isSearch: true });
  const other = html("select", {
    "aria-label": "Other model",
    onchange: () => go({ other: other.value }),
  });
  const result = outlet();

  async function compare(ask, word, models) {
    if (!other.value) throw new Error(`No word vectors named ${models[1]} are open.`);
    if (!word) return hint("Type a word.");
    const sides = await Promise.all(
      models.map((model) =>
        ask("nearest", { model, word, k: NEIGHBORS }).catch((error) => ({ error, neighbors: [] })),
      ),
    );
    const [left, right] = sides.map(({ neighbors }) => neighbors.map((neighbor) => neighbor.word));
    const shared = left.filter((each) => right.includes(each));
    const classOf = (each) => (shared.includes(each) ? "shared" : "alone");
    const [first, second] = sides.map(({ neighbors, error }, at) =>
      html(
        "section",
        {},
        html("h2", {}, models[at]),
        error ? problem(error) : neighborBars(neighbors, (next) => ({ word: next }), { classOf }),
      ),
    );
    const rows = Math.max(left.length, right.length, 1);
    return [
      sides.every(({ error }) => !error) &&
        html(
          "p",
          { class: "verdict" },
          html("b", {}, `${shared.length} of ${rows}`),
          " neighbours are in both lists.",
        ),
      html("div", { class: "card side-by-side" }, first, ties(first, second), second),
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
      const asked = state.other && state.other !== model.name ? state.other : names[0];
      put(
        other,
        names.map((name) => new Option(name, name)),
      ).value = asked;
      const pair = [model.name, asked];
      result.show([state.word, pair], (ask) => compare(ask, state.word, pair));
    },
  };
}

/** Curves that join the words in both lists. Long words wrap, so their rows are measured. */
function ties(first, second) {
  const band = svg("svg", { class: "ties", "aria-hidden": "true" });
  const observer = new ResizeObserver(() => {
    const { top, width } = band.getBoundingClientRect();
    const [left, right] = [first, second].map((side) => {
      const words = [...side.querySelectorAll(".shared .word")];
      return new Map(words.map((word) => [word.textContent, middle(word) - top]));
    });
    const curves = [...left].map(([word, from]) => {
      const [to, half] = [right.get(word), width / 2];
      return svg("path", { d: `M0 ${from}C${half} ${from} ${half} ${to} ${width} ${to}` });
    });
    put(band, curves);
  });
  for (const side of [first, second]) observer.observe(side);
  return band;
}

function middle(element) {
  const { top, height } = element.getBoundingClientRect();
  return top + height / 2;
}
