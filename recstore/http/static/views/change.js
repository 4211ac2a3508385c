// A change of settings is first only proposed, in the address, and shown with what it would do.

import { AddressForm, Answer, counted, html, reveal } from "../parts.js";
import { ask } from "../reads.js";
import { at, linkWith } from "../state.js";
import { Outcome, write } from "../writes.js";

const PRESET = "preset";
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
  return html`<ul>
    ${settings.map((each) => html`<li><code>${each.name}</code> goes from ${spelled(each.old)} to ${spelled(each.new)}.</li>`)}
    ${types.map((each) => html`<li>
      ${counted(each.new.count, "stored event")} of type <code>${each.name}</code> then ${each.new.count === 1 ? "counts" : "count"}
      ${" "}as ${sense(each.new)}${sense(each.old) === sense(each.new) ? ", as now" : `, not ${sense(each.old)}`}.
    </li>`)}
    <li>${recomputes ? `${RECOMPUTES[recomputes]} Reads go on meanwhile, and new events wait.` : "The model is not computed again."}</li>
    <li class=${drops ? "bad" : ""}>${drops ? `${counted(drops, "record")} would be dropped for good.` : "No record is dropped."}</li>
  </ul>`;
}

function Proposal({ name, to }) {
  const change = name === PRESET ? { preset: to } : { changes: { [name]: to } };
  const control = JSON.stringify(change);
  const review = (preview) => {
    if (!preview.settings.length) return html`<p>That is how it is set.</p>`;
    const apply = () => write(control, "configure", { ...change, confirm: preview.drops > 0 });
    return html`
      <p><b>Nothing has changed yet.</b> If you apply this:</p>
      <${Effects} ...${preview} />
      <button class=${preview.drops ? "danger" : ""} onClick=${apply}>
        ${preview.drops ? `Drop ${counted(preview.drops, "record")}, and apply` : "Apply"}
      </button>
      ${" "}<a href=${linkWith({ change: "", to: "" })}>Cancel</a>
    `;
  };
  const read = ask("preview", change, { every: Infinity, seconds: 120 });
  return html`<div class="proposal" role="region" aria-label="Proposed change">
    <div key=${Boolean(read.data ?? read.error)} ref=${reveal}><${Answer} read=${read}>${review}<//></div>
    <${Outcome} control=${control} />
  </div>`;
}

/** One setting's row. Its children hold a field named `to`. */
export function Changeable({ name = PRESET, children }) {
  return html`<li>
    <${AddressForm} class="row" link=${({ to }) => linkWith({ change: name, to })}>
      ${children}<button class="quiet" aria-label="Review ${name}">Review</button>
    <//>
    ${at("change") === name && html`<${Proposal} name=${name} to=${at("to")} />`}
  </li>`;
}
