// One wait. It is drawn once, and never gives way to another: not even to the next of its own run.

/** @import { Changes, Me, Run, Wait } from "./types.js" */
import { answerControls, forgetDraft } from "./answer.js";
import { request } from "./api.js";
import { changesView } from "./changes.js";
import { fill, h } from "./dom.js";
import { errorLabel, needOf, takesValue, waitBadge } from "./labels.js";
import { followRun } from "./live.js";
import { outcomeView } from "./outcome.js";
import { addressOf } from "./route.js";
import { mayAnswer } from "./session.js";
import { capitalized } from "./text.js";
import { relativeTime } from "./time.js";
import { badge, errorNotice, facts, longText, notice, section, toolSays, valueView } from "./widgets.js";

/** @type {(me: Me, id: string, signal: AbortSignal, onClosed: (how: string) => void) => HTMLElement} */
export function waitDetails(me, id, signal, onClosed) {
  const ending = h("div", { class: "stack ending", role: "status", tabindex: "-1" });
  const element = h("article", {}, ending);
  /** @type {ReturnType<typeof answerControls> | undefined} */
  let controls;
  let revision = -1;

  /** @param {Run} run */
  function showEnding(run) {
    if (run.waiting?.id === id || run.revision <= revision) return;
    revision = run.revision;
    const { how, by } = howItClosed(run, id);
    controls?.close(how);
    element.querySelector("header .badge")?.replaceWith(badge(how));
    forgetDraft(id);
    onClosed(how);
    const link = h("a", { href: addressOf("runs", run.run) }, "See the run");
    const verdict = h("strong", {}, how, by && [" by ", h("bdi", {}, by)], ".");
    fill(ending, notice("plain", verdict, " This wait is closed. ", link), outcomeView(run));
  }

  /** @param {string} run */
  async function onAnswered(run) {
    // If this fails, following the run brings the same news.
    await request("GET", ["runs", run], { signal }).then(showEnding, () => {});
    // Unless the person has gone on to something else, they now want to see what came of it.
    if (element.contains(document.activeElement)) ending.focus();
  }

  /** @param {Run} run */
  function show(run) {
    const wait = run.waiting;
    if (wait?.id === id) {
      controls = mayAnswer(me, wait.kind) ? answerControls(wait, () => onAnswered(run.run)) : undefined;
      const refusal = `Your credential cannot answer a wait of kind ${wait.kind}. An approver must.`;
      fill(element, account(run, wait), controls?.element ?? notice("plain", refusal), ending);
    } else {
      element.prepend(h("header", {}, h("h2", {}, h("code", {}, run.tool))));
    }
    showEnding(run);
    followRun(["runs", run.run], { signal, onChange: showEnding, onRefusal: showError });
  }

  /** @param {unknown} error */
  function showError(error) {
    fill(ending, errorNotice(error));
  }

  request("GET", ["waits", id], { signal }).then(show, showError);
  return element;
}

/** @type {(run: Run, wait: Wait) => HTMLElement[]} */
function account(run, { kind, tool, input, message, payload, expires_at }) {
  const header = h(
    "header",
    {},
    waitBadge(kind),
    h("h2", {}, h("code", {}, tool), ` ${needOf(kind)}`),
    facts([
      ["Tenant", run.tenant],
      ["Called by", run.tool !== tool && run.tool],
      ["Started", relativeTime(run.started_at)],
      ["Expires", relativeTime(expires_at)],
      ["Run", h("a", { href: addressOf("runs", run.run) }, "Timeline")],
    ]),
  );
  if (kind === "changes") {
    const folded = h("details", {}, h("summary", {}, "The tool's input"), valueView(input));
    return [header, ...changesView(/** @type {Changes} */ (payload)), folded];
  }
  const given = section("Input", valueView(input));
  if (!takesValue(kind)) return [header, given];
  return [header, given, toolSays(longText(message, "lead"), payload !== null && valueView(payload))];
}

/** @type {(run: Run, id: string) => {how: string, by?: string | null}} */
function howItClosed({ timeline }, id) {
  const began = timeline.findIndex((moment) => moment.event === "waiting" && moment.wait === id);
  const next = began < 0 ? undefined : timeline[began + 1];
  if (next?.event === "failed") return { how: errorLabel(next.error), by: next.by };
  if (next?.event !== "answered") return { how: "Closed" };
  return { how: next.answer === "resumed" ? "Answered" : capitalized(next.answer), by: next.by };
}
