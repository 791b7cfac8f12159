// The keyboard. An element joins in with `data-key`, to be clicked, or `data-focus-key`, to be focused.

import { button, focusWithin, h } from "./dom.js";
import { currentRoute } from "./route.js";
import { YES_KEYS } from "./yes-button.js";

/** After a pause this long, a key is no longer part of what was being typed. */
const TYPING_PAUSE_MS = 2000;
const TEXT_FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";

/** @type {[string[], string][]} */
const KEYS = [
  [["1", "2", "3", "4", "5", "6"], "Inbox, runs, tools, plugins, remembered, files"],
  [["j", "k"], "Open the next or the previous row"],
  [["a"], "Go to Approve, or to the form"],
  [[YES_KEYS], "Approve, or send the answer, from there"],
  [["Enter"], "Press any other button, or send any other form"],
  [["d"], "Begin to decline"],
  [["Shift+Enter"], "Begin a new line in a field"],
  [["r"], "Refresh the list"],
  [["/"], "Go to the search box"],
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

/**
 * Text that is being typed for a field which is not there yet, or no longer. Its letters are not shortcuts.
 * @type {{text: string, lastKeyAt: number, isEnded?: boolean, isReason: boolean, address: string} | undefined}
 */
let stray;
/** The next key can come between a change of the address and the drawing of what it names. */
let isLeaving = false;

/** @param {boolean} isReason */
function catchTyping(isReason) {
  stray = { text: "", lastKeyAt: Date.now(), isReason, address: location.hash };
}

function endTyping() {
  stray = undefined;
}

/** For when a field is taken from under someone's hands. */
export const ignoreRestOfTyping = () => catchTyping(false);

/** What was typed after `d` while the wait was loading, or undefined if `d` was not pressed. */
export function takeEarlyReason() {
  const early = stray?.isReason ? stray.text : undefined;
  endTyping();
  return early;
}

/** @param {AbortSignal} signal */
export function listenToKeys(signal) {
  endTyping();
  document.addEventListener("keydown", onKey, { signal });
  document.addEventListener("pointerdown", endTyping, { signal });
  window.addEventListener("hashchange", onArrival, { signal });
}

function onArrival() {
  isLeaving = false;
  if (stray?.address !== location.hash) endTyping();
}

/**
 * Returns whether the key was part of stray text.
 * @param {KeyboardEvent} event
 */
function takeStrayKey({ key }) {
  if (key === "Escape") endTyping();
  if (!stray || stray.isEnded) return false;
  const isLoading = document.querySelector(".wait[aria-busy]") !== null;
  if (!isLoading && Date.now() - stray.lastKeyAt > TYPING_PAUSE_MS) return false;
  stray.lastKeyAt = Date.now();
  // Enter ends the text, but declines nothing that has not been seen.
  stray.isEnded = key === "Enter";
  if (key === "Backspace") stray.text = stray.text.replace(/.$/u, "");
  else if ([...key].length === 1) stray.text += key;
  else return stray.isEnded;
  return true;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!(target instanceof HTMLElement) || target.closest("dialog[open]")) return;
  // Holding Enter down on one button must not go on to press the next.
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (target.matches(TEXT_FIELDS)) {
    if (key === "Escape") target.blur();
    return;
  }
  if (takeStrayKey(event)) return event.preventDefault();
  if (key === "j" || key === "k") return openNeighbour(key === "j" ? 1 : -1);

  const quoted = CSS.escape(key);
  const element = document.querySelector(`[data-key="${quoted}"], [data-focus-key="${quoted}"]`);
  if (key === "d" && (isLeaving || !element) && isAtWait()) return catchTyping(true);
  if (!(element instanceof HTMLElement) || event.repeat) return;
  event.preventDefault();
  if (element.dataset.key) element.click();
  else focusWithin(element);
}

function isAtWait() {
  const { tab, id } = currentRoute();
  return tab === "inbox" && id !== "";
}

/** @param {1 | -1} step */
function openNeighbour(step) {
  const rows = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("a.row:not(.folder)")]);
  if (step < 0) rows.reverse();
  const address = location.hash;
  const current = rows.findIndex((row) => (isLeaving ? row.hash === address : row.ariaCurrent === "true"));
  rows.find((row, index) => index > current && !row.classList.contains("closed"))?.click();
  isLeaving ||= location.hash !== address;
}
