// One wait. It is drawn once, and never gives way to another: not even to the next of its own run.

/** @import { Asked } from "./decision.js" */
/** @import { Child } from "./dom.js" */
/** @import { LeftOut } from "./leave-out.js" */
/** @import { Changes, Me, Run, Wait } from "./types.js" */
import { answerControls, forgetDraft } from "./answer.js";
import { changesView } from "./changes.js";
import { answerView, historyAt, verdictOf } from "./decision.js";
import { fill, h } from "./dom.js";
import { ignoreRestOfTyping } from "./keys.js";
import { needOf, pastNeedOf, takesValue, waitBadge } from "./labels.js";
import { leftOutFiles } from "./leave-out.js";
import { followRun, readOnce } from "./live.js";
import { outcomeView } from "./outcome.js";
import { addressOf } from "./route.js";
import { mayAnswer } from "./session.js";
import { relativeTime } from "./time.js";
import { badge, errorNotice, facts, longText, notice, section, toolSays, valueView } from "./widgets.js";

/** @type {(me: Me, id: string, signal: AbortSignal, onClosed: (how: string) => void) => HTMLElement} */
export function waitDetails(me, id, signal, onClosed) {
  const [header, ending] = [h("header"), h("div", { class: "ending", tabindex: "-1" })];
  const article = h("article", {}, h("p", { class: "hint" }, "Loading…"));
  const [verdict, tooLate] = [h("div"), h("div")];
  const dock = h("div", { class: "dock" }, h("div", { role: "status" }, verdict, tooLate));
  const element = h("div", { class: "wait", "aria-busy": "true" }, article, dock);
  const open = new AbortController();
  /** @type {ReturnType<typeof answerControls> | undefined} */
  let controls;
  /** @type {LeftOut | undefined} */
  let leftOut;
  let revision = -1;
  let isOwnAnswer = false;

  /** @param {Run} run */
  const historyIn = ({ timeline }) =>
    historyAt(
      timeline,
      timeline.findIndex((moment) => moment.event === "waiting" && moment.wait === id),
    );

  /** @param {Run} run */
  function show(run) {
    element.ariaBusy = null;
    const wait = run.waiting?.id === id ? run.waiting : undefined;
    const asked = wait ?? historyIn(run).asked;
    if (wait && mayAnswer(me, wait.kind)) {
      controls = answerControls(run, wait, { signal: AbortSignal.any([signal, open.signal]), onReply });
    } else if (wait) {
      fill(verdict, notice("plain", `Your credential cannot answer a wait of kind ${wait.kind}. An approver must.`));
    }
    if (asked?.kind === "changes" && asked.payload) {
      leftOut = controls?.leftOut ?? leftOutFiles(/** @type {Changes} */ (asked.payload).files);
    }
    if (wait) fill(header, waitBadge(wait.kind), heading(run, wait, wait.expires_at));
    fill(article, header, ending, asked && account(asked, leftOut), controls?.fields);
    dock.append(controls?.bar ?? "");
    controls?.start(element);
    showEnding(run);
    followRun(["runs", run.run], { signal, onChange: showEnding, onRefusal: showRefusal });
  }

  /** @param {Run} run */
  function showEnding(run) {
    if (run.waiting?.id === id || run.revision <= revision) return;
    revision = run.revision;
    const history = historyIn(run);
    const { how, tone, words } = verdictOf(history);
    const link = h("a", { href: addressOf("runs", run.run) }, "See the run");
    fill(header, badge(how, tone), heading(run, history.asked));
    // A run that has failed says the same.
    const notApplied = history.failure?.event === "not_applied" && run.status !== "failed" && history.failure.message;
    fill(ending, answerView(history), notApplied && longText(notApplied), outcomeView(run));
    fill(verdict, notice(tone, h("strong", {}, words), " This wait is closed. ", link));
    leftOut?.settle(history.answer?.left_out ?? []);
    removeControls();
    onClosed(how);
  }

  /** What was typed here must not pass for the answer that counted. */
  function removeControls() {
    if (open.signal.aborted) return;
    open.abort();
    forgetDraft(id);
    const parts = controls ? [controls.fields, controls.bar] : [];
    const hadFocus = parts.some((part) => part.contains(document.activeElement));
    if (hadFocus && !controls?.hasSent()) ignoreRestOfTyping();
    for (const part of parts) part.remove();
    if (hadFocus) ending.focus({ preventScroll: true });
    if (isOwnAnswer) showOwnResult();
  }

  /**
   * The reply to an answer and the news that the wait has closed can come in either order.
   * @param {boolean} counted
   */
  function onReply(counted) {
    isOwnAnswer = counted;
    if (!counted) fill(tooLate, notice("warn", h("strong", {}, "Your answer did not count."), " It came too late."));
    else if (open.signal.aborted) showOwnResult();
  }

  const showOwnResult = () => header.scrollIntoView({ block: "nearest" });

  /** @param {unknown} error */
  function showRefusal(error) {
    element.ariaBusy = null;
    removeControls();
    if (header.isConnected) fill(verdict, errorNotice(error));
    else fill(article, errorNotice(error));
  }

  readOnce(["waits", id], {}, { signal, onChange: show, onRefusal: showRefusal });
  return element;
}

/** @type {(run: Run, asked: Wait | Asked | undefined, expiry?: string) => HTMLElement[]} */
function heading(run, asked, expiry) {
  const tool = asked?.tool ?? run.tool;
  return [
    h("h2", {}, h("code", {}, tool), asked && ` ${expiry ? needOf(asked.kind) : pastNeedOf(asked.kind)}`),
    facts([
      ["Tenant", run.tenant],
      ["Caller", run.caller],
      ["Called by", run.tool !== tool && run.tool],
      ["Started", relativeTime(run.started_at)],
      ["Expires", expiry && relativeTime(expiry)],
      ["Run", h("a", { href: addressOf("runs", run.run) }, "Timeline")],
    ]),
  ];
}

/** @type {(asked: Wait | Asked, leftOut: LeftOut | undefined) => Child[]} */
function account({ kind, input, message, payload = null }, leftOut) {
  // The host's own message has a further line if the operator's rule failed.
  const why = message.split("\n").slice(1).join(" ");
  const note = why !== "" && notice("warn", why);
  if (kind === "changes" && payload) {
    const folded = h("details", {}, h("summary", {}, "The tool's input"), valueView(input));
    return [note, ...changesView(/** @type {Changes} */ (payload), leftOut), folded];
  }
  const given = section("Input", valueView(input));
  if (!takesValue(kind)) return [note, given];
  return [given, toolSays(longText(message, "lead"), payload !== null && valueView(payload))];
}
