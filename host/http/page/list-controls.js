// The filters and the pager of a list.

import { button, h, setEnabled } from "./dom.js";

/** @type {(label: string, value: string, onChange: (tenant: string) => void) => HTMLInputElement} */
export function tenantBox(label, value, onChange) {
  const box = h("input", {
    value,
    placeholder: label,
    title: "Tenant",
    "aria-label": "Tenant",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    "data-focus-key": "/",
  });
  // Not when it loses the focus, which would change the rows under the click that took it.
  box.addEventListener("keydown", (event) => event.key === "Enter" && onChange(box.value));
  return box;
}

/** @type {(label: string, onChange: (words: string) => void) => HTMLInputElement} */
export function searchBox(label, onChange) {
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, autocapitalize: "off" });
  box.addEventListener("input", () => onChange(box.value.toLowerCase()));
  return box;
}

/** @param {() => void} refresh */
export const refreshButton = (refresh) => button("Refresh", refresh, { "data-key": "r" });

/** @param {() => void} onTurn */
export function pager(onTurn) {
  /** @type {string[]} */
  const cursors = [];
  /** @type {string | null} */
  let next = null;
  const summary = h("span", { role: "status" });
  const newer = button("Newer", () => turn(() => cursors.pop()), { class: "quiet" });
  const older = button("Older", () => turn(() => next && cursors.push(next)), { class: "quiet" });

  /** @param {() => unknown} move */
  function turn(move) {
    move();
    show("", null);
    onTurn();
  }

  /** @type {(words: string, nextBefore: string | null) => void} */
  function show(words, nextBefore) {
    next = nextBefore;
    const text = cursors.length > 0 || next ? `Page ${cursors.length + 1}${words && ` · ${words}`}` : words;
    if (summary.textContent !== text) summary.textContent = text;
    setEnabled(newer, cursors.length > 0);
    setEnabled(older, next !== null);
  }

  show("", null);
  return {
    element: h("div", { class: "pager" }, summary, newer, older),
    show,
    before: () => cursors.at(-1),
    rewind: () => turn(() => cursors.splice(0)),
  };
}
