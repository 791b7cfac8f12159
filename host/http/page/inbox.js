// The open waits. No row moves by itself: a new wait goes at the end, and a closed one keeps its place.

/** @import { BriefRun, BriefWait, Me, RunPage, View } from "./types.js" */
import { fill, h } from "./dom.js";
import { waitBadge } from "./labels.js";
import { pager, refreshButton, tenantBox } from "./list-controls.js";
import { followRuns, oneAtATime } from "./live.js";
import { panes, rowLines } from "./panes.js";
import { clipped } from "./text.js";
import { relativeTime } from "./time.js";
import { waitDetails } from "./wait.js";
import { badge, errorNotice, placeholder } from "./widgets.js";

/** A tab that is left open must not grow without end. */
const MOST_ROWS = 1000;
const PREVIEW_LENGTH = 120;

/** @type {(me: Me, signal: AbortSignal, onCount: (page: RunPage) => void) => View} */
export function inboxView(me, signal, onCount) {
  /** @type {Map<string, {run: string, row: HTMLElement}>} */
  const listed = new Map();
  const [nextLoad, pages] = [oneAtATime(signal), pager(load)];
  let tenant = "";
  const tenantFilter = tenantBox("All tenants", tenant, (chosen) => {
    tenant = chosen;
    pages.rewind();
  });
  const view = panes({
    tab: "inbox",
    signal,
    toolbar: [h("h2", {}, "Inbox"), me.tenant === null && tenantFilter, refreshButton(load)],
    footer: pages.element,
    overview: () => placeholder("No wait is open here", "Choose one from the list, or press j."),
    details: (id, signal) => waitDetails(me, id, signal, (how) => markClosed(id, how)),
  });

  function load() {
    const before = pages.before();
    listed.clear();
    fill(view.rows);
    followRuns(
      { state: "waiting", tenant, before },
      {
        signal: nextLoad(),
        onChange(page) {
          merge(page);
          if (!tenant && !before) onCount(page);
        },
        onRefusal: (error) => view.rows.append(errorNotice(error)),
      },
    );
  }

  /** @param {RunPage} page */
  function merge({ runs, next_before }) {
    const open = new Set(runs.map((run) => run.waiting?.id));
    for (const [id, { run }] of listed) {
      // One that newer waits have pushed to the next page is still open.
      if (!open.has(id) && (next_before === null || run >= next_before)) markClosed(id);
    }
    if (listed.size === 0) {
      const hint = "A call that needs a person appears here by itself.";
      fill(view.rows, runs.length === 0 && placeholder("Nothing is waiting", hint));
    }
    for (const run of runs.toReversed()) {
      if (!run.waiting || listed.has(run.waiting.id) || listed.size >= MOST_ROWS) continue;
      const row = view.row(run.waiting.id, ...waitLines(me, run, run.waiting));
      listed.set(run.waiting.id, { run: run.run, row });
      view.rows.append(row);
    }
    pages.show(listed.size < MOST_ROWS ? `${runs.length} waiting` : "Refresh to see more", next_before);
  }

  /** @type {(id: string, how?: string) => void} */
  function markClosed(id, how) {
    const row = listed.get(id)?.row;
    if (!row || (!how && row.classList.contains("closed"))) return;
    row.classList.add("closed");
    row.querySelector(".badge")?.replaceWith(badge(how ?? "Closed"));
  }

  load();
  return view;
}

/** @type {(me: Me, run: BriefRun, wait: BriefWait) => HTMLElement[]} */
function waitLines(me, run, { kind, tool, message }) {
  const preview = clipped(message.split("\n", 1)[0] ?? "", PREVIEW_LENGTH);
  const words = {
    approval: "Held before it runs",
    changes: preview.replace(`${tool} has changes to review: `, "").replace(/\.$/, ""),
    input: h("q", {}, preview),
    question: h("q", {}, preview),
  };
  return rowLines({
    title: tool,
    mark: waitBadge(kind),
    note: [me.tenant === null && h("bdi", { class: "tenant" }, run.tenant), words[kind]],
    aside: relativeTime(run.started_at),
  });
}
