// What the stored events' types are taken to mean.

import { Answer, Choice, Note, Pill, Rows, counted, html, whole } from "../parts.js";
import { ask } from "../reads.js";
import { askStatus } from "../status.js";
import { Changeable, proposed } from "./change.js";

const TYPES_SHOWN = 200;

export function Types() {
  const meanings = ask("settings").data?.meanings ?? [];
  const row = ([type, { count, meaning, weight, unknown }]) => {
    const name = `types.${type}`;
    return html`<${Changeable} key=${type} name=${name}>
      <span class="name"><b>${type}</b> ${unknown && html`<${Pill} tone="warm">unknown, so it counts as a view<//>`}</span>
      <span class="muted">${counted(count, "event")}, weight ${weight}</span>
      <${Choice} name="to" aria-label="Meaning of ${type}" value=${proposed(name, meaning)} options=${meanings} />
    <//>`;
  };
  const list = ({ types, ignored, rating_max: most, ratings_above_max: above }) => {
    const all = Object.entries(types).sort(([, one], [, other]) => other.count - one.count);
    return html`
      <${Rows} whenEmpty="No events are stored.">${all.slice(0, TYPES_SHOWN).map(row)}<//>
      ${all.length > TYPES_SHOWN && html`<${Note}>These are the most frequent of ${whole(all.length)} types.<//>`}
      ${ignored > 0 && html`<${Note}>Impressions and the like are not stored: ${whole(ignored)} so far.<//>`}
      ${above > 0 && html`<p class="notice warm">${counted(above, "rating is", "ratings are")} above rating_max=${most}.</p>`}
    `;
  };
  return html`
    <h1 tabindex="-1">Event types</h1>
    <section class="card full"><${Answer} read=${askStatus()}>${list}<//></section>
  `;
}
