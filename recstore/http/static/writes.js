// A write is followed from the click until it is settled, and says only what is known.

import { request } from "./api.js";
import { html, reveal } from "./parts.js";
import { readAgain } from "./reads.js";
import { at, changed, state } from "./state.js";

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const isReachable = () => request("unknown").then(() => null);

/**
 * `check` goes first, and may return a question to draw in place of sending. If it fails, nothing
 * was sent, which a failure of the write itself could not tell.
 */
export async function write(control, { path, body, check = isReachable, onSent, done = "Applied", ...more }) {
  if (state.writes.get(control)?.phase === "sending") return;
  const namespace = at("namespace");
  const own = { ...more };
  const say = (phase, message) => {
    Object.assign(own, { phase, message });
    changed();
  };
  leave(control);
  state.writes.set(control, own);
  say("sending", "Sending…");

  let started, receipt;
  try {
    const question = await check();
    if (question) return say("asking", question);
    started = performance.now();
    ({ receipt } = await request(path, body, { namespace }));
  } catch (error) {
    const verdict = !started || error.isRefusal ? "Not sent" : "Not confirmed, but it may be stored";
    return say("failed", `${verdict}: ${error.message}`);
  }
  onSent?.();

  for (let timeout = 0.5; ; timeout = 2) {
    const { fate = "queued", reason } = await request("wait", { receipt, timeout }, { namespace }).catch(
      (error) => pause(1).then(() => ({ reason: error.message })),
    );
    const milliseconds = Math.round(performance.now() - started);
    if (fate === "queued") say("queued", `Queued, not visible yet: ${reason}`);
    else if (fate !== "visible") return say("failed", `${fate === "lost" ? "Lost" : "Refused"}: ${reason}`);
    else {
      say("done", milliseconds < 1000 ? `${done} in ${milliseconds} ms` : `${done} now`);
      return readAgain();
    }
  }
}

export const isUnderWay = (control) => ["sending", "queued"].includes(state.writes.get(control)?.phase);

/** The control is gone, or has moved on. A write that is under way goes on at the top of the page. */
export function leave(control) {
  if (isUnderWay(control)) state.leftWrites.add(state.writes.get(control));
  state.writes.delete(control);
}

const TONES = { sending: "muted", asking: "warm", queued: "warm", failed: "bad", done: "good" };

export function Outcome({ control }) {
  const { phase, message } = state.writes.get(control) ?? {};
  return html`<div role="status" class="outcome">
    ${phase && html`<div key=${phase} class=${TONES[phase]} ref=${reveal}>${phase === "asking" ? message() : message}</div>`}
  </div>`;
}

export function LeftWrites() {
  const notice = (own) => html`<p key=${own} class="notice row ${TONES[own.phase]}">
    <span class="name">${own.title}. ${own.phase === "asking" ? "Not sent: it needs a second look." : own.message}</span>
    <button class="quiet" onClick=${() => state.leftWrites.delete(own) && changed()}>Dismiss</button>
  </p>`;
  return html`<div id="left-writes" role="status">${[...state.leftWrites].map(notice)}</div>`;
}
