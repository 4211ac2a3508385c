// Pushes a real event for a user. An id that no item has is pointed out first.

import { request } from "../api.js";
import { Field, html, submitting } from "../parts.js";
import { ask } from "../reads.js";
import { Outcome, write } from "../writes.js";

const USUAL_TYPES = ["view", "wishlist", "cart", "purchase", "dislike"];

export function Push({ user, offered }) {
  const send = (event, form, check) => {
    const field = form.elements.namedItem("item");
    // An empty field also keeps the second half of a double click from sending it again.
    const onSent = () => field.value === event.item && (field.value = "");
    if (!form.contains(document.activeElement)) field.focus();
    write("push", "events", { ...event, user }, { check, onSent, offered });
  };

  const checkingTheItem = (event, form) =>
    send(event, form, async () => {
      const { unknown } = await request("unknown", { item: [event.item] });
      if (!unknown.length) return null;
      const choice = (item, text) => html`<button class="quiet" key=${item} onClick=${() => {
        form.elements.namedItem("item").value = item;
        send({ ...event, item }, form);
      }}>${text}</button>`;
      const matching = ({ item, title }) => choice(item, html`Push ${title} <code>${item}</code>`);
      return () => html`
        <p>Not sent: no item has the id <code>${event.item}</code>.</p>
        ${ask("search", { text: event.item, n: 5 }, { every: Infinity }).data?.results.map(matching)}
        ${choice(event.item, "Push it as a new item")}
      `;
    });

  return html`
    <form class="fields" onSubmit=${submitting(checkingTheItem)}>
      <${Field} label="Item" name="item" placeholder="id or title" required />
      <${Field} label="Type" name="type" placeholder="view" list="types" />
      <${Field} label="Value" name="value" type="number" step="any" />
      <datalist id="types">${USUAL_TYPES.map((type) => html`<option value=${type} />`)}</datalist>
      <button>Push</button>
    </form>
    <${Outcome} control="push" />
  `;
}
