// One request. All go by POST, which keeps ids out of proxies' logs.

import { at, state } from "./state.js";

export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    /** The request itself was refused, so it had no effect, and asking again is no use. */
    this.isRefusal = status >= 400 && status < 500;
  }
}

export async function request(path, parameters = {}, { seconds = 10, namespace = at("namespace") } = {}) {
  const key = state.key;
  const query = namespace && `?${new URLSearchParams({ namespace })}`;
  // A header holds bytes, and the server compares those of UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key));
  let response, text;
  try {
    response = await fetch(path + query, {
      method: "POST",
      body: JSON.stringify(parameters),
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${bytes}` }) },
      signal: AbortSignal.timeout(1000 * seconds),
    });
    text = await response.text();
  } catch (error) {
    const isLate = ["TimeoutError", "AbortError"].includes(error.name);
    throw new Failure(isLate ? `timeout: no answer within ${seconds} s` : "cannot reach the server");
  }
  const isOurs = response.headers.get("Content-Type") === "application/json";
  if (isOurs && key === state.key) state.isLocked = response.status === 401;
  if (!isOurs) throw new Failure(`a proxy answered in the server's place, with status ${response.status}`);
  if (!response.ok) throw new Failure(JSON.parse(text).error, response.status);
  return JSON.parse(text);
}
