// What the network says: the centre of a context, the context of a word, and the path between two.

import { outlet, withExamples } from "../api.js";
import { html, percent } from "../dom.js";
import { choiceField, textField, wordField } from "../fields.js";
import { card, hint, page, predictionBars } from "../parts.js";

export function predictView() {
  const before = textField("before", "Words before");
  const after = textField("after", "Words after");
  const word = wordField("word", "Given word", { placeholder: "A word" });
  const target = wordField("target", "Word to reach", { placeholder: "Its closest associate" });
  const by = choiceField("by", "Ranking", {
    probability: "Probability",
    association: "Association",
  });
  const showExamples = withExamples(({ words }) => {
    [before.placeholder, after.placeholder] = [words.at(0) ?? "", words.at(-1) ?? ""];
  });
  const [centre, context, path, meaning] = [outlet(), outlet(), outlet(), outlet()];
  const tree = card(
    "The path down the Huffman tree",
    html("div", { class: "sentence-form" }, html("span", {}, "Reach"), target),
    path,
  );

  async function predictCentre(ask, query) {
    if (!(query.before ?? "").trim() && !(query.after ?? "").trim()) {
      return hint("Type the words on either side of a gap.");
    }
    const { predictions, unknown } = await ask("center", query);
    return [
      predictionBars(predictions, (next) => ({ word: next })),
      unknown.length > 0 && hint(`Left out, as unknown: ${unknown.join(", ")}`),
    ];
  }

  async function predictContext(ask, query, hasTree) {
    if (!query.word) return hint("Type a word to see which words stand near it.");
    const { predictions } = await ask("context", query);
    return predictionBars(predictions, (next) => (hasTree ? { target: next } : { word: next }));
  }

  async function followPath(ask, { model, word: given, target: asked }) {
    if (!given)
      return hint(
        "Hierarchical softmax reaches a word by a series of forks. Give a word above to see them.",
      );
    const word =
      asked ??
      (await ask("context", { model, word: given, k: 1, by: "association" })).predictions[0].word;
    const answer = await ask("path", { model, word, given }).catch((error) => {
      throw Object.assign(error, { parameter: { given: "word", word: "target" }[error.parameter] });
    });
    return huffmanPath(answer, word, given);
  }

  return {
    element: page(
      "Predictions",
      "The vectors are a by-product. This is what the network was trained to answer.",
      html("div", { class: "sentence-form" }, by, meaning),
      html(
        "div",
        { class: "columns" },
        card(
          "The word in the gap",
          html(
            "div",
            { class: "sentence-form" },
            before,
            html("span", { class: "gap" }, "?"),
            after,
          ),
          centre,
        ),
        card("The words around a word", html("div", { class: "sentence-form" }, word), context),
      ),
      tree,
    ),
    fields: [before, after, word, target, by],
    update(state, { abilities }) {
      const [shared, hasTree] = [{ model: state.model, by: by.value }, abilities.includes("tree")];
      const gap = { ...shared, before: state.before, after: state.after };
      const around = { ...shared, word: state.word };
      showExamples(state.model);
      meaning.show(by.value, () => hint(MEANINGS[by.value]));
      centre.show(gap, (ask) => predictCentre(ask, gap));
      context.show(around, (ask) => predictContext(ask, around, hasTree));
      tree.hidden = !hasTree;
      if (hasTree)
        path.show([state.model, state.word, state.target], (ask) => followPath(ask, state));
    },
  };
}

const MEANINGS = {
  probability: "How often each word stands there. Common words lead.",
  association: "How many times as likely each word is there as anywhere. Related words lead.",
};

function huffmanPath({ branches, probability, corpus_probability }, word, given) {
  const forks = branches.map(({ code, probability: taken, others }) =>
    html(
      "li",
      {},
      html("span", { class: "code", title: `Branch ${code}` }, code),
      html("span", { class: "bar", "--share": taken }),
      html("span", { class: "figure" }, percent(taken)),
      html(
        "span",
        { class: "aside" },
        `or ${percent(1 - taken)} towards `,
        html("bdi", {}, others.join(" · ")),
      ),
    ),
  );
  const leaf = html(
    "li",
    { class: "leaf" },
    html("span", { class: "code" }),
    html(
      "span",
      {},
      html("b", {}, html("bdi", {}, word)),
      ` ${percent(probability)}, the product of ${branches.length} forks`,
    ),
  );
  return [
    hint(
      "Given ",
      html("b", {}, html("bdi", {}, given)),
      ", the network picks branch 0 or 1 at each fork.",
    ),
    html("ol", { class: "path" }, forks, leaf),
    percent(corpus_probability) !== percent(probability) &&
      hint(
        "The forks were learned from subsampled text, in which frequent words are thinned out. ",
        `Corrected for that, as in the list above, it is ${percent(corpus_probability)}.`,
      ),
  ];
}
