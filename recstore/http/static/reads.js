// A view asks for what it shows while it is drawn. Each answer is kept current until none asks for it.

import { request } from "./api.js";
import { at, changed, state } from "./state.js";

const RETRY_SECONDS = 1;
const GRACE_SECONDS = 3;
const asked = new Set();

export const now = () => Date.now() / 1000;

/**
 * With neither `data` nor `error` it is loading. Data that `isStale` is from `answeredAt`. It is
 * read again `every` so many seconds, and afresh if its `basis` changes.
 */
export function ask(path, parameters = {}, { every = 3, basis, ...options } = {}) {
  const name = JSON.stringify([at("namespace"), path, parameters, basis]);
  if (!state.reads.has(name)) state.reads.set(name, { path, parameters, every, options, dueAt: 0 });
  const read = state.reads.get(name);
  asked.add(name);
  const isOverdue = now() > read.answeredAt + every + GRACE_SECONDS;
  return { ...read, isStale: Boolean(read.data && (read.error || isOverdue)) };
}

/** Call it after each drawing. */
export function sendDueReads() {
  for (const [name, read] of state.reads) {
    if (!asked.has(name)) state.reads.delete(name);
    else if (!read.attempt && now() >= read.dueAt && !document.hidden) send(read);
  }
  asked.clear();
}

/** Whatever is under way may be too old, and is passed over. */
export function readAgain() {
  for (const read of state.reads.values()) Object.assign(read, { attempt: null, dueAt: 0 });
  changed();
}

async function send(read) {
  const attempt = (read.attempt = request(read.path, read.parameters, read.options));
  const outcome = await attempt.then(
    (data) => ({ data, error: null, answeredAt: now(), dueAt: now() + read.every }),
    (error) => ({ error, dueAt: now() + (error.isRefusal ? read.every : RETRY_SECONDS) }),
  );
  if (read.attempt !== attempt) return;
  Object.assign(read, outcome, { attempt: null });
  changed();
}
