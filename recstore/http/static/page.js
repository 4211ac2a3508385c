// Talking to the API, and building elements. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);
export const whole = (number) => Math.round(number).toLocaleString("en");

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

export function fill(id, rows, whenEmpty) {
  byId(id).replaceChildren(...(rows.length ? rows : [element("li", "empty", whenEmpty)]));
}

export function showError(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

export async function api(path, query = {}, body = undefined) {
  const key = sessionStorage.getItem("key");
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
  });
  byId("key-form").hidden = response.status !== 401;
  const answer = await response.json();
  if (response.status === 401) throw new Error("Enter the API key.");
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
