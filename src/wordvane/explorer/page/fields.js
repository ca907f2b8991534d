// Controls that each stand for one value of the address. `sync` brings one up to date.

import { current, go } from "./address.js";
import { ask } from "./api.js";
import { html, put, whole } from "./dom.js";

const COMPLETIONS = 8;
const TYPING_PAUSE_MS = 250;
const LONGEST_TEXT = 1000;
// Safari ends a composition before the key that confirmed it, which only this code gives away.
const INPUT_METHOD_KEY = 229;
const belongsToInputMethod = (event) => event.isComposing || event.keyCode === INPUT_METHOD_KEY;

let lists = 0;

/** An input that reports typing only once an input method has settled on its characters. */
function textInput(name, label, attributes, onTyped) {
  const input = html("input", {
    type: "text",
    "aria-label": label,
    dir: "auto",
    maxlength: LONGEST_TEXT,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: (event) => event.isComposing || onTyped(),
    oncompositionend: onTyped,
    ...attributes,
  });
  let synced;
  input.sync = (state) => {
    const value = state[name] ?? "";
    if (value !== synced) input.value = synced = value;
  };
  input.commit = (value, others, options) => go({ [name]: (synced = value), ...others }, options);
  return input;
}

/** Free text, which takes effect after a pause in the typing. */
export function textField(name, label, placeholder) {
  let timer;
  const commit = () => input.isConnected && input.commit(input.value, {}, { replace: true });
  const hold = () => clearTimeout(timer);
  const input = textInput(name, label, { placeholder, oncompositionstart: hold }, () => {
    hold();
    timer = setTimeout(commit, TYPING_PAUSE_MS);
  });
  return input;
}

/** One word, with completion. Choosing a word also sets the values in `resets`. */
export function wordField(name, label, placeholder, resets = {}) {
  const id = `completions-${lists++}`;
  const list = html("ul", { id, role: "listbox", "aria-label": "Completions", hidden: true });
  let model,
    running,
    words = [],
    active = -1;

  function offer(offered, at = -1) {
    [words, active] = [offered, at];
    const options = words.map(({ word, count }, place) =>
      html(
        "li",
        {
          id: `${id}-${place}`,
          role: "option",
          "aria-selected": String(place === at),
          onclick: () => choose(word),
        },
        html("bdi", {}, word),
        count != null && html("small", {}, whole(count)),
      ),
    );
    put(list, options).hidden = !words.length;
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", options[at]?.id ?? "");
  }

  function close() {
    running?.abort();
    offer([]);
  }

  function choose(word) {
    close();
    input.commit((input.value = word), resets);
  }

  async function complete() {
    running?.abort();
    const prefix = input.value.trim();
    if (!prefix) return close();
    offer(words);
    const { signal } = (running = new AbortController());
    const answer = await ask("complete", { model, prefix, k: COMPLETIONS }, signal).catch(
      () => null,
    );
    if (!signal.aborted) offer(answer?.words ?? []);
  }

  function onkeydown(event) {
    if (belongsToInputMethod(event)) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && words.length)
      offer(words, (Math.max(active, -step) + step + words.length) % words.length);
    else if (step) complete();
    else if (event.key === "Enter") choose(words[active]?.word ?? input.value.trim());
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  }

  function onblur() {
    close();
    const isChanged = input.value !== (current()[name] ?? "");
    if (isChanged && input.isConnected && document.hasFocus()) choose(input.value.trim());
  }

  const combobox = {
    role: "combobox",
    "aria-autocomplete": "list",
    "aria-controls": id,
    "aria-expanded": "false",
  };
  const input = textInput(name, label, { ...combobox, placeholder, onkeydown, onblur }, complete);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
  const field = html("div", { class: "word-field" }, input, list);
  field.sync = (state) => {
    model = state.model;
    input.sync(state);
  };
  return field;
}

/** A row of buttons of which one is on: the first, unless the address names another. */
export function choiceField(name, label, choices) {
  const buttons = Object.entries(choices).map(([value, title]) =>
    html("button", { type: "button", value, onclick: () => go({ [name]: value }) }, title),
  );
  const field = html("div", { class: "choices", role: "group", "aria-label": label }, buttons);
  field.sync = (state) => {
    field.value = Object.hasOwn(choices, state[name]) ? state[name] : buttons[0].value;
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === field.value);
  };
  return field;
}
