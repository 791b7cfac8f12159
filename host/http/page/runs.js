// The stored runs. A row always shows its run's present state, even one that the filter no longer matches.

/** @import { BriefRun, Me, View } from "./types.js" */
import { fill, h } from "./dom.js";
import { stateBadge } from "./labels.js";
import { choiceFilter } from "./list-controls.js";
import { followRun } from "./live.js";
import { rowLines } from "./panes.js";
import { runDetails } from "./run.js";
import { ownerOf, runList } from "./run-list.js";
import { capitalized } from "./text.js";
import { relativeTime } from "./time.js";
import { badge, placeholder } from "./widgets.js";

const STATES = ["waiting", "answered", "running", "done", "failed"];

/** @type {(me: Me, signal: AbortSignal) => View} */
export function runsView(me, signal) {
  /** @type {(row: HTMLElement | undefined, run: BriefRun) => void} */
  function draw(row, run) {
    if (!row || Number(row.dataset.revision) >= run.revision) return;
    row.dataset.revision = String(run.revision);
    const lines = [h("code", {}, `…${run.run.slice(-8)}`, run.input_summary && ` · ${run.input_summary}`)];
    const [mark, aside] = [stateBadge(run), relativeTime(run.started_at)];
    fill(row, rowLines({ title: run.tool, mark, lines, note: ownerOf(me, run), aside }));
  }

  const view = runList({
    tab: "runs",
    me,
    signal,
    filter: choiceFilter("state", "State", [
      ["", "State"],
      ...STATES.map((state) => /** @type {[string, string]} */ ([state, capitalized(state)])),
    ]),
    noun: (total) => (total === 1 ? "run" : "runs"),
    empty: () =>
      placeholder("No runs", "A run is stored once it waits, becomes an MCP task or has an idempotency key."),
    overview: () => placeholder("No run is open here", "Choose one to see its timeline."),
    details: (id, signal) => runDetails(id, signal, (run) => draw(view.rowOf(id), run)),
    idOf: (run) => run.run,
    draw,
    onGone: (row, id, signal) =>
      followRun(["runs", id], {
        signal,
        glances: true,
        onChange: (run) => draw(row, run),
        onRefusal: () => row.querySelector(".badge")?.replaceWith(badge("No longer kept")),
      }),
  });
  return view;
}
