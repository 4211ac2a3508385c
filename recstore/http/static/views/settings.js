// Every setting, with its purpose.

import { Answer, Choice, Input, Pill, html } from "../parts.js";
import { ask } from "../reads.js";
import { at } from "../state.js";
import { Changeable, PRESET, proposed, spelled } from "./change.js";

const GROUPS = {
  "Lists and events": {
    neighbours: "The length of an item's lists.",
    recommendations: "The length of a user's cached list.",
    scorer: "How neighbours become recommendations: sum, average or users.",
    rating_max: "The top of the rating scale.",
    plain_values: "What a value on a view is: amounts or ratings.",
    dislike_below: "A value under this is a dislike.",
    min_strength: "Under the users scorer, peers' weaker likes are left out.",
    popular_window: "How many of the newest likes make the popular list.",
    weights: "The strength of a type.",
    types: "The meaning that a type was given; none takes it back.",
  },
  Limits: {
    max_history: "How many likes count for one user.",
    retention_days: "Older records are dropped; none keeps all.",
    active_users: "How many of the users who acted last are refreshed within 30 s.",
    max_backlog: "Pending events past which pushes are refused.",
  },
  Neighbours: {
    value_scale: "How an amount counts: log2, linear, log or binary.",
    support: "Higher trusts items with few likers less.",
    tag_weight: "How much a shared tag counts.",
    min_common_users: "Fewer users than this make no neighbours.",
    damping: "Higher trusts long histories less.",
    asymmetry: "Higher favours popular items in similar.",
    next_asymmetry: "Higher favours popular items in next.",
    next_window: "How many likes apart a pair may be.",
    next_decay: "Higher counts distant pairs less.",
    next_backward: "How much an item counts that came before.",
    norm_steps: "Steps in which a norm doubles; fewer mean less writing.",
  },
  Votes: {
    next_share: "The part of next in a score.",
    focus: "Higher gives more of a vote to the closest in similar.",
    next_focus: "Higher gives more of a vote to the closest in next.",
    recency: "Higher favours the latest likes in similar.",
    next_recency: "Higher favours the latest likes in next.",
    recency_half_life: "A like counts half after this many later ones; 0 is off.",
    repeat_boost: "How much repeats add.",
    normalise: "Whether each user's weights sum to 1.",
    popularity_boost: "Higher favours popular items.",
    second_round: "How much the best candidates' own votes count.",
    second_voters: "How many candidates vote again.",
    return_weight: "How strongly a user's own items compete, where allowed.",
    trend: "Higher favours what is liked more now than before.",
    popular_share: "How much of what is popular now is mixed in.",
    trend_window: "The least number of likes that are “now”.",
    trend_span: "The least share of all likes that are “now”.",
  },
};

function Setting({ name, purpose, settings, defaults }) {
  return html`<${Changeable} name=${name}>
    <span class="name"><b>${name}</b> <span class="muted">${purpose}</span></span>
    ${spelled(settings[name]) !== spelled(defaults[name]) && html`<${Pill} tone="warm">default ${spelled(defaults[name])}<//>`}
    <${Input} name="to" aria-label=${name} value=${proposed(name, settings[name])} required />
  <//>`;
}

const Group = ({ title, children }) => html`<section class="card full"><h2>${title}</h2><ol class="rows">${children}</ol></section>`;

function Groups({ presets, ...values }) {
  const names = Object.keys(values.settings);
  const rows = ([stem, purpose]) =>
    names
      .filter((name) => name.split(".")[0] === stem)
      .map((name) => html`<${Setting} key=${name} name=${name} purpose=${purpose} ...${values} />`);
  const isUnlisted = !["", PRESET, ...names].includes(at("change"));
  return html`
    ${isUnlisted && html`<${Group} title="Not set"><${Setting} name=${at("change")} ...${values} /><//>`}
    ${Object.entries(GROUPS).map(([title, purposes]) => html`<${Group} title=${title}>${Object.entries(purposes).flatMap(rows)}<//>`)}
    <${Group} title="Presets"><${Changeable} name=${PRESET}>
      <span class="name muted">A preset sets the whole model at once.</span>
      <${Choice} name="to" aria-label="Preset" value=${proposed(PRESET, "")} options=${["", ...presets]}
        labels=${new Map([["", "choose…"]])} required />
    <//><//>
  `;
}

export function Settings() {
  return html`
    <h1 tabindex="-1">Settings</h1>
    <${Answer} read=${ask("settings")}>${(data) => html`<${Groups} ...${data} />`}<//>
  `;
}
