// A word's neighbours, beside the map.

import { go } from "../address.js";
import { outlet } from "../api.js";
import { ZOOM_STEP } from "../camera.js";
import { html, oneTabStop, put, whole } from "../dom.js";
import { choiceField, wordField } from "../fields.js";
import { wordMap } from "../map.js";
import { chips, composedNote, hint, neighborBars } from "../parts.js";

const NEIGHBORS = 20;
const LEGEND_WORDS = 3;
const UNKNOWN_WORD = 404;
// The most frequent words are dull ones, so the examples are spread over the first few hundred.
const EXAMPLES = { among: 600, count: 16 };

export function wordsView() {
  const search = wordField("word", "Search", {
    placeholder: "Search for a word",
    isSearch: true,
    resets: { map: null },
  });
  const scope = choiceField("map", "What the map shows", {
    frequent: "Frequent words",
    around: "Neighbourhood",
  });
  const size = choiceField("size", "How many words", { usual: "Some", more: "More", most: "Most" });
  const [details, drawing] = [
    outlet({ class: "details" }),
    outlet({ class: "drawing", "data-waiting": "Drawing the map…" }),
  ];
  let map,
    emphasis = [null];

  const zoomButton = (label, sign, action) =>
    html(
      "button",
      {
        type: "button",
        "aria-label": label,
        title: label,
        onclick: () => map && action(map.camera),
      },
      sign,
    );
  const zoom = html(
    "div",
    { class: "choices zoom" },
    zoomButton("Zoom out", "−", (camera) => camera.zoomBy(1 / ZOOM_STEP)),
    zoomButton("Zoom in", "+", (camera) => camera.zoomBy(ZOOM_STEP)),
    zoomButton("Show the whole map", "Fit", (camera) => camera.reset()),
  );

  function emphasise(...words) {
    emphasis = words;
    map?.emphasise(...words);
  }

  async function describe(ask, model, word) {
    emphasise(null);
    if (!word)
      return welcome(await ask("complete", { model: model.name, k: EXAMPLES.among }), model);
    const {
      query: [entry],
      neighbors,
    } = await ask("nearest", { model: model.name, word, k: NEIGHBORS });
    emphasise(
      entry.word,
      neighbors.map((neighbor) => neighbor.word),
    );
    const seen = entry.count == null ? "" : `Seen ${whole(entry.count)} times · `;
    return [
      html("h1", {}, html("bdi", {}, entry.word)),
      composedNote([entry]) ||
        hint(`${seen}word ${whole(entry.rank)} of ${whole(model.description.words)}`),
      neighborBars(neighbors, (next) => ({ word: next })),
    ];
  }

  async function drawMap(ask, parameters) {
    const answer = await ask("map", parameters).catch((error) => {
      if (error.status !== UNKNOWN_WORD) throw error; // the side explains an unknown word
    });
    if (!answer) return hint("An unknown word has no neighbourhood.");
    map = wordMap(answer, (word) => go({ word, map: scope.value }));
    map.emphasise(...emphasis);
    return [map, legend(answer.points, map)];
  }

  return {
    element: html(
      "div",
      { class: "words" },
      html("section", { class: "side" }, search, details),
      html(
        "section",
        { class: "chart" },
        oneTabStop(html("div", { class: "toolbar", role: "toolbar" }, scope, size, zoom)),
        drawing,
      ),
    ),
    fields: [search, size],
    update({ word, map: asked }, model) {
      scope.sync({ map: word ? (asked ?? "around") : "frequent" });
      scope.lastChild.disabled = !word;
      const around = scope.value === "around" ? word : null;
      const counts = around ? [100, 250, 500] : [500, 1000, 2000];
      [...size.children].forEach((button, at) => put(button, whole(counts[at])));
      const chosen = [...size.children].findIndex((button) => button.value === size.value);
      const parameters = { model: model.name, around, size: counts[chosen] };
      details.show([model.name, word], (ask) => describe(ask, model, word));
      drawing.show(parameters, (ask) => drawMap(ask, parameters));
    },
  };
}

function welcome({ words }, model) {
  const stride = Math.ceil(words.length / EXAMPLES.count);
  const examples = words.filter((_, at) => (at + 1) % stride === 0).map(({ word }) => word);
  return [
    html("h1", {}, `${whole(model.description.words)} words`),
    hint(
      "Words that are used alike lie close together. Search for one, pick one on the map, or try:",
    ),
    chips(examples, "word"),
  ];
}

/** A button for each cluster, named by its first words, that leaves only that cluster labelled. */
function legend(points, map) {
  const buttons = [...Map.groupBy(points, (point) => point.cluster)].map(([cluster, members]) => {
    const onclick = ({ currentTarget: button }) => {
      const isOn = button.getAttribute("aria-pressed") === "false";
      for (const each of buttons) each.setAttribute("aria-pressed", isOn && each === button);
      map.isolate(isOn ? cluster : null);
    };
    const names = members
      .slice(0, LEGEND_WORDS)
      .map(({ word }) => word)
      .join(" · ");
    return html(
      "button",
      { type: "button", class: `cluster-${cluster}`, "aria-pressed": "false", onclick },
      names,
    );
  });
  const attributes = { class: "legend", role: "toolbar", "aria-label": "Clusters" };
  return oneTabStop(html("div", attributes, buttons));
}
