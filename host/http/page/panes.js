// A list beside the details of one row. A narrow screen shows one or the other.

/** @import { Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { oneAtATime } from "./live.js";
import { addressOf } from "./route.js";
import { capitalized } from "./text.js";

/**
 * @param {object} parts
 * @param {string} parts.tab
 * @param {AbortSignal} parts.signal
 * @param {Child[]} parts.toolbar
 * @param {Child} [parts.footer]
 * @param {() => Child} parts.overview What stands in for the details while no row is open.
 * @param {(id: string, signal: AbortSignal) => Child} parts.details
 */
export function panes({ tab, signal, toolbar, footer, overview, details }) {
  const rows = h("div", { class: "rows" });
  const shown = h("div", { class: "details", tabindex: "-1", role: "region", "aria-label": "Details" });
  const list = h(
    "section",
    { class: "list", "aria-label": capitalized(tab) },
    h("div", { class: "toolbar" }, toolbar),
    rows,
    footer,
  );
  const element = h("div", { class: "panes" }, list, shown);
  const nextDetails = oneAtATime(signal);
  let openId = "";

  /** @param {string} id */
  function open(id) {
    const left = rows.querySelector("a[aria-current]");
    openId = id;
    for (const row of rows.querySelectorAll("a")) row.ariaCurrent = row.hash === addressOf(tab, id) ? "true" : null;
    element.classList.toggle("open", id !== "");
    redraw();
    shown.scrollTop = 0;
    rows.querySelector("a[aria-current]")?.scrollIntoView({ block: "nearest" });
    if (id) shown.focus();
    else if (left instanceof HTMLElement) left.focus();
  }

  function redraw() {
    const signal = nextDetails();
    if (!openId) return fill(shown, overview());
    fill(shown, h("a", { class: "back", href: addressOf(tab) }, `‹ ${capitalized(tab)}`), details(openId, signal));
  }

  /** @type {(id: string, ...children: Child[]) => HTMLAnchorElement} */
  const row = (id, ...children) =>
    h("a", { class: "row", href: addressOf(tab, id), "aria-current": id === openId && "true" }, children);

  return { element, rows, row, open, redraw };
}

/**
 * The two lines of a row. Their height never changes, so neither does the place of the rows below.
 * @param {{title: string, mark?: Child, note: Child | Child[], aside?: Child}} parts
 */
export const rowLines = ({ title, mark, note, aside }) => [
  h("span", { class: "row-title" }, title),
  h("span", { class: "row-mark" }, mark),
  h("span", { class: "row-note" }, note),
  h("span", { class: "row-aside" }, aside),
];
