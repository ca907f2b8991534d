// Pan and zoom by mouse, touch and keyboard. A position is in pixels from the element's centre.

const ZOOM_RANGE = [0.5, 60];
const DRAG_PIXELS = 5;
const KEY_PIXELS = 60;
export const ZOOM_STEP = 1.5;

export function camera(element, { onMove, onPick }) {
  const view = { x: 0, y: 0, zoom: 1 };
  const pointers = new Map();
  let travelled = 0;

  function position(event) {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [event.clientX - left - width / 2, event.clientY - top - height / 2];
  }

  view.pan = (x, y) => {
    view.x += x;
    view.y += y;
    onMove();
  };
  view.zoomBy = (factor, [x, y] = [0, 0]) => {
    const zoom = Math.min(Math.max(view.zoom * factor, ZOOM_RANGE[0]), ZOOM_RANGE[1]);
    const growth = zoom / view.zoom - 1;
    view.zoom = zoom;
    view.pan((view.x - x) * growth, (view.y - y) * growth);
  };
  view.reset = () => {
    Object.assign(view, { x: 0, y: 0, zoom: 1 });
    onMove();
  };

  const keys = {
    ArrowLeft: () => view.pan(KEY_PIXELS, 0),
    ArrowRight: () => view.pan(-KEY_PIXELS, 0),
    ArrowUp: () => view.pan(0, KEY_PIXELS),
    ArrowDown: () => view.pan(0, -KEY_PIXELS),
    "+": () => view.zoomBy(ZOOM_STEP),
    "=": () => view.zoomBy(ZOOM_STEP),
    "-": () => view.zoomBy(1 / ZOOM_STEP),
    0: view.reset,
    Enter: () => onPick([0, 0], Infinity),
  };

  const listeners = {
    pointerdown(event) {
      if (event.button) return;
      if (!pointers.size) travelled = 0;
      pointers.set(event.pointerId, position(event));
      element.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      const [from, to] = [pointers.get(event.pointerId), position(event)];
      if (!from) return;
      pointers.set(event.pointerId, to);
      travelled += Math.hypot(to[0] - from[0], to[1] - from[1]);
      const other = [...pointers.values()].find((each) => each !== to);
      const spread = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) view.zoomBy(spread(to) / spread(from), other);
      else view.pan(to[0] - from[0], to[1] - from[1]);
    },
    pointerup(event) {
      if (pointers.delete(event.pointerId) && travelled < DRAG_PIXELS) onPick(position(event));
    },
    pointercancel: (event) => pointers.delete(event.pointerId),
    touchmove: (event) => event.touches.length > 1 && event.preventDefault(),
    wheel(event) {
      // Where the style lets a finger scroll the page past the map, so does the wheel.
      if (!event.ctrlKey && getComputedStyle(element).touchAction !== "none") return;
      event.preventDefault();
      // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
      view.zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), position(event));
    },
    keydown(event) {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
  };
  for (const [name, listener] of Object.entries(listeners)) {
    element.addEventListener(name, listener, { passive: false });
  }
  return view;
}
