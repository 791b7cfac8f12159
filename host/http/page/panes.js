// A list beside the details of one row. A narrow screen shows one or the other.

/** @import { Child } from "./dom.js" */
/** @import { Filter } from "./list-controls.js" */
/** @import { Filters, Route } from "./route.js" */
import { fill, h } from "./dom.js";
import { isSame } from "./json.js";
import { oneAtATime } from "./live.js";
import { addressOf } from "./route.js";
import { capitalized } from "./text.js";

/**
 * @param {object} parts
 * @param {string} parts.tab
 * @param {AbortSignal} parts.signal
 * @param {Child[][]} parts.toolbar Its lines.
 * @param {(Filter | false | undefined)[]} [parts.filters]
 * @param {(filters: Filters) => void} parts.onFilters Called at first, and whenever they change.
 * @param {Child} [parts.footer]
 * @param {() => Child} parts.overview What stands in for the details while no row is open.
 * @param {(id: string, signal: AbortSignal) => Child} parts.details
 */
export function panes({ tab, signal, toolbar, filters = [], onFilters, footer, overview, details }) {
  const rows = h("div", { class: "rows" });
  const shown = h("div", { class: "details", tabindex: "-1", role: "region", "aria-label": "Details" });
  const lines = toolbar.map((line) => h("div", {}, line));
  const list = h(
    "section",
    { class: "list", "aria-label": capitalized(tab) },
    h("div", { class: "toolbar" }, lines),
    rows,
    footer,
  );
  const element = h("div", { class: "panes" }, list, shown);
  const back = h("a", { class: "back" }, `‹ ${capitalized(tab)}`);
  const nextDetails = oneAtATime(signal);
  /** @type {Route | undefined} */
  let current;

  /** @param {Route} route */
  function show(route) {
    const last = current;
    current = route;
    back.href = addressOf(tab);
    if (!isSame(last?.filters, route.filters)) {
      for (const filter of filters) if (filter) filter.show(route.filters);
      onFilters(route.filters);
    }
    if (last?.id !== route.id) open(route.id);
  }

  /** @param {string} id */
  function open(id) {
    const left = rows.querySelector("a[aria-current]");
    for (const row of rows.querySelectorAll("a")) row.ariaCurrent = row.dataset.id === id ? "true" : null;
    element.classList.toggle("open", id !== "");
    redraw();
    shown.scrollTop = 0;
    rows.querySelector("a[aria-current]")?.scrollIntoView({ block: "nearest" });
    if (id) shown.focus();
    else if (left instanceof HTMLElement) left.focus();
  }

  function redraw() {
    const signal = nextDetails();
    if (current?.id) fill(shown, back, details(current.id, signal));
    else fill(shown, overview());
  }

  /** @type {(id: string, ...children: Child[]) => HTMLAnchorElement} */
  function row(id, ...children) {
    const isOpen = id === current?.id;
    return h(
      "a",
      { class: "row", href: addressOf(tab, id), "data-id": id, "aria-current": isOpen && "true" },
      children,
    );
  }

  return { element, rows, row, show, redraw };
}

/**
 * The lines of a row. Their height never changes, so neither does the place of the rows below.
 * @param {{title: string, mark?: Child, lines?: Child[], note: Child | Child[], aside?: Child}} parts
 */
export const rowLines = ({ title, mark, lines = [], note, aside }) => [
  h("span", { class: "row-title" }, title),
  h("span", { class: "row-mark" }, mark),
  ...lines.filter(Boolean).map((line) => h("span", { class: "row-line" }, line)),
  h("span", { class: "row-note" }, note),
  h("span", { class: "row-aside" }, aside),
];
