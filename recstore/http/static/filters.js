// The filters of a view's lists. They live in the address, as they were typed.

import { AddressForm, Choice, Field, html } from "./parts.js";
import { ask } from "./reads.js";
import { at, linkWith } from "./state.js";

const FIELDS = {
  tag: ["Any of these tags", "coffee, baking"],
  where: ["Where", '{"price": {"lt": 50}}'],
  max_per: ["At most, for each value", "product=1"],
  exclude: ["Leave out these ids", "sku-1, sku-2"],
  n: ["How many", "10"],
  offset: ["Skip", "0"],
};
const OWN_ITEMS = new Map([
  ["", "leave out"],
  ["purchase", "leave out only purchases"],
  ["cart,purchase", "leave out only carts and purchases"],
  ["allow", "allow"],
]);

const listed = (name) => at(name).split(",").map((each) => each.trim()).filter(Boolean);

function limits() {
  const pairs = listed("max_per").map((pair) => pair.split("=").map((side) => side.trim()));
  return Object.fromEntries(pairs.map(([name, count]) => [name, Number(count)]));
}

/** As the API takes them. It does the checking, and names what is wrong. */
export function filters({ ofOwnItems = false } = {}) {
  const given = Object.keys(FIELDS).filter(at);
  const read = { tag: listed, exclude: listed, max_per: limits };
  const chosen = Object.fromEntries(given.map((name) => [name, (read[name] ?? at)(name)]));
  if (!ofOwnItems || !at("seen")) return chosen;
  return { ...chosen, ...(at("seen") === "allow" ? { include_seen: true } : { exclude_seen: listed("seen") }) };
}

export const isFiltered = () => ["tag", "where", "max_per", "exclude", "offset"].some(at);
export const nothing = (otherwise) => (isFiltered() ? "Nothing here passes the filters." : otherwise);

function conditions() {
  try {
    return { ...JSON.parse(at("where")) };
  } catch {
    return {}; // the lists show the server's word on it
  }
}

function UnknownNames() {
  const { tags = [], published, ...attributes } = conditions();
  const names = {
    tag: [listed("tag"), tags instanceof Object ? Object.values(tags) : tags].flat(2),
    attribute: Object.keys({ ...attributes, ...limits() }).filter((name) => name !== "tags"),
    item: listed("exclude"),
  };
  const { data } = ask("unknown", names, { every: 60 });
  return data?.unknown.map(({ kind, name, nearest }) => html`<p class="notice warm">
    No item ${data.complete || kind === "item" ? "" : "that could be checked in time "}has
    the ${kind === "item" ? "id" : kind} <code>${name}</code>.
    ${nearest && html` Did you mean <code>${nearest}</code>?`}
  </p>`);
}

const unfold = (details) => void details?.setAttribute("open", "");

export function Filters({ ofOwnItems, children }) {
  const field = ([name, [label, placeholder]]) =>
    html`<${Field} label=${label} name=${name} value=${at(name)} placeholder=${placeholder} />`;
  const isUsed = [...Object.keys(FIELDS), "seen", "for"].some(at);
  return html`<details class="card full" ref=${isUsed ? unfold : null}>
    <summary>Filters</summary>
    <${AddressForm} class="fields" link=${linkWith}>
      ${Object.entries(FIELDS).map(field)} ${children}
      ${ofOwnItems && html`<label>
        The user's own items <${Choice} name="seen" value=${at("seen")} options=${[...OWN_ITEMS.keys()]} labels=${OWN_ITEMS} />
      </label>`}
      <button>Apply</button>
    <//>
    <div role="status">${isFiltered() && html`<${UnknownNames} />`}</div>
  </details>`;
}
