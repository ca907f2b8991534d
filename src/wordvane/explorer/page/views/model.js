// How a model was made: its losses, its corpus and its settings.

import { outlet } from "../api.js";
import { lossCurve } from "../curve.js";
import { html, percent, whole } from "../dom.js";
import { card, hint, page } from "../parts.js";

// Settings are not here: they keep the names under which they are given.
const LABELS = {
  sentences: "Sentences",
  tokens: "Tokens",
  vocabulary: "Words in the vocabulary",
  min_count: "Fewest occurrences of a word",
  rare_share: "Tokens dropped as rare",
  kept_share: "Other tokens kept by subsampling",
  skipped_rows: "Empty rows skipped",
  tokenizer: "Tokenizer",
  dim: "Dimensions",
  method: "Method",
  order: "Longest n-gram",
  ngrams: "N-grams of each length",
  prune: "Pruning thresholds",
  discounts: "Discounts for each length",
  fallback_orders: "Lengths with default discounts",
  bits: "Bits for each number",
  probability_bits: "Bits for each probability",
  backoff_bits: "Bits for each back-off",
  spellings: "Holds its words' spellings",
  subwords: "Subword vectors",
  weights: "Weights",
  models: "Models",
};

const isGiven = (value) => value != null && !(Array.isArray(value) && !value.length);

export function modelView() {
  const element = outlet();
  return {
    element,
    fields: [],
    update: (_, model) => element.show(model.name, () => describe(model)),
  };
}

function describe({ name, losses, description }) {
  const { kind, words, corpus, history: _, settings, chosen = [], ...rest } = description;
  const dim = settings?.dim ?? rest.dim;
  const summary = [
    kind[0].toUpperCase() + kind.slice(1),
    `${whole(words)} words`,
    dim && `${dim} dimensions`,
  ];
  const details = corpus ?? rest;
  return page(
    name,
    summary.filter(Boolean).join(" · "),
    html(
      "div",
      { class: "columns" },
      losses.length > 0 &&
        card(
          "Loss",
          lossCurve(losses),
          hint("How wrong an average prediction was. Lower is better."),
        ),
      card(
        corpus ? "Corpus" : "Details",
        facts(details),
        kind === "vectors" && hint("A vector file does not record how it was trained."),
      ),
    ),
    settings &&
      card(
        "Settings",
        facts(settings, (name) => (chosen.includes(name) ? `${name} *` : name), "facts many"),
        chosen.length > 0 && hint("* Chosen to suit the corpus."),
      ),
  );
}

function facts(values, labelOf = (name) => LABELS[name] ?? name, className = "facts") {
  const rows = Object.entries(values)
    .filter(([, value]) => isGiven(value))
    .map(([name, value]) =>
      html(
        "div",
        {},
        html("dt", {}, labelOf(name)),
        html("dd", {}, name.endsWith("_share") ? percent(value) : shown(value)),
      ),
    );
  return html("dl", { class: className }, rows);
}

function shown(value) {
  if (typeof value === "number")
    return Number.isInteger(value) ? whole(value) : String(Number(value.toPrecision(4)));
  if (value === null || typeof value !== "object") return String(value);
  if (!Array.isArray(value)) return facts(value);
  const isFlat = value.every((each) => typeof each !== "object");
  return isFlat ? value.map(shown).join(" · ") : value.map((each) => html("div", {}, shown(each)));
}
