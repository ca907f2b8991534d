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
  history[replace || address === addressWith({}) ? "replaceState" : "pushState"](null, "", address);
  changes.dispatchEvent(new Event("change"));
}

export function watch(listener) {
  changes.addEventListener("change", listener);
  addEventListener("popstate", listener);
}
