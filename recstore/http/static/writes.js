// A write is followed from the click until it is visible, and says only what is known.

import { request } from "./api.js";
import { html, reveal } from "./parts.js";
import { readAgain } from "./reads.js";
import { at, changed, state } from "./state.js";

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/**
 * `check` goes first, and may return a question to draw in place of sending. If it fails, nothing was sent,
 * which a failure of the write itself could not tell.
 */
export async function write(control, path, body, { check = isReachable, onSent, ...more } = {}) {
  if (isSending(control)) return;
  const own = { ...more, isSending: true, tone: "muted", message: "Sending…" };
  const namespace = at("namespace");
  const isCurrent = () => state.writes.get(control) === own;
  const say = (tone, message) => {
    Object.assign(own, { tone, message, isSending: false });
    changed();
  };
  state.writes.set(control, own);
  changed();

  let started, receipt;
  try {
    const question = await check();
    if (question) return say("warm", question);
    if (namespace !== at("namespace")) return;
    started = performance.now();
    ({ receipt } = await request(path, body));
  } catch (error) {
    const verdict = !started || error.isRefusal ? "Not sent" : "Not confirmed, but it may be stored";
    return say("bad", `${verdict}: ${error.message}`);
  }
  onSent?.();

  for (let timeout = 0.5; isCurrent(); timeout = 2) {
    const { fate, reason } = await request("wait", { receipt, timeout }).catch(async (error) => {
      await pause(1);
      return { reason: error.message };
    });
    if (!fate || fate === "queued") {
      say("warm", `Queued, not visible yet: ${reason}`);
      continue;
    }
    const milliseconds = Math.round(performance.now() - started);
    if (fate !== "visible") say("bad", `${fate === "lost" ? "Lost" : "Refused"}: ${reason}`);
    else say("good", milliseconds < 1000 ? `Visible in ${milliseconds} ms` : "Visible now");
    return readAgain();
  }
}

async function isReachable() {
  await request("unknown");
}

const isSending = (control) => Boolean(state.writes.get(control)?.isSending);

export function Outcome({ control }) {
  const { tone, message } = state.writes.get(control) ?? {};
  const content = message instanceof Function ? message() : message;
  return html`<div role="status" class="outcome">
    ${message && html`<div key=${tone} class=${tone} ref=${reveal}>${content}</div>`}
  </div>`;
}
