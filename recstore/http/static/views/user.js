// One user: what they did, what they are offered and why, and a way to try an event.

import { Filters, filters, nothing } from "../filters.js";
import { Answer, Card, ItemName, Note, Pill, Results, Rows, Score, Time, html, whole } from "../parts.js";
import { ask } from "../reads.js";
import { at, linkWith, state } from "../state.js";
import { Push } from "./push.js";

const RECORDS_SHOWN = 20;
const REASONS_SHOWN = 5;
const SOURCES = { similar: "similar", next: "comes next", return: "a return", popular: "popular now" };

function History({ user }) {
  const most = Math.max(Number.parseInt(at("records")) || 0, RECORDS_SHOWN);
  const row = ({ item, title, type, value, time, count }) => html`<li key=${JSON.stringify([item, type, value])} class="row">
    <${ItemName} item=${item} title=${title} />
    <${Pill}>${type}${value !== null && ` ${value}`}${count > 1 && ` ×${count}`}<//>
    <${Time} seconds=${time} />
  </li>`;
  const list = ({ results }) => html`
    <${Rows} whenEmpty="This id has no records. It is new, or has been forgotten.">${results.slice(0, most).map(row)}<//>
    ${results.length > most && html`<${Note}>
      These are the newest ${whole(most)}. <a href=${linkWith({ records: 20 * most })}>Show older records</a>
    <//>`}
  `;
  return html`<${Answer} read=${ask("history", { user, n: most + 1 })}>${list}<//>`;
}

function Why({ user, item }) {
  const list = ({ score, because }) => {
    const row = (part) => html`<li key=${part.item} class="row">
      <${ItemName} ...${part} /><${Pill}>${SOURCES[part.source]}<//>
      <${Score} score=${part.contribution} best=${score} />
    </li>`;
    return html`
      <${Rows} whenEmpty="No like votes for it any more; the list is about to follow.">
        ${because.slice(0, REASONS_SHOWN).map(row)}
      <//>
      ${because.length > REASONS_SHOWN && html`<${Note}>And ${whole(because.length - REASONS_SHOWN)} more.<//>`}
    `;
  };
  return html`<div class="why"><${Answer} read=${ask("explain", { user, item })}>${list}<//></div>`;
}

export function User() {
  const user = at("user");
  const offered = ask("recommendations", { user, ...filters({ ofOwnItems: true }) });
  const canExplain = ask("settings").data?.settings.scorer === "sum";
  const hasWhy = ({ source }) => canExplain && source === "model";
  const before = state.writes.get("push")?.offered;
  const isNew = (item) =>
    before?.data &&
    JSON.stringify(before.parameters) === JSON.stringify(offered.parameters) &&
    !before.data.results.some((result) => result.item === item);

  const beside = (result) => {
    const isOpen = at("why") === result.item;
    return html`
      ${isNew(result.item) && html`<${Pill} tone="good">new<//>`}
      ${result.source === "popular" && html`<${Pill}>popular<//>`}
      ${hasWhy(result) && html`<a href=${linkWith({ why: isOpen ? "" : result.item })} aria-expanded=${isOpen}>why?</a>`}
    `;
  };
  const below = (result) => hasWhy(result) && at("why") === result.item && html`<${Why} user=${user} item=${result.item} />`;
  return html`
    <h1 tabindex="-1"><span class="muted">User</span> ${user}</h1>
    <${Filters} ofOwnItems />
    <${Card} title="Recommendations" wide>
      <${Results} read=${offered} whenEmpty=${nothing("Nothing to recommend.")} beside=${beside} below=${below} />
    <//>
    <div class="stack">
      <${Card} title="Push an event"><${Push} user=${user} offered=${offered} /><//>
      <${Card} title="History"><${History} user=${user} /><//>
      <${Card} title="Buy again">
        <${Results} read=${ask("again", { user, ...filters() })} whenEmpty=${nothing("No purchases.")} />
      <//>
    </div>
  `;
}
