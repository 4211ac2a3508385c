// One item: its details and neighbours, and a way to hide it. Text that is no id is searched for.

import { Filters, filters, nothing } from "../filters.js";
import { Answer, Card, Field, ItemName, Note, Pill, Results, Rows, Time, html, whole } from "../parts.js";
import { ask, now } from "../reads.js";
import { at, linkTo } from "../state.js";
import { Outcome, write } from "../writes.js";

const MATCHES_SHOWN = 30;
const askMatches = (text) => ask("search", { text, n: MATCHES_SHOWN }, { every: Infinity });

function Matches({ text }) {
  const row = (match) => html`<li key=${match.item} class="row">
    <${ItemName} ...${match} />${match.hidden && html`<${Pill} tone="warm">hidden<//>`}
  </li>`;
  const list = ({ results, total, complete }) => html`
    <${Rows} whenEmpty="No title matches.">${results.map(row)}<//>
    ${total > results.length && html`<${Note}>These are ${results.length} of ${whole(total)}. More words narrow it.<//>`}
    ${!complete && html`<${Note}>The catalogue is too large to search in full, so there may be others.<//>`}
  `;
  return html`<section class="card full" aria-label="Matches">
    <h2>Items that match</h2><${Answer} read=${askMatches(text)}>${list}<//>
  </section>`;
}

function Details({ item, tags, hidden, attrs = {}, published, expires }) {
  const fact = (name, value) => html`<div class="row"><dt class="muted">${name}</dt><dd>${value}</dd></div>`;
  const tag = (name) => html`<a class="pill" href=${linkTo({ view: "widgets", tag: name })}>${name}</a> `;
  const byTime = expires <= now() ? "expired" : published > now() + 1 && "not published yet";
  const reasons = [hidden && "hidden", byTime].filter(Boolean);
  // Two buttons, since a double click on one that toggles would undo itself.
  const button = (text, hides) => {
    const change = { path: "events", body: { op: "set_item", item, hidden: hides }, title: `${text} ${item}` };
    return html`<button class=${hides === hidden ? "quiet" : ""} onClick=${() => write("hide", change)}>${text}</button>`;
  };
  return html`
    <dl class="facts">
      ${fact("id", html`<code>${item}</code>`)}
      ${tags.length > 0 && fact("tags", tags.map(tag))}
      ${Object.entries(attrs).map(([name, value]) => fact(name, JSON.stringify(value)))}
      ${published !== undefined && fact("published", html`<${Time} seconds=${published} />`)}
      ${expires !== undefined && fact("expires", html`<${Time} seconds=${expires} />`)}
    </dl>
    <div class="row">
      <span class="name ${reasons.length ? "warm" : "good"}">
        ${reasons.length ? `In no list: it is ${reasons.join(" and ")}.` : "It can be recommended."}
      </span>
      ${button("Hide", true)}${button("Show", false)}
    </div>
    <${Outcome} control="hide" />
  `;
}

function KnownItem({ item, details }) {
  const given = { item, ...(at("for") && { user: at("for") }), ...filters({ ofOwnItems: Boolean(at("for")) }) };
  const list = (path, otherwise) => html`<${Results} read=${ask(path, given)} whenEmpty=${nothing(otherwise)} />`;
  const hasNext = ask("settings").data?.settings.next_share !== 0;
  return html`
    ${at("find") && askMatches(item).data?.results.some((match) => match.item !== item) && html`<${Matches} text=${item} />`}
    <${Filters} ofOwnItems><${Field} label="For this user" name="for" value=${at("for")} /><//>
    <${Card} title="Details"><${Answer} read=${details}>${(data) => html`<${Details} ...${data} />`}<//><//>
    <${Card} title="Similar">${list("similar", "Nothing shares a liker or a tag with it.")}<//>
    <${Card} title="Next">
      ${list("next", hasNext ? "No events with times lead on from it." : "This list is not kept, since next_share is 0.")}
    <//>
  `;
}

export function Item() {
  const item = at("item");
  const [check, details] = [ask("unknown", { item: [item] }), ask("item", { item })];
  const page = ({ unknown }) =>
    unknown.length
      ? html`<p class="notice warm">No item has the id <code>${item}</code>.</p><${Matches} text=${item} />`
      : html`<${KnownItem} item=${item} details=${details} />`;
  return html`
    <h1 tabindex="-1"><span class="muted">Item</span> ${details.data?.title ?? item}</h1>
    <${Answer} read=${check}>${page}<//>
  `;
}
