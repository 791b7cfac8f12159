// The keyboard. An element joins in with `data-key`, to be clicked, or `data-focus-key`, to be focused.

import { button, focusWithin, h } from "./dom.js";

/** @type {[string[], string][]} */
const KEYS = [
  [["1", "2", "3", "4"], "Inbox, runs, tools, plugins"],
  [["j", "k"], "Open the next or the previous row"],
  [["a"], "Go to Approve, or to the form"],
  [["d"], "Begin to decline"],
  [["Enter"], "Press the button that has the focus"],
  [["Ctrl+Enter"], "Send the form"],
  [["r"], "Refresh the list"],
  [["/"], "Go to the filter"],
  [["Esc"], "Leave a field"],
  [["?"], "Show these keys"],
];

export function keysDialog() {
  const rows = KEYS.flatMap(([keys, effect]) => [
    h("dt", {}, ...keys.map((key) => h("kbd", {}, key))),
    h("dd", {}, effect),
  ]);
  const dialog = h("dialog", { "aria-label": "Keys" }, h("h2", {}, "Keys"), h("dl", {}, rows));
  dialog.append(button("Close", () => dialog.close()));
  return dialog;
}

/** @param {AbortSignal} signal */
export function listenToKeys(signal) {
  document.addEventListener("keydown", onKey, { signal });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!(target instanceof HTMLElement) || target.closest("dialog[open]")) return;
  // Holding Enter down on one button must not go on to press the next.
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (key === "j" || key === "k") return openNeighbour(key === "j" ? 1 : -1);

  const quoted = CSS.escape(key);
  const element = document.querySelector(`[data-key="${quoted}"], [data-focus-key="${quoted}"]`);
  if (!(element instanceof HTMLElement) || event.repeat) return;
  event.preventDefault();
  if (element.dataset.key) element.click();
  else focusWithin(element);
}

/** @param {1 | -1} step */
function openNeighbour(step) {
  const rows = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("a.row")]);
  if (step < 0) rows.reverse();
  const current = rows.findIndex((row) => row.hash === location.hash);
  rows.find((row, index) => index > current && !row.classList.contains("closed"))?.click();
}
