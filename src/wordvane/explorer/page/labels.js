// Where labels go so that none overlap. A box is [left, top, right, bottom], in pixels.

const GAP = 5;
const DOT_RADIUS = 3;
const SIDES = [
  [1, 0],
  [-1, 0],
  [0, -1],
  [0, 1],
  [0.8, -1],
  [0.8, 1],
  [-0.8, -1],
  [-0.8, 1],
];
const pen = document.createElement("canvas").getContext("2d");

const overlap = (a, b) => a[0] < b[2] && a[2] > b[0] && a[1] < b[3] && a[3] > b[1];
const boxAround = (x, y, across, down) => [x - across, y - down, x + across, y + down];

export function measured(text, size, weight) {
  pen.font = `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return { width: pen.measureText(text).width + 4, height: 1.4 * size };
}

/**
 * Gives each mark, in order, the free side of its dot that hides the fewest dots and obstacles.
 * A mark has `x`, `y`, `width` and `height`. Returns a map from marks to their labels' centres.
 */
export function placeLabels(marks, obstacles, width, height) {
  const dots = [...marks, ...obstacles].map(({ x, y }) => boxAround(x, y, DOT_RADIUS, DOT_RADIUS));
  const labels = [],
    labelledDots = [],
    centres = new Map();
  marks.forEach((mark, at) => {
    if (labels.some((label) => overlap(label, dots[at]))) return;
    const [across, down] = [mark.width / 2, mark.height / 2];
    let best;
    for (const [right, below] of SIDES) {
      const centre = [mark.x + right * (across + GAP), mark.y + below * (down + DOT_RADIUS + 1)];
      const box = boxAround(...centre, across, down);
      const hits = (other) => overlap(box, other);
      if (box[0] < 0 || box[1] < 0 || box[2] > width || box[3] > height) continue;
      if (labels.some(hits) || labelledDots.some(hits)) continue;
      const hidden = dots.filter(hits).length;
      if (!best || hidden < best.hidden) best = { centre, box, hidden };
      if (!hidden) break;
    }
    if (!best) return;
    labels.push(best.box);
    labelledDots.push(dots[at]);
    centres.set(mark, best.centre);
  });
  return centres;
}
