// A line over time. Where there is no measurement, there is no line.

import { html } from "./parts.js";

/** `points` have an `x` from 0 to 1, a `y`, and perhaps a `low` and a `high`. A null parts them. */
export function Plot({ points, top, label, axis, tone = "accent" }) {
  const runs = [[]];
  for (const point of points) point ? runs.at(-1).push(point) : runs.push([]);
  const place = (x, y) => `${(300 * x).toFixed(1)},${(59 - (57 * y) / (top || 1)).toFixed(1)}`;
  const outline = (run) => [
    ...run.map(({ x, y, high = y }) => place(x, high)),
    ...run.toReversed().map(({ x, low = 0 }) => place(x, low)),
  ];
  const shapes = runs.filter((run) => run.length).map((run) => {
    const line = [run[0], ...run].map(({ x, y }) => place(x, y)); // a lone point is then a dot
    return html`<polygon points=${outline(run).join(" ")} /><polyline points=${line.join(" ")} />`;
  });
  return html`
    <svg class="plot ${tone}" viewBox="0 0 300 60" preserveAspectRatio="none" role="img" aria-label=${label}>
      ${shapes}
    </svg>
    <p class="axis">${axis.map((text) => html`<span>${text}</span>`)}</p>
  `;
}
