// What all views are made of. Text only ever enters the page as text.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";
import { go, linkTo } from "./state.js";

export const html = htm.bind(h);

export const whole = (number) => Math.round(number).toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");

export function Time({ seconds }) {
  const date = new Date(1000 * seconds);
  if (seconds === null || Number.isNaN(date.getTime())) return html`<span class="muted">no time</span>`;
  const text = date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return html`<time class="muted" datetime=${date.toISOString()} title=${date.toString()}>${text}</time>`;
}

export const Pill = ({ tone = "muted", children }) => html`<span class="pill ${tone}">${children}</span>`;
export const Note = ({ children }) => html`<p class="muted">${children}</p>`;

export function Card({ title, wide, children }) {
  return html`<section class="card ${wide ? "wide" : ""}" aria-label=${title}><h2>${title}</h2>${children}</section>`;
}

/** Every read is shown through this: as loading, failed, stale or current. */
export function Answer({ read: { data, error, isStale, answeredAt }, children: show }) {
  const cause = error?.message ?? "waiting for an answer";
  return html`
    ${!data && !error && html`<p class="muted">Loading…</p>`}
    ${!data && error && html`<p class="notice bad" role="alert">${cause}</p>`}
    ${isStale && html`<p class="notice warm">Stale, as of ${clock(answeredAt)}: ${cause}</p>`}
    ${data && show(data)}
  `;
}

export function Rows({ whenEmpty, children: rows }) {
  return rows.length ? html`<ol class="rows">${rows}</ol>` : html`<${Note}>${whenEmpty}<//>`;
}

export function ItemName({ item, title }) {
  return html`<span class="name">
    <a href=${linkTo({ item })}>${title ?? item}</a> ${title && html`<code>${item}</code>`}
  </span>`;
}

export function Score({ score, best }) {
  return html`<span class="score">
    <span class="bar"><i style=${{ width: percent(Math.max(0, score / (best || 1))) }} /></span>
    ${score >= 100 ? whole(score) : Number(score.toPrecision(3))}
  </span>`;
}

/** `beside` and `below` add to a result's row. */
export function Results({ read, whenEmpty, beside, below }) {
  const row = (result, _, all) => {
    const { item, score, source, attrs = {} } = result;
    const best = all.find((other) => other.source === source).score;
    return html`<li key=${item}>
      <div class="row">
        <${ItemName} ...${result} />
        ${"price" in attrs && html`<span class="muted">price ${String(attrs.price)}</span>`}
        ${beside?.(result)}
        ${source === "latest" ? html`<${Time} seconds=${score} />` : html`<${Score} score=${score} best=${best} />`}
      </div>
      ${below?.(result)}
    </li>`;
  };
  const list = ({ results }) => html`<${Rows} whenEmpty=${whenEmpty}>${results.map(row)}<//>`;
  return html`<${Answer} read=${read}>${list}<//>`;
}

/** As an element's `ref`: an answer must not appear off screen. */
export const reveal = (node) => void node?.scrollIntoView({ block: "nearest" });

export const submitting = (action) => (event) => {
  event.preventDefault();
  action(Object.fromEntries(new FormData(event.target)), event.target);
};

/** A form that only changes the address. */
export function AddressForm({ link, children, ...more }) {
  return html`<form onSubmit=${submitting((fields) => go(link(fields)))} ...${more}>${children}</form>`;
}

/** As a field's `ref`: it takes the value whenever that changes, and else keeps what was typed. */
const following = (value) => (field) => {
  if (field && field.followed !== value) field.value = field.followed = value;
};

export function Input({ value = "", ...more }) {
  return html`<input ref=${following(value)} autocomplete="off" ...${more} />`;
}

export const Field = ({ label, ...more }) => html`<label>${label} <${Input} ...${more} /></label>`;

/** `labels` are for those options whose name does not say enough. */
export function Choice({ value, options, labels = new Map(), ...more }) {
  const option = (name) => html`<option key=${name} value=${name}>${labels.get(name) ?? name}</option>`;
  return html`<select ref=${following(value)} ...${more}>${[...new Set([...options, value])].map(option)}</select>`;
}
