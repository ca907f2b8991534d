// The loss after each epoch.

import { html, put, svg } from "./dom.js";

const CURVES = { loss: "Training", validation_loss: "Validation" };
const MARGIN = { left: 48, right: 14, top: 12, bottom: 40 };
const MARKED_EPOCHS = 40;

export function lossCurve(history) {
  const curves = Object.entries(CURVES)
    .map(([field, title]) => ({
      title,
      points: history.filter((row) => row[field] != null).map((row) => [row.epoch, row[field]]),
    }))
    .filter(({ points }) => points.length);
  const chart = svg("svg", { class: "curve", role: "img", "aria-label": "Loss after each epoch" });
  new ResizeObserver(([{ contentRect }]) => put(chart, drawn(curves, contentRect))).observe(chart);
  const keys = curves.map(({ title, points }, at) =>
    html("span", { class: `cluster-${at}` }, `${title}: ${points.at(-1)[1].toFixed(4)} at the end`),
  );
  return [chart, html("p", { class: "legend" }, keys)];
}

function drawn(curves, { width, height }) {
  const all = curves.flatMap(({ points }) => points);
  const [epochs, losses] = [0, 1].map((axis) => extent(all.map((point) => point[axis])));
  const room = (losses[1] - losses[0]) * 0.08 || 0.5;
  const lossRange = [losses[0] - room, losses[1] + room];
  const x = scale(epochs, MARGIN.left + 10, width - MARGIN.right);
  const y = scale(lossRange, height - MARGIN.bottom, MARGIN.top);
  return [
    ticks(lossRange, 7, 1e-6).map(([loss, text]) => [
      svg("path", { class: "rule", d: `M${MARGIN.left} ${y(loss)}H${width}` }),
      svg("text", { x: MARGIN.left - 8, y: y(loss) + 4, "text-anchor": "end" }, text),
    ]),
    ticks(epochs, width / 70, 1).map(([epoch, text]) =>
      svg("text", { x: x(epoch), y: height - 22, "text-anchor": "middle" }, text),
    ),
    svg("text", { x: (MARGIN.left + width) / 2, y: height - 4, "text-anchor": "middle" }, "epoch"),
    curves.map(({ points }, at) =>
      svg(
        "g",
        { class: `cluster-${at}` },
        svg("polyline", { points: points.map(([epoch, loss]) => [x(epoch), y(loss)]).join(" ") }),
        points.length <= MARKED_EPOCHS &&
          points.map(([epoch, loss]) =>
            svg(
              "circle",
              { cx: x(epoch), cy: y(loss), r: 4 },
              svg("title", {}, `Epoch ${epoch}: ${loss.toFixed(4)}`),
            ),
          ),
      ),
    ),
  ];
}

const extent = (values) => [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));

const scale =
  ([low, high], from, to) =>
  (value) =>
    from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);

/** About so many round values in a range, each with its text. */
function ticks([low, high], count, leastStep) {
  const rough = Math.max((high - low) / Math.max(count, 1), leastStep);
  const power = Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** power).find((each) => each >= rough);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const first = Math.ceil(low / step);
  const values = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, at) => (first + at) * step,
  );
  return values.map((value) => [value, value.toFixed(decimals)]);
}
