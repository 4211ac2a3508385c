// Draws the page from the state: a header, and the view that the address names.

import { render } from "./vendor/preact.js";
import { Choice, Field, Input, html, submitting } from "./parts.js";
import { ask, readAgain, sendDueReads } from "./reads.js";
import { at, changed, go, linkTo, onChange, state } from "./state.js";
import { Health, askStatus, sampleStatus } from "./status.js";
import { Item } from "./views/item.js";
import { Overview } from "./views/overview.js";
import { Settings } from "./views/settings.js";
import { Types } from "./views/types.js";
import { User } from "./views/user.js";
import { Widgets } from "./views/widgets.js";
import { LeftWrites, leave } from "./writes.js";

const TICK_MS = 250;
const PAGES = new Map([
  ["", ["Overview", Overview]],
  ["widgets", ["Widgets", Widgets]],
  ["types", ["Event types", Types]],
  ["settings", ["Settings", Settings]],
]);

function currentView() {
  if (at("user")) return [`User ${at("user")}`, User];
  if (at("item")) return [`Item ${at("item")}`, Item];
  return PAGES.get(at("view")) ?? PAGES.get("");
}

/** While it stays the same, so do the focus and what the writes have said. */
const subject = () => JSON.stringify([at("namespace"), currentView()[0]]);

function Namespace() {
  const served = ask("namespaces", {}, { every: 60, namespace: "" }).data?.namespaces ?? [];
  const choose = (event) => go(linkTo({ namespace: event.target.value, view: at("view") }));
  const chosen = at("namespace") || (served[0] ?? "");
  return html`<${Choice} aria-label="Namespace" value=${chosen} options=${served} onChange=${choose} />`;
}

function Lookup({ name, label, more }) {
  const look = (fields, form) => {
    go(linkTo({ ...fields, ...more }));
    form.reset();
  };
  return html`<form class="lookup" onSubmit=${submitting(look)}>
    <${Input} name=${name} aria-label=${label} placeholder=${label} required />
    <button aria-label="Look up the ${name}">Go</button>
  </form>`;
}

function Header() {
  const tab = ([view, [title, View]]) =>
    html`<a href=${linkTo({ view })} aria-current=${View === currentView()[1] ? "page" : undefined}>${title}</a>`;
  return html`<header>
    <span class="logo">rec<span>store</span></span>
    <${Namespace} /> <${Health} />
    <nav>${[...PAGES].map(tab)}</nav>
    <${Lookup} name="user" label="User id" />
    <${Lookup} name="item" label="Item id or title" more=${{ find: "1" }} />
  </header>`;
}

const focusKey = (form) => void form?.elements.key.focus();

function Lock() {
  const unlock = ({ key }) => {
    sessionStorage.setItem("key", (state.key = key.trim()));
    state.reads.clear();
    readAgain();
  };
  const odd = state.key.match(/[^ -~]|^["']/u)?.[0];
  return html`<h1 tabindex="-1">This server needs its API key</h1>
    <form class="card full fields" onSubmit=${submitting(unlock)} ref=${focusKey}>
      <${Field} label="API key" name="key" type="password" required />
      <button>Unlock</button>
      ${state.key && askStatus().error?.isRefusal && html`<p class="notice bad" role="alert">
        That key is wrong. ${odd && `It has the character ${odd}, which may have come with copying it.`}
      </p>`}
    </form>`;
}

/** If a drawing takes the focused element away, the focus stays as near to it as it can. */
function keepingFocus(drawing) {
  const trail = [];
  for (let node = document.activeElement; node; node = node.parentElement) trail.push(node);
  drawing();
  if (trail[0].isConnected) return;
  const near = trail.filter((node) => node.isConnected).map((node) => node.querySelector("h1, input, select, a, button"));
  near.find(Boolean).focus({ preventScroll: true });
}

function draw() {
  const [title, View] = currentView();
  const { error } = askStatus();
  sampleStatus();
  const page = html`
    <${Header} />
    ${error && !state.isLocked && html`<p id="outage" class="notice bad" role="alert">${error.message}</p>`}
    <${LeftWrites} />
    <main>${state.isLocked ? html`<${Lock} />` : html`<${View} key=${subject()} />`}</main>
  `;
  keepingFocus(() => render(page, document.body));
  document.title = `${title} · recstore`;
  sendDueReads();
}

function followAddress() {
  const [before, shown] = [state.address, subject()];
  state.address = new URLSearchParams(location.hash.slice(1));
  const hasMoved = (name) => before.get(name) !== state.address.get(name);
  if (hasMoved("namespace")) state.samples = [];
  if (subject() !== shown || hasMoved("change") || hasMoved("to")) [...state.writes.keys()].forEach(leave);
  changed();
  // The choice of a namespace keeps the focus, for the arrow keys.
  if (subject() !== shown && !document.activeElement.matches("header select")) document.querySelector("h1").focus();
}

onChange(draw);
addEventListener("hashchange", followAddress);
setInterval(changed, TICK_MS);
changed();
