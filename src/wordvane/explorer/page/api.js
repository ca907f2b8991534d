import { html, put } from "./dom.js";
import { problem } from "./parts.js";

// Item ids become text straight from their digits, since a number would round the long ones.
function keepIds(name, value, context) {
  if (typeof value !== "number") return value;
  const digits = context?.source ?? String(value);
  const isLong = !Number.isSafeInteger(value) && /^-?\d+$/.test(digits);
  return name === "word" || isLong ? digits : value;
}

/** One answer of the JSON interface. A list becomes a repeated parameter. */
export async function ask(endpoint, parameters = {}, signal = undefined) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : [[name, value]])),
  );
  const response = await fetch(`api/${endpoint}?${new URLSearchParams(pairs)}`, { signal }).catch(
    () => {
      throw new Error("The explorer does not answer. Start wordvane explore again, then reload.");
    },
  );
  if (response.status >= 500) throw new Error("The explorer failed; its terminal says why.");
  const answer = JSON.parse(await response.text(), keepIds);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.error), answer, { status: response.status });
}

/**
 * An element that shows the outcome of the latest job only, so a slow answer never replaces a
 * newer one. A job gets its own `ask` and returns the content. A repeated key runs nothing.
 */
export function outlet(attributes = {}) {
  const element = html("div", attributes);
  element.classList.add("outlet");
  let running, shownKey;
  element.show = async (key, job) => {
    if (JSON.stringify(key) === shownKey) return;
    shownKey = JSON.stringify(key);
    running?.abort();
    const { signal } = (running = new AbortController());
    element.setAttribute("aria-busy", "true");
    let content;
    try {
      content = await job((endpoint, parameters) => ask(endpoint, parameters, signal));
    } catch (error) {
      if (!signal.aborted) shownKey = undefined;
      content = problem(error);
    }
    if (signal.aborted) return;
    const hadFocus = element.contains(document.activeElement);
    put(element, content).removeAttribute("aria-busy");
    if (hadFocus) element.querySelector("a, [tabindex]")?.focus({ preventScroll: true });
  };
  return element;
}

/** Returns a function of a model's name, which hands that model's examples to `use`. */
export function withExamples(use) {
  const latest = outlet();
  return (model) => latest.show(model, async (ask) => use(await ask("examples", { model })));
}
