// How the namespace is doing, which every view shows in its header.

import { Pill, counted, html, whole } from "./parts.js";
import { ask, now } from "./reads.js";
import { state } from "./state.js";

export const PLOT_SECONDS = 60;
const GAP_SECONDS = 2.5;

export const askStatus = () => ask("status", {}, { every: 1, seconds: 3 });

/** A sample has a `rate` only if it follows closely on another. */
export function sampleStatus() {
  const { data, answeredAt: time } = askStatus();
  const last = state.samples.at(-1);
  if (!data || time < (last?.time ?? 0) + 0.9) return;
  const follows = last && time - last.time < GAP_SECONDS && data.applied >= last.applied;
  const rate = follows ? (data.applied - last.applied) / (time - last.time) : null;
  const kept = state.samples.filter((sample) => sample.time > now() - PLOT_SECONDS);
  state.samples = [...kept, { time, rate, applied: data.applied, lag: 1000 * data.lag_seconds }];
}

function verdict({ data, error, isStale }) {
  if (state.isLocked) return ["warm", "locked"];
  if (error || isStale) return ["bad", "unavailable"];
  if (!data) return ["muted", "loading"];
  const pending = data.pending ? `, ${whole(data.pending)} pending` : "";
  if (!data.workers.length) return ["bad", `no worker${pending}`];
  if (data.workers.every((worker) => worker.error)) return ["bad", `worker failing${pending}`];
  if (data.pending) return ["warm", `${whole(data.pending)} pending`];
  return ["good", data.fresh && !data.lost ? "all fresh" : "live"];
}

export function Health() {
  const status = askStatus();
  const [tone, text] = verdict(status);
  const lost = status.data?.lost;
  return html`<span id="health">
    <${Pill} tone=${tone}>${text}<//>
    ${lost > 0 && html` <${Pill} tone="bad">${counted(lost, "entry", "entries")} lost<//>`}
  </span>`;
}
