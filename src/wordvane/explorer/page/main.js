import { addressWith, current, go, rememberModel, usedModels, watch } from "./address.js";
import { ask } from "./api.js";
import { put } from "./dom.js";
import { chips, link, page, problem } from "./parts.js";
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

const named = (items, name) => items.find((item) => item.name === name);

/** The model that a view's tab leads to: its own, or else the latest that suits it. */
function modelFor(view) {
  const own = usedModels().filter((used) => view.needs && used.view === view.name);
  const suitable = [...own, ...usedModels()].map(({ model }) => named(view.models, model));
  return suitable.find(Boolean) ?? view.models[0];
}

function start(allModels) {
  const offered = Object.entries(VIEWS)
    .map(([name, view]) => {
      const models = allModels.filter((each) => !view.needs || each.abilities.includes(view.needs));
      const leads = { view: name };
      return { ...view, name, models, leads, tab: link(leads, {}, view.title) };
    })
    .filter(({ models, fewestModels = 1 }) => models.length >= fewestModels);
  put(
    nav,
    offered.map(({ tab }) => tab),
  );
  chooser.hidden = false;
  chooser.addEventListener("change", () => go({ model: chooser.value }));

  function showHeader(view, model) {
    for (const each of offered) {
      each.leads.model = allModels.length > 1 ? modelFor(each).name : null;
      each.tab.href = addressWith(each.leads);
      each.tab.setAttribute("aria-current", each === view ? "page" : "false");
    }
    put(
      chooser,
      view.models.map(({ name }) => new Option(name, name)),
    ).value = model?.name ?? "";
    chooser.disabled = view.models.length < 2;
  }

  function wrongModel(view, name) {
    const message = named(allModels, name)
      ? `${name} is not a kind of model that this view can show.`
      : `No model named ${name} is open.`;
    const names = view.models.map((model) => model.name);
    return page(view.title, "Choose a model.", problem({ message }), chips(names, "model"));
  }

  function show() {
    const asked = current();
    const view =
      named(offered, asked.view) ??
      offered.find(({ models }) => named(models, asked.model)) ??
      offered[0];
    const model = asked.model ? named(view.models, asked.model) : view.models[0];
    const state = { ...asked, model: model?.name };
    if (model) rememberModel(view.name, model.name);
    showHeader(view, model);
    document.title = [view.name === "words" && state.word, view.title, "wordvane"]
      .filter(Boolean)
      .join(" · ");
    view.built ??= view.build();
    // The view that is being left too, so that nothing typed there takes effect later.
    for (const field of offered.flatMap(({ built }) => built?.fields ?? [])) field.sync(state);
    if (!model) return put(main, wrongModel(view, asked.model));
    if (main.firstChild !== view.built.element) put(main, view.built.element);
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
  (error) => put(main, problem(error)),
);
