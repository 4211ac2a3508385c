// Draws the page from the state: a header, and the view that the address names.

import { render } from "./vendor/preact.js";
import { AddressForm, Choice, Field, html, submitting } from "./parts.js";
import { ask, readAgain, sendDueReads } from "./reads.js";
import { at, changed, go, linkTo, onChange, state } from "./state.js";
import { Health, askStatus, sampleStatus } from "./status.js";
import { Item } from "./views/item.js";
import { Overview } from "./views/overview.js";
import { Settings } from "./views/settings.js";
import { Types } from "./views/types.js";
import { User } from "./views/user.js";
import { Widgets } from "./views/widgets.js";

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
  const served = ask("namespaces", {}, { every: 60 }).data?.namespaces;
  if (!served) return null;
  const chosen = at("namespace") || served[0];
  const options = [...new Set([chosen, ...served])].sort().map((name) => [name, name]);
  const choose = (event) => go(linkTo({ namespace: event.target.value, view: at("view") }));
  return html`<form data-address>
    <${Choice} aria-label="Namespace" value=${chosen} options=${options} onChange=${choose} />
  </form>`;
}

function Header() {
  const tab = ([view, [title, View]]) =>
    html`<a href=${linkTo({ view })} aria-current=${View === currentView()[1] ? "page" : undefined}>${title}</a>`;
  return html`<header>
    <span class="logo">rec<span>store</span></span>
    <${Namespace} /> <${Health} />
    <nav>${[...PAGES].map(tab)}</nav>
    <${AddressForm} class="lookup" link=${linkTo}>
      <input name="user" aria-label="User id" placeholder="User id" autocomplete="off" required />
      <button aria-label="Look up the user">Go</button>
    <//>
    <${AddressForm} class="lookup" link=${({ item }) => linkTo({ item, find: "1" })}>
      <input name="item" aria-label="Item id or title" placeholder="Item id or title" autocomplete="off" required />
      <button aria-label="Look up the item">Go</button>
    <//>
  </header>`;
}

function Lock() {
  const unlock = ({ key }) => {
    sessionStorage.setItem("key", (state.key = key.trim()));
    state.reads.clear();
    readAgain();
  };
  const odd = state.key.match(/[^ -~]|^["']/u)?.[0];
  return html`<h1 tabindex="-1">This server needs its API key</h1>
    <form class="card full fields" onSubmit=${submitting(unlock)}>
      <${Field} label="API key" name="key" type="password" required />
      <button>Unlock</button>
      ${state.key && askStatus().error?.isRefusal && html`<p class="notice bad" role="alert">
        That key is wrong. ${odd && `It has the character ${odd}, which may have come with copying it.`}
      </p>`}
    </form>`;
}

function draw() {
  const [title, View] = currentView();
  const { error } = askStatus();
  sampleStatus();
  render(
    html`<${Header} />
      ${error && !state.isLocked && html`<p id="outage" class="notice bad" role="alert">${error.message}</p>`}
      <main>${state.isLocked ? html`<${Lock} />` : html`<${View} key=${subject()} />`}</main>`,
    document.body,
  );
  document.title = `${title} · recstore`;
  sendDueReads();
}

function followAddress() {
  const before = { subject: subject(), namespace: at("namespace") };
  state.address = new URLSearchParams(location.hash.slice(1));
  if (at("namespace") !== before.namespace) state.samples = [];
  if (subject() !== before.subject) state.writes.clear();
  changed();
  for (const form of document.querySelectorAll("[data-address]")) form.reset();
  // A link that goes with its view would take the focus with it. A choice stays, for the arrow keys.
  const isChoosing = document.activeElement.matches("header select");
  if (document.activeElement === document.body || (subject() !== before.subject && !isChoosing)) {
    document.querySelector("h1").focus({ preventScroll: subject() === before.subject });
  }
}

onChange(draw);
addEventListener("hashchange", followAddress);
setInterval(changed, TICK_MS);
changed();
