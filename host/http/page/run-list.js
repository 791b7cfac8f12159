// A live list of runs, with filters and pages. No row moves by itself: one that no longer matches keeps its place,
// and a new one goes at the end.

/** @import { Child } from "./dom.js" */
/** @import { Filter } from "./list-controls.js" */
/** @import { Page } from "./pages.js" */
/** @import { Filters } from "./route.js" */
/** @import { BriefRun, Me, View } from "./types.js" */
import { button, fill, h, setEnabled } from "./dom.js";
import { choiceFilter, refreshButton, searchFilter, tenantFilter } from "./list-controls.js";
import { oneAtATime } from "./live.js";
import { followPage } from "./pages.js";
import { panes } from "./panes.js";
import { changeFilters } from "./route.js";
import { errorNotice, placeholder } from "./widgets.js";

/** A tab that is left open must not grow without end. */
const MOST_ROWS = 1000;
/** The server counts no further. */
const MOST_COUNTED = 10_000;

/** @param {number} total */
export const totalText = (total) => `${total.toLocaleString("en")}${total >= MOST_COUNTED ? "+" : ""}`;

/**
 * @param {object} parts
 * @param {string} parts.tab
 * @param {Me} parts.me
 * @param {AbortSignal} parts.signal
 * @param {Filters} [parts.fixed] Filters that the address cannot change.
 * @param {Filter} [parts.filter] One more, beside the order.
 * @param {(total: number) => string} parts.noun
 * @param {() => Child} parts.empty
 * @param {() => Child} parts.overview
 * @param {(id: string, signal: AbortSignal) => Child} parts.details
 * @param {(run: BriefRun) => string | undefined} parts.idOf The id of its row.
 * @param {(row: HTMLElement, run: BriefRun) => void} parts.draw Called again with each change of the list.
 * @param {(row: HTMLElement, run: string, signal: AbortSignal) => void} parts.onGone The signal ends if it comes back.
 * @param {(total: number) => void} [parts.onWholeTotal] Called while the person has set no filter.
 * @returns {View & {rowOf: (id: string) => HTMLElement | undefined}}
 */
export function runList({ tab, me, signal, fixed, filter, overview, details, ...parts }) {
  /** @type {Map<string, {run: string, row: HTMLElement, absence?: AbortController}>} */
  const listed = new Map();
  /** @type {Filters} */
  let filters = {};
  const nextLoad = oneAtATime(signal);
  const [search, tenant] = [
    searchFilter("Run id or tool", signal),
    me.tenant === null ? tenantFilter(signal) : undefined,
  ];
  const order = choiceFilter("order", "Order", [
    ["", "Newest"],
    ["oldest", "Oldest"],
  ]);
  const summary = h("span", { role: "status" });
  const listedRuns = () => [...listed.values()].map(({ run }) => run).sort();
  const newer = button("Newer", () => changeFilters({ since: listedRuns().at(-1) }), { class: "quiet" });
  const older = button("Older", () => changeFilters({ before: listedRuns().at(0) }), { class: "quiet" });
  const pager = h("div", { class: "pager" });
  const arrivals = button("", () => arrivals.nextElementSibling?.scrollIntoView({ block: "center" }), {
    class: "arrivals",
  });
  const view = panes({
    tab,
    signal,
    filters: [search, tenant, filter, order],
    toolbar: [
      [search.element, tenant?.element],
      [filter?.element, order.element, refreshButton(load)],
    ],
    footer: pager,
    overview,
    details,
    onFilters(chosen) {
      filters = { ...chosen, tenant: tenant ? chosen.tenant : undefined };
      fill(pager, summary, filters.order === "oldest" ? [older, newer] : [newer, older]);
      load();
    },
  });

  const isFiltered = () => Boolean(filters.tenant || filters.search || (filter && filters.state));

  /** @param {Child} standIn */
  function clear(standIn) {
    listed.clear();
    fill(view.rows, standIn);
    fill(summary);
    for (const turn of [newer, older]) setEnabled(turn, false);
  }

  function load() {
    const signal = nextLoad();
    /** @type {number | undefined} */
    let firstRows;
    clear(placeholder("Loading…", ""));
    followPage(
      { ...filters, ...fixed },
      {
        signal,
        onChange(page) {
          markGone(page, signal);
          addRows(page, firstRows);
          firstRows ??= listed.size;
          showTotals(page, listed.size - firstRows);
        },
        onRefusal: (error) => clear(errorNotice(error)),
      },
    );
  }

  /** @type {(page: Page, signal: AbortSignal) => void} */
  function markGone({ runs, covers }, signal) {
    const present = new Set(runs.map(parts.idOf));
    for (const [id, entry] of listed) {
      if (present.has(id)) {
        entry.absence?.abort();
        entry.absence = undefined;
      } else if (covers(entry.run) && !entry.absence) {
        entry.absence = new AbortController();
        parts.onGone(entry.row, entry.run, AbortSignal.any([signal, entry.absence.signal]));
      }
    }
  }

  /** @type {(page: Page, firstRows: number | undefined) => void} */
  function addRows({ runs }, firstRows) {
    if (listed.size === 0) {
      const nothing = isFiltered() ? placeholder("Nothing matches", "Change or clear the filters.") : parts.empty();
      fill(view.rows, runs.length === 0 && nothing);
    }
    for (const run of runs) {
      const id = parts.idOf(run);
      if (id === undefined) continue;
      let row = listed.get(id)?.row;
      if (!row && listed.size < MOST_ROWS) {
        if (listed.size === firstRows) view.rows.append(arrivals);
        row = view.rows.appendChild(view.row(id));
        listed.set(id, { run: run.run, row });
      }
      if (row) parts.draw(row, run);
    }
  }

  /** @type {(page: Page, arrived: number) => void} */
  function showTotals({ runs, total, hasOlder, hasNewer }, arrived) {
    const part = runs.length < total && (hasOlder || hasNewer) ? `${runs.length} of ` : "";
    const text = listed.size < MOST_ROWS ? `${part}${totalText(total)} ${parts.noun(total)}` : "Refresh to see more";
    if (summary.textContent !== text) summary.textContent = text;
    arrivals.textContent = `${arrived} new ↓`;
    setEnabled(older, hasOlder);
    setEnabled(newer, hasNewer || listed.size >= MOST_ROWS);
    if (!isFiltered()) parts.onWholeTotal?.(total);
  }

  return { ...view, rowOf: (id) => listed.get(id)?.row };
}

/**
 * Whose run it is.
 * @type {(me: Me, run: BriefRun) => Child[]}
 */
export const ownerOf = (me, { tenant, caller }) => [
  me.tenant === null && h("bdi", { class: "tenant" }, tenant),
  caller && h("bdi", { class: "caller", title: "Caller" }, caller),
];
