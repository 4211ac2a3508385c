// Looking up users and items, and pushing events.

import { monitor } from "./monitor.js";
import { api, byId, element, fill, showError } from "./page.js";

const HISTORY_SHOWN = 200;
const REASONS_SHOWN = 4;
const field = (form, name) => byId(`${form}-form`).elements.namedItem(name);

const guarded = (action) => async (event) => {
  event?.preventDefault();
  try {
    await action();
    showError("");
  } catch (error) {
    showError(error.message);
  }
};

function link(text, className, action) {
  const button = element("button", `link ${className}`, text);
  button.addEventListener("click", guarded(action));
  return button;
}

function itemLink({ item, title }) {
  return Object.assign(link(title ?? item, "name", () => showItem(item)), { title: item });
}

function scoreRow(result, score, best, ...extras) {
  const filled = element("i", "");
  filled.style.width = `${(100 * score) / (best || 1)}%`;
  const figure = element("span", "score", String(Number(score.toPrecision(4))));
  const row = [itemLink(result), ...extras, element("span", "bar", filled), figure];
  return element("li", "", element("div", "row", ...row));
}

async function toggleWhy(row, user, item) {
  if (row.querySelector(".why")) return row.querySelector(".why").remove();
  const { score, because } = await api("explain", { user, item });
  const parts = because.slice(0, REASONS_SHOWN).map((p) => scoreRow(p, p.contribution, score));
  const rest = because.length - parts.length;
  const note = (text) => element("li", "empty", text);
  row.append(element("ol", "why", note("Because of"), ...parts, rest > 0 && note(`and ${rest} more`)));
}

async function showUser(user, before = null) {
  field("user", "user").value = field("push", "user").value = user;
  const [history, { results }] = await Promise.all([
    api("history", { user }),
    api("recommendations", { user, tag: field("user", "tag").value }),
  ]);
  const records = history.results.slice(0, HISTORY_SHOWN).map((record) => {
    const label = record.value === null ? record.type : `${record.type} ${record.value}`;
    return element("li", "row", itemLink(record), element("span", "pill", label));
  });
  fill("history", records, "No records.");
  const rows = results.map((result) => {
    const isModel = result.source === "model";
    const best = results.find((other) => other.source === result.source).score;
    const row = scoreRow(
      result,
      result.score,
      best,
      before && !before.has(result.item) && element("span", "pill good", "new"),
      isModel
        ? link("why?", "", () => toggleWhy(row, user, result.item))
        : element("span", "pill", "popular"),
    );
    return row;
  });
  fill("recommendations", rows, "Nothing to recommend.");
}

async function showItem(item) {
  field("item", "item").value = item;
  let heading = "Popular now";
  if (item) {
    field("push", "item").value = item;
    const { title, tags, hidden } = await api("item", { item });
    const labels = [...tags, ...(hidden ? ["hidden"] : [])];
    heading = [`Similar to ${title ?? item}`, ...labels].join(" · ");
  }
  const { results } = await api(item ? "similar" : "popular", { item, n: 14 });
  byId("item-heading").textContent = heading;
  fill("neighbours", results.map((each) => scoreRow(each, each.score, results[0].score)), "None.");
}

async function push() {
  const event = Object.fromEntries(new FormData(byId("push-form")));
  const before = await api("recommendations", { user: event.user, tag: field("user", "tag").value });
  byId("pushed").textContent = "waiting…";
  const started = performance.now();
  try {
    await api("events", { wait: true }, event);
  } finally {
    byId("pushed").textContent = "";
  }
  const elapsed = Math.round(performance.now() - started);
  const shown = new Set(before.results.map((result) => result.item));
  await Promise.all([showUser(event.user, shown), showItem(event.item)]);
  byId("pushed").textContent = `visible in ${elapsed} ms`;
}

async function open() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  fill("history", [], "Look up a user.");
  await showItem(wanted.get("item") ?? "");
  if (wanted.get("user")) await showUser(wanted.get("user"));
}

const actions = {
  user: () => showUser(field("user", "user").value),
  item: () => showItem(field("item", "item").value),
  key: () => (sessionStorage.setItem("key", field("key", "key").value), open()),
  push,
};
for (const [form, action] of Object.entries(actions)) {
  byId(`${form}-form`).addEventListener("submit", guarded(action));
}
monitor();
guarded(open)();
