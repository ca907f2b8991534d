// Elements are built from nodes and strings, never parsed from markup, so a word stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's content. Lists are flattened, and null and false are left out. */
export function put(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return element;
}

export const whole = (number) => number.toLocaleString("en");

export function percent(share) {
  if (share >= 0.001 || share === 0) return `${(100 * share).toFixed(share < 0.01 ? 2 : 1)}%`;
  return share >= 1e-6 ? `${(100 * share).toPrecision(2)}%` : share.toExponential(1);
}

export const shortened = (word, most = 32) =>
  [...word].length > most ? `${[...word].slice(0, most - 1).join("")}…` : word;
