// The map of words.

import { camera } from "./camera.js";
import { shortened, svg } from "./dom.js";
import { measured, placeLabels } from "./labels.js";

const MARGIN = [56, 30];
const PICK_PIXELS = 14;
const GLOW = { radius: 46, words: 250, opacity: 0.09 };
const STEPS_ALONG_ARROW = 30;
// t-SNE's axes mean nothing, so its map may be stretched this much to fill the frame.
const MOST_STRETCH = 1.8;
const ROLES = {
  chosen: { order: 0, size: 18, weight: 700 },
  near: { order: 1, size: 13.5, weight: 650 },
  plain: { order: 2, size: 12.5, weight: 400 },
};

/** `arrows` are pairs of words. The element has a `camera`, `emphasise` and `isolate`. */
export function wordMap({ points, projection }, onChoose, arrows = []) {
  const marks = points.map((point, at) => {
    const colour = { class: `cluster-${point.cluster}` };
    const dot = svg("circle", { ...colour, r: 3 }, svg("title", {}, point.word));
    const glow =
      at < GLOW.words && svg("circle", { r: GLOW.radius, fill: `url(#glow-${point.cluster})` });
    return { point, dot, glow, label: svg("text", colour, shortened(point.word)) };
  });
  const byWord = new Map(marks.map((mark) => [mark.point.word, mark]));
  const lines = arrows.map((words) => ({
    ends: words.map((word) => byWord.get(word)),
    line: svg("path", { class: "arrow" }),
  }));
  const sight = svg("path", { class: "sight" });
  const element = svg(
    "svg",
    {
      class: "map",
      tabindex: 0,
      role: "application",
      "aria-label":
        "Map of words. Arrow keys pan, plus and minus zoom, Enter selects the word in the middle.",
    },
    svg("defs", {}, [...new Set(points.map((point) => point.cluster))].map(glowGradient)),
    svg(
      "g",
      {},
      marks.map(({ glow }) => glow),
    ),
    lines.map(({ line }) => line),
    svg(
      "g",
      { class: "dots" },
      marks.map(({ dot }) => dot),
    ),
    svg(
      "g",
      {},
      marks.map(({ label }) => label),
    ),
    sight,
  );
  const reach = ["x", "y"].map((axis) =>
    Math.max(1e-3, ...points.map((point) => Math.abs(point[axis]))),
  );
  let ordered = marks,
    centres = new Map(),
    size = [0, 0],
    isolated = null,
    frame;

  function draw() {
    const fits = size.map(
      (length, axis) => Math.max(length / 4, length / 2 - MARGIN[axis]) / reach[axis],
    );
    const most = Math.min(...fits) * (projection === "tsne" ? MOST_STRETCH : 1);
    const [across, down] = fits.map((fit) => Math.min(fit, most) * view.zoom);
    for (const mark of marks) {
      mark.x = size[0] / 2 + view.x + mark.point.x * across;
      mark.y = size[1] / 2 + view.y - mark.point.y * down;
    }
    const isShown = ({ x, y, point }) =>
      x > 0 && y > 0 && x < size[0] && y < size[1] && (isolated ?? point.cluster) === point.cluster;
    centres = placeLabels(
      ordered.filter(isShown),
      lines.flatMap(({ ends }) => along(...ends)),
      ...size,
    );
    for (const mark of marks) {
      const centre = centres.get(mark);
      for (const shape of [mark.dot, mark.glow].filter(Boolean))
        shape.setAttribute("transform", `translate(${mark.x} ${mark.y})`);
      mark.dot.classList.toggle("faint", !centre);
      mark.label.setAttribute("display", centre ? "inline" : "none");
      if (centre) mark.label.setAttribute("transform", `translate(${centre})`);
    }
    for (const { ends, line } of lines) line.setAttribute("d", arrowPath(...ends));
    sight.setAttribute("d", `M${size[0] / 2 - 9} ${size[1] / 2}h18m-9 -9v18`);
  }

  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function pick([right, below], within = PICK_PIXELS) {
    const [x, y] = [size[0] / 2 + right, size[1] / 2 + below];
    const distance = (mark) => {
      const [labelX, labelY] = centres.get(mark) ?? [Infinity, Infinity];
      const isOnLabel =
        Math.abs(x - labelX) < mark.width / 2 && Math.abs(y - labelY) < mark.height / 2;
      return isOnLabel ? 0 : Math.hypot(x - mark.x, y - mark.y);
    };
    const closest = marks.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best));
    if (distance(closest) < within) onChoose(closest.point.word);
  }

  const view = (element.camera = camera(element, { onMove: redraw, onPick: pick }));
  element.emphasise = (chosen, near = []) => {
    for (const mark of marks) {
      const { word } = mark.point;
      const role = word === chosen ? "chosen" : near.includes(word) ? "near" : "plain";
      if (role === mark.role) continue;
      const { size, weight } = ROLES[role];
      Object.assign(mark, measured(mark.label.textContent, size, weight), { role });
      Object.assign(mark.label.style, { fontSize: `${size}px`, fontWeight: weight });
      mark.dot.dataset.role = mark.label.dataset.role = role;
    }
    ordered = marks.toSorted((a, b) => ROLES[a.role].order - ROLES[b.role].order);
    redraw();
  };
  element.isolate = (cluster) => {
    isolated = cluster;
    redraw();
  };
  element.emphasise(null);
  new ResizeObserver(([{ contentRect }]) => {
    size = [contentRect.width, contentRect.height];
    draw();
  }).observe(element);
  return element;
}

function glowGradient(cluster) {
  const stop = (offset, opacity) =>
    svg("stop", { offset, "stop-color": "currentColor", "stop-opacity": opacity });
  const stops = [stop(0, GLOW.opacity), stop(0.55, GLOW.opacity / 3), stop(1, 0)];
  return svg("radialGradient", { id: `glow-${cluster}`, class: `cluster-${cluster}` }, stops);
}

const along = (from, to) =>
  Array.from({ length: STEPS_ALONG_ARROW }, (_, step) => ({
    x: from.x + ((to.x - from.x) * step) / STEPS_ALONG_ARROW,
    y: from.y + ((to.y - from.y) * step) / STEPS_ALONG_ARROW,
  }));

function arrowPath(from, to) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  const back = (length, turn = 0) =>
    `${to.x - length * Math.cos(angle + turn)} ${to.y - length * Math.sin(angle + turn)}`;
  return `M${from.x} ${from.y}L${back(8)}M${back(18, 0.3)}L${back(8)}L${back(18, -0.3)}`;
}
