// Pieces that several views share.

import { addressWith, go } from "./address.js";
import { html, oneTabStop, percent, roughly, whole } from "./dom.js";

export const hint = (...content) => html("p", { class: "hint" }, content);

export const card = (title, ...content) =>
  html("section", { class: "card" }, html("h2", {}, title), content);

export const page = (title, lead, ...content) =>
  html(
    "div",
    { class: "page" },
    html("h1", {}, title),
    html("p", { class: "lead" }, lead),
    content,
  );

/** A link that changes some values of the address. The rest are read when it is followed. */
export function link(values, attributes, ...content) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(values);
  };
  return html("a", { href: addressWith(values), onclick, ...attributes }, content);
}

/** A row of words, each a link that puts it in the address under `name`. */
export function chips(words, name) {
  const chip = (word) => link({ [name]: word }, { class: "chip" }, html("bdi", {}, word));
  return oneTabStop(html("p", { class: "chips" }, words.map(chip)));
}

/** Says which words of a query are outside the vocabulary, if any are. */
export function composedNote(query) {
  const words = new Set(query.filter((entry) => entry.composed).map((entry) => entry.word));
  const listed = [...words].join(", ");
  return words.size > 0 && hint(`Not in the vocabulary, so composed from subwords: ${listed}`);
}

/** An error. Its suggestions are links if it names the `parameter` that they would mend. */
export function problem({ message, parameter, suggestions = [] }) {
  const words = suggestions.map(({ word }) => word);
  return [
    html("p", { class: "problem", role: "alert" }, message),
    words.length > 0 &&
      (parameter
        ? [hint("Did you mean:"), chips(words, parameter)]
        : hint(`Did you mean: ${words.join(", ")}`)),
  ];
}

/** A ranked list. Each row has a word, the `share` of its bar, a figure, and where it `leads`. */
export function bars(rows, headings) {
  const cells = ({ word, share, figure, aside }) => [
    html("bdi", { class: "word" }, word),
    html("span", { class: "bar", "--share": Math.min(1, Math.max(0, share)) }),
    html("span", { class: "figure" }, figure),
    aside != null && html("span", { class: "aside" }, aside),
  ];
  const items = rows.map((row) =>
    html(
      "li",
      { class: row.class },
      row.leads
        ? link(row.leads, { class: "row" }, cells(row))
        : html("div", { class: "row" }, cells(row)),
    ),
  );
  const [first, ...others] = headings;
  const titles = [
    html("span", {}, first),
    html("span"),
    others.map((title) => html("span", { class: "figure" }, title)),
  ];
  const top = html(
    "li",
    { class: "headings", "aria-hidden": "true" },
    html("div", { class: "row" }, titles),
  );
  return oneTabStop(html("ol", { class: "bars", "--figures": others.length }, top, items));
}

export function neighborBars(neighbors, leads, { classOf = () => null, measure = "Cosine" } = {}) {
  if (!neighbors.length) return hint("There are no neighbours.");
  const rows = neighbors.map(({ word, similarity, count }) => ({
    word,
    share: similarity,
    figure: similarity.toFixed(3),
    aside: count == null ? null : whole(count),
    leads: leads(word),
    class: classOf(word),
  }));
  return bars(rows, rows[0].aside == null ? ["Word", measure] : ["Word", measure, "Count"]);
}

export function predictionBars(predictions, leads, labelOf = (word) => word) {
  if (!predictions.length) return hint("No word can follow here.");
  const isProbability = "probability" in predictions[0];
  const valueOf = (each) => each.probability ?? each.association;
  const rows = predictions.map((each) => ({
    word: labelOf(each.word),
    share: valueOf(each) / Math.max(valueOf(predictions[0]), Number.MIN_VALUE),
    figure: isProbability ? percent(each.probability) : `${roughly(Math.exp(each.association))}×`,
    leads: leads(each.word),
  }));
  return bars(rows, ["Word", isProbability ? "Probability" : "Times as likely"]);
}
