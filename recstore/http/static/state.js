// The page's one state. Views only read it, and any change of it draws the page again.

export const state = {
  /** What is shown. */
  address: new URLSearchParams(location.hash.slice(1)),
  key: sessionStorage.getItem("key") ?? "",
  isLocked: false,
  /** By the whole request, so that one question's answer can never show under another. */
  reads: new Map(),
  /** By the control that made them. */
  writes: new Map(),
  /** Those that were under way when their control went. */
  leftWrites: new Set(),
  /** The last minute of the namespace's status. */
  samples: [],
};

const changes = new EventTarget();
export const changed = () => changes.dispatchEvent(new Event("change"));
export const onChange = (listener) => changes.addEventListener("change", listener);

/** A part of the address, or "". */
export const at = (name) => state.address.get(name) ?? "";

function hashOf(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

/** The address of another view of this namespace. */
export const linkTo = (parts = {}) => hashOf({ namespace: at("namespace"), ...parts });

/** The address of this view, with some parts replaced. */
export const linkWith = (parts) => hashOf({ ...Object.fromEntries(state.address), ...parts });

export function go(link) {
  location.hash = link;
}
