// Pushes a real event for a user. An id that no item has is pointed out first.

import { request } from "../api.js";
import { Field, html, submitting } from "../parts.js";
import { ask } from "../reads.js";
import { state } from "../state.js";
import { Outcome, leave, write } from "../writes.js";

const USUAL_TYPES = ["view", "wishlist", "cart", "purchase", "dislike"];

function Question({ text, choose }) {
  const choice = (item, label) => html`<button class="quiet" key=${item} onClick=${() => choose(item)}>${label}</button>`;
  const matches = ask("search", { text, n: 5 }, { every: Infinity }).data?.results ?? [];
  return html`
    <p>Not sent: no item has the id <code>${text}</code>.</p>
    ${choice(text, "Push it as a new item")}
    ${matches.map(({ item, title }) => choice(item, html`Push ${title} <code>${item}</code>`))}
  `;
}

export function Push({ user, offered }) {
  const submit = (event, form) => {
    const field = form.elements.namedItem("item");
    // An empty field also keeps the second half of a double click from sending it again.
    const onSent = () => field.value === event.item && (field.value = "");
    const send = (item, check) => {
      const words = { title: `The event of ${user} on ${item}`, done: "Visible" };
      write("push", { path: "events", body: { ...event, user, item }, check, onSent, offered, ...words });
    };
    send(event.item, async () => {
      const { unknown } = await request("unknown", { item: [event.item] });
      return unknown.length && (() => html`<${Question} text=${event.item} choose=${send} />`);
    });
  };
  const withdrawQuestion = () => state.writes.get("push")?.phase === "asking" && leave("push");

  return html`
    <form class="fields" onSubmit=${submitting(submit)} onInput=${withdrawQuestion}>
      <${Field} label="Item" name="item" placeholder="id or title" required />
      <${Field} label="Type" name="type" placeholder="view" list="types" />
      <${Field} label="Value" name="value" type="number" step="any" />
      <datalist id="types">${USUAL_TYPES.map((type) => html`<option value=${type} />`)}</datalist>
      <button>Push</button>
    </form>
    <${Outcome} control="push" />
  `;
}
