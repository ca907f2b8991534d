// A is to B as C is to what?

import { go } from "../address.js";
import { outlet, withExamples } from "../api.js";
import { html } from "../dom.js";
import { choiceField, wordField } from "../fields.js";
import { wordMap } from "../map.js";
import { card, composedNote, hint, neighborBars, page } from "../parts.js";

export function analogyView() {
  const a = wordField("a", "First word");
  const b = wordField("b", "Second word");
  const c = wordField("c", "Third word");
  const showExamples = withExamples(({ words }) =>
    [a, b, c].forEach(({ input }, at) => (input.placeholder = words[at] ?? "")),
  );
  const method = choiceField("method", "Method", {
    additive: "3CosAdd",
    multiplicative: "3CosMul",
  });
  const [answers, drawing] = [outlet(), outlet({ class: "drawing", "data-waiting": "Drawing…" })];
  const joint = (text) => html("span", {}, text);
  const leads = (word) => ({ view: "words", word, map: null });

  async function list(ask, query) {
    const { query: asked, neighbors } = await ask("analogy", query);
    const bars = neighborBars(neighbors, leads, {
      classOf: (word) => (word === neighbors[0].word ? "best" : null),
      measure: method.value === "additive" ? "Cosine" : "Score",
    });
    return [composedNote(asked), bars];
  }

  async function draw(ask, query) {
    const answer = await ask("analogy", query).catch(() => null); // the list says what is wrong
    if (!answer?.neighbors.length) return null;
    const word = [...answer.query, answer.neighbors[0]].map((entry) => entry.word);
    const points = await ask("map", { model: query.model, word, clusters: 1 });
    const map = wordMap(points, (chosen) => go(leads(chosen)), [word.slice(0, 2), word.slice(2)]);
    map.emphasise(word[3], word);
    return [
      map,
      hint("The four words in the plane that fits them best. A good analogy has parallel arrows."),
    ];
  }

  return {
    element: page(
      "Analogies",
      "The step from the first word to the second is taken again from the third.",
      html(
        "div",
        { class: "sentence-form" },
        a,
        joint("is to"),
        b,
        joint("as"),
        c,
        joint("is to …"),
        method,
      ),
      html("div", { class: "columns" }, card("Answers", answers), card("Directions", drawing)),
    ),
    fields: [a, b, c, method],
    update(state) {
      const query = {
        model: state.model,
        a: state.a,
        b: state.b,
        c: state.c,
        method: method.value,
      };
      showExamples(state.model);
      const isComplete = state.a && state.b && state.c;
      answers.show(query, (ask) =>
        isComplete ? list(ask, query) : hint("Fill in the three words."),
      );
      drawing.show(query, (ask) => (isComplete ? draw(ask, query) : null));
    },
  };
}
