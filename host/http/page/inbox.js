// The open waits.

/** @import { BriefRun, BriefWait, Me, Run, View } from "./types.js" */
import { fill, h } from "./dom.js";
import { waitBadge } from "./labels.js";
import { readOnce } from "./live.js";
import { rowLines } from "./panes.js";
import { addressOf } from "./route.js";
import { ownerOf, runList } from "./run-list.js";
import { clipped } from "./text.js";
import { relativeTime } from "./time.js";
import { waitDetails } from "./wait.js";
import { badge, errorNotice, notice, placeholder } from "./widgets.js";

const PREVIEW_LENGTH = 120;

/** @type {(me: Me, signal: AbortSignal, onCount: (waits: number) => void) => View} */
export function inboxView(me, signal, onCount) {
  const view = runList({
    tab: "inbox",
    me,
    signal,
    fixed: { state: "waiting" },
    noun: () => "waiting",
    empty: () => placeholder("Nothing is waiting", "A call that needs a person appears here by itself."),
    overview: () => placeholder("No wait is open here", "Choose one from the list, or press j."),
    details(id, signal) {
      const [, run, number] = /^(.+)\.(\d+)$/.exec(id) ?? [];
      if (run) return openNotified(run, Number(number), signal);
      return waitDetails(me, id, signal, (how) => markClosed(view.rowOf(id), how));
    },
    idOf: (run) => run.waiting?.id,
    draw(row, run) {
      if (run.waiting && !row.hasChildNodes()) fill(row, waitLines(me, run, run.waiting));
    },
    onGone: (row) => row.classList.contains("closed") || markClosed(row, "Closed"),
    onWholeTotal: onCount,
  });
  return view;
}

/** @type {(row: HTMLElement | undefined, how: string) => void} */
function markClosed(row, how) {
  row?.classList.add("closed");
  row?.querySelector(".badge")?.replaceWith(badge(how));
}

/**
 * A notification names a wait by its run and its number there, as its id would be enough to answer with.
 * @type {(run: string, number: number, signal: AbortSignal) => HTMLElement}
 */
function openNotified(run, number, signal) {
  const element = h("article", {}, h("p", { class: "hint" }, "Loading…"));
  /** @param {Run} found */
  function open({ timeline }) {
    const wait = timeline.flatMap((moment) => (moment.event === "waiting" ? [moment.wait] : []))[number - 1];
    if (wait) return location.replace(addressOf("inbox", wait));
    const link = h("a", { href: addressOf("runs", run) }, "See the run");
    fill(element, notice("bad", `This run has no wait number ${number}. `, link));
  }
  readOnce(["runs", run], {}, { signal, onChange: open, onRefusal: (error) => fill(element, errorNotice(error)) });
  return element;
}

/** @type {(me: Me, run: BriefRun, wait: BriefWait) => HTMLElement[]} */
function waitLines(me, run, { kind, tool, message }) {
  const preview = clipped(message.split("\n", 1)[0] ?? "", PREVIEW_LENGTH);
  const words = {
    approval: undefined,
    changes: preview.replace(`${tool} has changes to review: `, "").replace(/\.$/, ""),
    input: h("q", {}, preview),
    question: h("q", {}, preview),
  };
  return rowLines({
    title: tool,
    mark: waitBadge(kind),
    lines: [words[kind], run.input_summary && h("code", {}, run.input_summary)],
    note: ownerOf(me, run),
    aside: relativeTime(run.started_at),
  });
}
