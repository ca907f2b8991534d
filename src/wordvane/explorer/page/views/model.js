// How a model was made: its losses, its corpus and its settings.

import { outlet } from "../api.js";
import { lossCurve } from "../curve.js";
import { html, percent, whole } from "../dom.js";
import { card, hint, page } from "../parts.js";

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
  const { kind, words, corpus, losses: _, settings, chosen = [], ...rest } = description;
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
      losses.length > 0 && card("Loss for one prediction, in nats", lossCurve(losses)),
      card(
        corpus ? "Corpus" : "Details",
        facts(details),
        kind === "vectors" && hint("A vector file does not record how it was trained."),
      ),
    ),
    settings &&
      card(
        "Settings",
        facts(settings, chosen, "facts many"),
        chosen.length > 0 && hint("* Chosen to suit the corpus."),
      ),
  );
}

function facts(values, starred = [], className = "facts") {
  const rows = Object.entries(values)
    .filter(([, value]) => isGiven(value))
    .map(([name, value]) =>
      html(
        "div",
        {},
        html("dt", {}, name, starred.includes(name) && " *"),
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
