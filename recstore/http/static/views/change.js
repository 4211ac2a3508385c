// A change of settings is first only proposed, in the address, and shown with what it would do.

import { request } from "../api.js";
import { AddressForm, Answer, counted, html, reveal } from "../parts.js";
import { ask, readAgain } from "../reads.js";
import { at, linkWith, state } from "../state.js";
import { Outcome, isUnderWay, write } from "../writes.js";

export const PRESET = "preset";
const RECOMPUTES = {
  likes: "The likes, the neighbours and every list are computed again.",
  neighbours: "The neighbours and every list are computed again.",
  scores: "Every user's list is scored again.",
};

export const spelled = (value) => String(value ?? "none");

/** What the setting's field should hold. */
export const proposed = (name, current) => (at("change") === name ? at("to") : spelled(current));

function Effects({ settings, types, recomputes, drops }) {
  const sense = ({ meaning, weight }) => `${meaning} (weight ${weight})`;
  const moved = (each) => html`<li><code>${each.name}</code> goes from ${spelled(each.old)} to ${spelled(each.new)}.</li>`;
  const reread = ({ name, old, new: next }) => html`<li>
    ${counted(next.count, "stored event")} of type <code>${name}</code> then ${next.count === 1 ? "counts " : "count "}
    as ${sense(next)}${sense(old) === sense(next) ? ", as now" : `, not ${sense(old)}`}.
  </li>`;
  const work = `${RECOMPUTES[recomputes]} Reads go on meanwhile, and new events wait.`;
  return html`<ul>
    ${settings.map(moved)} ${types.map(reread)}
    <li>${recomputes ? work : "The model is not computed again."}</li>
    ${drops > 0 && html`<li class="bad">${counted(drops, "record")} would be dropped for good.</li>`}
    ${drops === 0 && html`<li>No record is dropped.</li>`}
  </ul>`;
}

/** Time alone adds a few records to those that a retention drops. */
const isAsShown = (now, shown) =>
  JSON.stringify(now.settings) === JSON.stringify(shown.settings) && now.drops <= 1.01 * shown.drops;

function Proposal({ name, to }) {
  const change = name === PRESET ? { preset: to } : { changes: { [name]: to } };
  // Counting what would be dropped reads every record, so this is not done over and over.
  const slow = { seconds: 120 };
  const read = ask("preview", change, { ...slow, every: Infinity, basis: ask("settings").data?.settings });

  const review = (shown) => {
    if (isUnderWay("change")) return html`<p>This change cannot be taken back, only followed by another.</p>`;
    if (!shown.settings.length) return html`<p>That is how it is set.</p>`;
    const check = async () => {
      if (isAsShown(await request("preview", change, slow), shown)) return null;
      readAgain();
      return () => "Not sent: what it would do has changed. Please look again.";
    };
    const body = { ...change, confirm: shown.drops > 0 };
    const apply = () => write("change", { path: "configure", body, check, title: `The change of ${name} to ${to}` });
    return html`
      <p><b>Nothing has changed yet.</b> If you apply this:</p>
      <${Effects} ...${shown} />
      <button class=${shown.drops ? "danger" : ""} onClick=${apply}>
        ${shown.drops ? `Drop ${counted(shown.drops, "record")}, and apply` : "Apply"}
      </button>
      ${" "}<a href=${linkWith({ change: "", to: "" })}>Cancel</a>
    `;
  };
  const isUndone = state.writes.get("change")?.phase === "done" && read.data?.settings.length > 0;
  return html`<div class="proposal" role="region" aria-label="Proposed change">
    <div key=${Boolean(read.data ?? read.error)} ref=${reveal}><${Answer} read=${read}>${review}<//></div>
    ${!isUndone && html`<${Outcome} control="change" />`}
  </div>`;
}

/** One setting's row. Its children hold a field named `to`. */
export function Changeable({ name, children }) {
  return html`<li>
    <${AddressForm} class="row" link=${({ to }) => linkWith({ change: name, to })}>
      ${children}<button class="quiet" aria-label="Review ${name}">Review</button>
    <//>
    ${at("change") === name && html`<${Proposal} name=${name} to=${at("to")} />`}
  </li>`;
}
