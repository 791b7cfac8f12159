// The stored runs, newest first. Rows change in place, and new ones wait for a refresh, as they would move the rest.

/** @import { BriefRun, Me, RunPage, View } from "./types.js" */
import { fill, h } from "./dom.js";
import { stateBadge } from "./labels.js";
import { pager, refreshButton, tenantBox } from "./list-controls.js";
import { followRuns, oneAtATime } from "./live.js";
import { panes, rowLines } from "./panes.js";
import { runDetails } from "./run.js";
import { capitalized, counted } from "./text.js";
import { relativeTime } from "./time.js";
import { errorNotice, placeholder } from "./widgets.js";

const STATES = ["waiting", "answered", "running", "done", "failed"];

/** @type {(me: Me, signal: AbortSignal) => View} */
export function runsView(me, signal) {
  /** @type {Map<string, HTMLElement>} */
  const listed = new Map();
  const [nextLoad, pages, refresh] = [oneAtATime(signal), pager(load), refreshButton(load)];
  let tenant = "";
  const tenantFilter = tenantBox("All tenants", tenant, (chosen) => {
    tenant = chosen;
    pages.rewind();
  });
  const state = h(
    "select",
    { "aria-label": "State", "data-focus-key": me.tenant !== null && "/" },
    h("option", { value: "" }, "State"),
    STATES.map((value) => h("option", { value }, capitalized(value))),
  );
  state.addEventListener("change", pages.rewind);
  const view = panes({
    tab: "runs",
    signal,
    toolbar: [state, me.tenant === null && tenantFilter, refresh],
    footer: pages.element,
    overview: () => placeholder("No run is open here", "Choose one to see its timeline."),
    details: (id, signal) => runDetails(id, signal, update),
  });

  function load() {
    listed.clear();
    fill(view.rows);
    followRuns(
      { state: state.value, tenant, before: pages.before() },
      { signal: nextLoad(), onChange: merge, onRefusal: (error) => view.rows.append(errorNotice(error)) },
    );
  }

  /** @param {RunPage} page */
  function merge({ runs, next_before }) {
    if (listed.size === 0) {
      for (const { run } of runs) listed.set(run, view.row(run));
      const hint = "A run is stored once it waits, becomes an MCP task or has an idempotency key.";
      fill(view.rows, [...listed.values()], runs.length === 0 && placeholder("No runs", hint));
    }
    runs.forEach(update);
    const unlisted = runs.filter(({ run }) => !listed.has(run)).length;
    refresh.classList.toggle("primary", unlisted > 0);
    pages.show(unlisted > 0 ? `Refresh for ${unlisted} more` : counted(runs.length, "run"), next_before);
  }

  /** @param {BriefRun} run */
  function update(run) {
    const row = listed.get(run.run);
    if (!row || Number(row.dataset.revision) >= run.revision) return;
    row.dataset.revision = String(run.revision);
    const note = [me.tenant === null && h("bdi", { class: "tenant" }, run.tenant), `…${run.run.slice(-12)}`];
    fill(row, rowLines({ title: run.tool, mark: stateBadge(run), note, aside: relativeTime(run.started_at) }));
  }

  load();
  return view;
}
