// A language model's verdict on two sentences, word by word.

import { outlet, withExamples } from "../api.js";
import { html, percent, roughly } from "../dom.js";
import { textField } from "../fields.js";
import { card, hint, page, predictionBars } from "../parts.js";

const SIDES = [
  { name: "first", title: "First sentence" },
  { name: "second", title: "Second sentence" },
];
const MARKERS = new Map([
  ["</s>", "(end of sentence)"],
  ["<unk>", "(any unknown word)"],
]);
const NEXT_WORDS = 8;
// One in a million gets the full colour.
const FULL_SURPRISE_LOG10 = -6;
const UNSPACED = /[\p{Script=Han}，。、！？；：]$/u;

// The interface gives null for the logarithm of 0.
const log10 = (value) => value ?? -Infinity;
const labelOf = (word) => MARKERS.get(word) ?? word;
const signed = (value) => (value == null ? "−∞" : value.toFixed(2).replace("-", "−"));

export function sentencesView() {
  const sides = SIDES.map((side) => ({
    ...side,
    field: textField(side.name, side.title),
    result: outlet(),
  }));
  const verdict = outlet({ class: "verdict", "aria-live": "polite" });
  const showExamples = withExamples(({ sentences }) =>
    sides.forEach(({ field }, at) => (field.placeholder = sentences[at])),
  );

  async function explain(ask, model, name, sentence) {
    const [
      {
        scores: [score],
      },
      { predictions },
    ] = await Promise.all([
      ask("score", { model, sentence }),
      ask("next", { model, history: sentence, k: NEXT_WORDS }),
    ]);
    const isUnspaced = UNSPACED.test(sentence) && !sentence.includes(" ");
    const continued = (word) => (isUnspaced ? sentence + word : `${sentence} ${word}`.trim());
    const leads = (word) => !MARKERS.has(word) && { [name]: continued(word) };
    return [
      sentence && [
        html("p", { class: "tokens", dir: "auto" }, score.per_token.map(token)),
        totals(score),
      ],
      predictions.length
        ? [
            html("h3", {}, sentence ? "Likely next words" : "Likely first words"),
            predictionBars(predictions, leads, labelOf),
          ]
        : html("p", {}, "This model has no next words to suggest."),
    ];
  }

  return {
    element: page(
      "Sentences",
      [
        "Each word is coloured by how much it surprises the model: ",
        html("span", { class: "scale" }, "expected", html("i"), "one in a million"),
      ],
      html(
        "div",
        { class: "columns" },
        sides.map(({ title, field }) => html("label", {}, title, field)),
      ),
      verdict,
      html(
        "div",
        { class: "columns" },
        sides.map(({ title, result }) => card(title, result)),
      ),
    ),
    fields: sides.map(({ field }) => field),
    update(state) {
      const [{ model }, sentence] = [state, sides.map(({ name }) => (state[name] ?? "").trim())];
      showExamples(model);
      sides.forEach(({ name, result }, at) =>
        result.show([model, sentence[at]], (ask) => explain(ask, model, name, sentence[at])),
      );
      verdict.show([model, sentence], async (ask) =>
        sentence.every(Boolean)
          ? judge((await ask("score", { model, sentence })).scores)
          : hint("Type two sentences to see which is likelier."),
      );
    },
  };
}

function token({ word, log10_probability, matched_order, unknown }) {
  const probability = 10 ** log10(log10_probability);
  const title = unknown
    ? "Scored as any unknown word"
    : `From the ${matched_order}-gram that ends here`;
  const surprise = Math.min(1, log10(log10_probability) / FULL_SURPRISE_LOG10);
  return html(
    "span",
    { class: unknown ? "token unknown" : "token", title, "--surprise": surprise },
    html("bdi", {}, labelOf(word)),
    html("small", {}, unknown ? "unknown" : percent(probability)),
  );
}

function totals(score) {
  const figures = {
    "log₁₀ probability": signed(score.log10_probability),
    "per token": signed(score.log10_probability_per_token),
    perplexity: score.perplexity == null ? "∞" : roughly(score.perplexity),
  };
  return html(
    "dl",
    { class: "figures" },
    Object.entries(figures).map(([name, value]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value)),
    ),
  );
}

/** The total favours short sentences and unknown words, so the verdict warns of either. */
function judge(scores) {
  // The last token is the end of the sentence, which is always known.
  const unknown = SIDES.filter((_, at) => scores[at].unknown_words >= scores[at].tokens - 1);
  if (unknown.length) {
    const which = unknown.length > 1 ? "either" : `the ${unknown[0].name}`;
    return html("b", {}, `The model knows no word of ${which} sentence, so there is no verdict.`);
  }
  const lead = (field) => log10(scores[0][field]) - log10(scores[1][field]);
  const [total, perToken] = [lead("log10_probability"), lead("log10_probability_per_token")];
  const winner = (margin) => (margin > 0 ? "first" : "second");
  const outcome = total
    ? [html("b", {}, `The ${winner(total)} sentence wins: `), likelier(Math.abs(total))]
    : html(
        "b",
        {},
        Number.isNaN(total)
          ? "Both sentences are impossible to this model."
          : "The sentences are equally likely.",
      );
  return [
    html("p", {}, outcome),
    total * perToken < 0 &&
      hint(`It is shorter, though. Per token, the ${winner(perToken)} is likelier.`),
    scores.some((score) => score.unknown_words && score.log10_probability != null) &&
      hint(
        "Take care: an unknown word gets the probability of all unknown words together, ",
        "which flatters it.",
      ),
  ];
}

function likelier(orders) {
  if (orders === Infinity) return "the other is impossible to this model.";
  const times = orders < 9 ? roughly(10 ** orders) : ["10", html("sup", {}, Math.round(orders))];
  return ["it is ", times, " times as likely."];
}
