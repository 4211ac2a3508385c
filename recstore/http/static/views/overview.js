// Is it working, and where do I start?

import { Answer, Card, Note, Pill, Results, Rows, Time, counted, html, percent, whole } from "../parts.js";
import { Plot } from "../plot.js";
import { ask, now } from "../reads.js";
import { linkTo, state } from "../state.js";
import { PLOT_SECONDS, askStatus } from "../status.js";

function Minute({ title, measure, unit, tone }) {
  const { error, isStale } = askStatus();
  const recent = state.samples.filter(({ time }) => time > now() - PLOT_SECONDS);
  const points = recent.flatMap((sample) => [
    ...(sample.rate === null ? [null] : []),
    sample[measure] === null ? null : { x: 1 - (now() - sample.time) / PLOT_SECONDS, y: sample[measure] },
  ]);
  const peak = Math.max(0, ...recent.map((sample) => sample[measure]));
  const latest = error || isStale ? null : (recent.at(-1)?.[measure] ?? null);
  return html`<${Card} title=${title}>
    <p class="figure">${latest === null ? "unknown" : `${whole(latest)} ${unit}`}</p>
    <${Plot} points=${points} top=${peak} tone=${tone} label="${title} over the last minute"
      axis=${["a minute ago", `peak ${whole(peak)} ${unit}`, "now"]} />
  <//>`;
}

function Sizes({ users, items, interactions, lost }) {
  const size = ([name, count]) => html`<div><dt>${name}</dt><dd class="figure">${whole(count)}</dd></div>`;
  return html`
    <dl class="sizes">${Object.entries({ users, items, interactions }).map(size)}</dl>
    ${lost > 0 && html`<p class="notice bad">
      ${counted(lost, "entry was", "entries were")} trimmed from the stream before a worker applied them.
      Send those events again, and never XADD with MAXLEN.
    </p>`}
  `;
}

function FirstSteps({ namespace }) {
  return html`<section class="card full" aria-label="First steps">
    <h2>This namespace has no events yet</h2>
    <p>Load your history and catalogue, or send an event from any Redis client:</p>
    <pre>${[
      `recstore replay events.csv --namespace ${namespace}`,
      `recstore items catalogue.csv --namespace ${namespace}`,
      `XADD recstore:{${namespace}}:events * user alice item sku-1`,
    ].join("\n")}</pre>
    <p>For a synthetic shop to look around in, run <code>recstore demo</code>, then <code>recstore up --namespace demo</code>.</p>
  </section>`;
}

function Workers({ workers }) {
  const row = ({ name, active, warm, share, error }) => html`<li key=${name}>
    <div class="row">
      <span class="name">${name}</span>
      ${share !== undefined && html`<span class="muted">${percent(share)} of the refreshing</span>`}
      <${Pill} tone=${active ? "good" : "muted"}>${active ? "active" : warm ? "warm" : "standing by"}<//>
    </div>
    ${error && html`<p class="bad">${error}</p>`}
  </li>`;
  const none = html`None is alive, so events only queue. Start one with <code>recstore worker</code>.`;
  return html`<${Rows} whenEmpty=${none}>${workers.map(row)}<//>`;
}

function Rejects({ rejected, recent_rejects: rejects }) {
  // Counted from the oldest, so that a row, and any selection in it, outlasts newer ones.
  const row = ({ entry, reason, event }, place) => html`<li key=${rejected - place}>
    <div class="row"><span class="name bad">${reason}</span><code>${entry}</code></div>
    <code>${JSON.stringify(event)}</code>
  </li>`;
  return html`
    <${Rows} whenEmpty="None.">${rejects.map(row)}<//>
    ${rejected > rejects.length && html`<${Note}>${whole(rejected)} were rejected in all.<//>`}
  `;
}

function RecentUsers({ results }) {
  const row = ({ user, time }) => html`<li key=${user} class="row">
    <span class="name"><a href=${linkTo({ user })}>${user}</a></span><${Time} seconds=${time} />
  </li>`;
  return html`<${Rows} whenEmpty="None yet. They show within half a minute of an event.">${results.map(row)}<//>`;
}

export function Overview() {
  const status = askStatus();
  const showing = (read, Part) => html`<${Answer} read=${read}>${(data) => html`<${Part} ...${data} />`}<//>`;
  return html`
    <h1 tabindex="-1">Overview</h1>
    ${status.data?.interactions === 0 && !status.data.pending && html`<${FirstSteps} ...${status.data} />`}
    <${Minute} title="Throughput" measure="rate" unit="events/s" />
    <${Minute} title="Lag" measure="lag" unit="ms" tone="warm" />
    <div class="stack">
      <${Card} title="Stored">${showing(status, Sizes)}<//>
      <${Card} title="Workers">${showing(status, Workers)}<//>
    </div>
    <${Card} title="Recent users">${showing(ask("recent-users"), RecentUsers)}<//>
    <${Card} title="Popular now"><${Results} read=${ask("popular")} whenEmpty="Nobody has liked anything." /><//>
    <${Card} title="Latest rejects">${showing(status, Rejects)}<//>
  `;
}
