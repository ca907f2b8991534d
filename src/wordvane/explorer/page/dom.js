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

export const roughly = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

const LEAST_SHARE = 1e-9;

export function percent(share) {
  if (share >= 0.001 || share === 0) return `${(100 * share).toFixed(share < 0.01 ? 2 : 1)}%`;
  const digits = { style: "percent", maximumSignificantDigits: 2 };
  const text = Math.max(share, LEAST_SHARE).toLocaleString("en", digits);
  return share < LEAST_SHARE ? `<${text}` : text;
}

/** Cuts the middle out, since long words tend to differ at either end. */
export function shortened(word, kept = 16) {
  const characters = [...word];
  if (characters.length <= 2 * kept + 1) return word;
  return characters.toSpliced(kept, characters.length - 2 * kept, "…").join("");
}

/** Makes a group of links or buttons one stop for Tab; the arrow keys move within it. */
export function oneTabStop(group) {
  const items = () => [...group.querySelectorAll("a, button:enabled")];
  items().forEach((item, at) => (item.tabIndex = at ? -1 : 0));
  group.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    const next = step && items()[items().indexOf(event.target) + step];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
  });
  return group;
}
