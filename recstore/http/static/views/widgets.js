// How each widget is doing, and the lists that are the same for everyone.

import { Filters, filters, nothing } from "../filters.js";
import { Answer, Card, Note, Results, counted, html, percent, whole } from "../parts.js";
import { Plot } from "../plot.js";
import { ask } from "../reads.js";
import { at, linkWith } from "../state.js";

const SPANS = [7, 14, 30, 90];
const DAY_MS = 86_400_000;

const spelled = ({ rate, interval: [low, high] }) => `${percent(rate)} (${percent(low)} to ${percent(high)})`;

function Widget({ label, counts, click_rate: rate, days, daily_rates: rates, dates, top }) {
  const points = dates.map((date, place) => {
    const { rate: y, interval: [low, high] = [] } = rates[date] ?? {};
    return y === undefined ? null : { x: place / (dates.length - 1), y, low, high };
  });
  const { impression = 0, view = 0, purchase = 0 } = counts;
  const row = ([date, day]) => html`<tr key=${date}>
    <td>${date}</td><td>${whole(day.impression ?? 0)}</td><td>${whole(day.view ?? 0)}</td>
    <td>${rates[date] ? spelled(rates[date]) : "none"}</td>
  </tr>`;
  return html`<${Card} title=${label}>
    ${rate
      ? html`<p class="figure">${spelled(rate)}</p>`
      : html`<p class="warm">No click rate, since impressions are missing.</p>`}
    <${Note}>${counted(impression, "impression")}, ${counted(view, "click")}, ${counted(purchase, "purchase")}<//>
    <${Plot} points=${points} top=${top} label="Daily click rate of ${label}"
      axis=${[dates[0], `0 to ${percent(top)}`, "today"]} />
    <details>
      <summary>By day</summary>
      <table>
        <thead><tr><th>Day</th><th>Shown</th><th>Clicks</th><th>Rate</th></tr></thead>
        <tbody>${Object.entries(days).toReversed().map(row)}</tbody>
      </table>
    </details>
  <//>`;
}

function Clicks({ via, days }) {
  const widgets = Object.entries(via);
  if (!widgets.length) {
    return html`<${Note}>
      No event of these days names a widget. Push impressions and clicks with a label, such as <code>via="home"</code>.
    <//>`;
  }
  const dates = Array.from({ length: days }, (_, place) =>
    new Date(Date.now() - (days - 1 - place) * DAY_MS).toISOString().slice(0, 10),
  );
  const highs = widgets.flatMap(([, widget]) => Object.values(widget.daily_rates).map(({ interval }) => interval[1]));
  const top = Math.max(0, ...highs);
  return widgets.map(([label, widget]) => html`<${Widget} key=${label} label=${label} dates=${dates} top=${top} ...${widget} />`);
}

export function Widgets() {
  const days = SPANS.find((span) => String(span) === at("days")) ?? 14;
  const span = (each) => html`<a href=${linkWith({ days: each })} aria-current=${each === days || undefined}>${each} days</a>`;
  const list = (title, path, given, otherwise) => html`<${Card} title=${title}>
    <${Results} read=${ask(path, { ...given, ...filters() })} whenEmpty=${nothing(otherwise)} />
  <//>`;
  return html`
    <h1 tabindex="-1">Widgets</h1>
    <div class="row full">
      <span class="name muted">Clicks for each impression, by UTC day, with 95% intervals.</span>
      <nav aria-label="Days">${SPANS.map(span)}</nav>
    </div>
    <div class="grid full">
      <${Answer} read=${ask("via", { days })}>${({ via }) => html`<${Clicks} via=${via} days=${days} />`}<//>
    </div>
    <${Filters} />
    ${list("Popular", "popular", {}, "Nobody has liked anything.")}
    ${list("Best sellers", "popular", { type: "purchase" }, "Nobody has bought anything.")}
    ${list("Latest", "latest", {}, "No item has a published time.")}
  `;
}
