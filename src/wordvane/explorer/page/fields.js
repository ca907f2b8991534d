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
function textInput(name, label, attributes, { onTyped, onSync }) {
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
  input.isEdited = () => input.value !== (current()[name] ?? "");
  input.sync = (state) => {
    onSync();
    if (input.value !== (state[name] ?? "")) input.value = state[name] ?? "";
  };
  return input;
}

/** Free text, which takes effect after a pause in the typing, or on leaving the field. */
export function textField(name, label) {
  let timer;
  const hold = () => clearTimeout(timer);
  const commit = () => input.isEdited() && go({ [name]: input.value }, { replace: true });
  const onTyped = () => {
    hold();
    timer = setTimeout(commit, TYPING_PAUSE_MS);
  };
  const listeners = { oncompositionstart: hold, onblur: commit };
  const input = textInput(name, label, listeners, { onTyped, onSync: hold });
  return input;
}

/**
 * One word, with completion. Choosing a word also sets the values in `resets`. Leaving a search
 * box drops what was typed; leaving a form's field enters it, unless that is to follow a link.
 */
export function wordField(name, label, { placeholder, isSearch = false, resets = {} } = {}) {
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
    go({ [name]: word, ...resets });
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
    if (event.key === "Tab") return onTab();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && words.length)
      offer(words, (Math.max(active, -step) + step + words.length) % words.length);
    else if (step) complete();
    else if (event.key === "Enter") choose(words[active]?.word ?? input.value.trim());
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  }

  function onTab() {
    if (words[active]) choose(words[active].word);
    else if (input.isEdited() && !isSearch) choose(input.value.trim());
  }

  function onblur({ relatedTarget }) {
    close();
    if (!input.isEdited() || !document.hasFocus()) return;
    // New results would replace a link between the press and the release, and lose the click.
    if (isSearch || relatedTarget?.matches("a, .map")) input.sync(current());
    else choose(input.value.trim());
  }

  const combobox = {
    role: "combobox",
    "aria-autocomplete": "list",
    "aria-controls": id,
    "aria-expanded": "false",
  };
  const attributes = { ...combobox, placeholder, onkeydown, onblur };
  const input = textInput(name, label, attributes, { onTyped: complete, onSync: close });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
  const field = html("div", { class: "word-field" }, input, list);
  field.input = input;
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
