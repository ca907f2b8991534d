// The address holds all that the page shows, so any view can be reloaded, shared or gone back to.

const changes = new EventTarget();

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

/** The present address with some values changed; an empty one is dropped. */
export function addressWith(values) {
  const kept = Object.entries({ ...current(), ...values }).filter(([, value]) => value);
  return `?${new URLSearchParams(kept)}`;
}

export function go(values, { replace = false } = {}) {
  const address = addressWith(values);
  const method = replace || address === addressWith({}) ? "replaceState" : "pushState";
  history[method](history.state, "", address);
  changes.dispatchEvent(new Event("change"));
}

/** Each view's model, the latest first. The history entry holds them, so they outlive a reload. */
export const usedModels = () => history.state ?? [];

export function rememberModel(view, model) {
  const [latest] = usedModels();
  if (latest?.view === view && latest.model === model) return;
  history.replaceState([{ view, model }, ...usedModels().filter((used) => used.view !== view)], "");
}

export function watch(listener) {
  changes.addEventListener("change", listener);
  addEventListener("popstate", listener);
}
