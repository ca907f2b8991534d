import { addressWith, current, go, watch } from "./address.js";
import { ask } from "./api.js";
import { html, put } from "./dom.js";
import { link } from "./parts.js";
import { analogyView } from "./views/analogy.js";
import { compareView } from "./views/compare.js";
import { modelView } from "./views/model.js";
import { predictView } from "./views/predict.js";
import { sentencesView } from "./views/sentences.js";
import { wordsView } from "./views/words.js";

// A view is built once. It gives its `element`, its `fields`, and `update(state, model, models)`.
const VIEWS = {
  words: { title: "Words", build: wordsView, needs: "vectors" },
  analogy: { title: "Analogies", build: analogyView, needs: "vectors" },
  predict: { title: "Predictions", build: predictView, needs: "network" },
  sentences: { title: "Sentences", build: sentencesView, needs: "language" },
  compare: { title: "Compare", build: compareView, needs: "vectors", fewestModels: 2 },
  model: { title: "Model", build: modelView },
};

const [main, nav, chooser] = ["main", "nav", "#model"].map((name) => document.querySelector(name));

function start(allModels) {
  const offered = Object.entries(VIEWS)
    .map(([name, view]) => ({
      ...view,
      name,
      models: allModels.filter(({ abilities }) => !view.needs || abilities.includes(view.needs)),
      tab: link({ view: name }, {}, view.title),
    }))
    .filter(({ models, fewestModels = 1 }) => models.length >= fewestModels);
  put(
    nav,
    offered.map(({ tab }) => tab),
  );
  chooser.hidden = false;
  chooser.addEventListener("change", () => go({ model: chooser.value }));

  function show() {
    const asked = current();
    const view = offered.find(({ name }) => name === asked.view) ?? offered[0];
    const model = view.models.find(({ name }) => name === asked.model) ?? view.models[0];
    const state = { ...asked, model: model.name };
    for (const { name, tab } of offered) {
      tab.href = addressWith({ view: name });
      tab.setAttribute("aria-current", name === view.name ? "page" : "false");
    }
    put(
      chooser,
      view.models.map(({ name }) => new Option(name, name)),
    ).value = model.name;
    chooser.disabled = view.models.length < 2;
    document.title = [view.name === "words" && state.word, view.title, "wordvane"]
      .filter(Boolean)
      .join(" · ");
    view.built ??= view.build();
    if (main.firstChild !== view.built.element) put(main, view.built.element);
    for (const field of view.built.fields) field.sync(state);
    view.built.update(state, model, view.models);
  }

  watch(show);
  show();
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  main.querySelector("input")?.select();
});

ask("models").then(
  ({ models }) => start(models),
  (error) => put(main, html("p", { class: "problem", role: "alert" }, error.message)),
);
