// The top of the page: sizes, workers, rejects, and a minute of throughput and lag.

import { api, byId, element, fill, showError, whole } from "./page.js";

const SAMPLES = 60;
const series = { throughput: [], lag: [] };
let previous = null;
let isDown = false;

function plot(name, value, unit) {
  const values = (series[name] = [...series[name], value].slice(-SAMPLES));
  const peak = Math.max(...values);
  const x = (at) => (300 * (SAMPLES - values.length + at)) / (SAMPLES - 1);
  const line = values.map((each, at) => `${x(at)},${59 - (56 * each) / (peak || 1)}`).join(" L");
  const [area, stroke] = byId(name).children;
  area.setAttribute("d", `M${x(0)},60 L${line} L300,60 Z`);
  stroke.setAttribute("d", `M${line}`);
  byId(`${name}-now`).textContent = `${whole(value)} ${unit}`;
  byId(`${name}-peak`).textContent = `peak ${whole(peak)} ${unit}`;
}

function showHealth(textContent, tone) {
  Object.assign(byId("health"), { textContent, className: `pill ${tone}` });
}

function show(status) {
  byId("namespace").textContent = status.namespace;
  const failing = status.workers.every((each) => !each.active && each.error);
  if (!status.workers.length) showHealth("no worker", "bad");
  else if (failing) showHealth("worker failing", "bad");
  else if (status.pending) showHealth(`${whole(status.pending)} pending`, "warm");
  else showHealth(status.fresh ? "all fresh" : "live", "good");
  byId("sizes").replaceChildren(
    ...["users", "items", "interactions"].map((name) =>
      element("div", "", element("dt", "", name), element("dd", "", whole(status[name]))),
    ),
  );
  const role = ({ active, warm, error }) =>
    element("span", error ? "bad" : active ? "good" : "", error ?? (active ? "active" : warm ? "warm" : "standing by"));
  const workers = status.workers.map((each) => element("li", "", each.name, role(each)));
  fill("workers", workers, "None alive. Start one with: recstore worker");
  byId("rejected").textContent = whole(status.rejected);
  const clock = (entry) => new Date(parseInt(entry)).toLocaleTimeString("en-GB");
  const rejects = status.recent_rejects.map((each) =>
    element("li", "", element("span", "bad", each.reason), clock(each.entry)),
  );
  fill("rejects", rejects, "None.");

  const now = { applied: status.applied, seconds: performance.now() / 1000 };
  const rate = previous ? (now.applied - previous.applied) / (now.seconds - previous.seconds) : 0;
  previous = now;
  plot("throughput", Math.max(rate, 0), "events/s");
  plot("lag", 1000 * status.lag_seconds, "ms");
}

export async function monitor() {
  try {
    show(await api("status"));
    if (isDown) showError("");
    isDown = false;
  } catch (error) {
    isDown = true;
    showHealth("unavailable", "bad");
    showError(error.message);
  }
  setTimeout(monitor, 1000);
}
