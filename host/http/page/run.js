// One run, with its timeline.

/** @import { Child } from "./dom.js" */
/** @import { Changes, Moment, Run } from "./types.js" */
import { request } from "./api.js";
import { changesView } from "./changes.js";
import { answerView, byWhom, historyAt } from "./decision.js";
import { button, fill, h, setEnabled } from "./dom.js";
import { errorLabel, needOf, stateBadge, takesValue } from "./labels.js";
import { followRun, hasEnded } from "./live.js";
import { outcomeView } from "./outcome.js";
import { capitalized } from "./text.js";
import { exactTime } from "./time.js";
import { errorNotice, facts, longText, section, toolSays, valueView } from "./widgets.js";

/** @type {(id: string, signal: AbortSignal, onChange: (run: Run) => void) => HTMLElement} */
export function runDetails(id, signal, onChange) {
  const [header, timeline] = [h("header"), h("ol", { class: "timeline" })];
  const [outcome, alert] = [h("div", { class: "stack" }), h("div", { role: "alert" })];
  const cancel = button("Cancel the run…", cancelRun);
  const element = h("article", {}, h("p", { class: "hint" }, "Loading…"));

  async function cancelRun() {
    if (!confirm("Cancel this run? What it has already done is not undone.")) return;
    fill(alert);
    await request("POST", ["runs", id, "cancel"]).catch((error) => fill(alert, errorNotice(error)));
  }

  /** @param {Run} run */
  function show(run) {
    if (!element.contains(header)) {
      const actions = !hasEnded(run) && h("div", { class: "actions" }, cancel);
      fill(element, header, section("Timeline", timeline), outcome, actions, alert);
    }
    fill(alert);
    fill(
      header,
      stateBadge(run),
      h("h2", {}, h("code", {}, run.tool)),
      facts([
        ["Tenant", run.tenant],
        ["Run", h("code", {}, run.run)],
      ]),
    );
    // Only added to, so that what a person has unfolded stays so.
    for (const [index, moment] of run.timeline.entries()) {
      if (index >= timeline.children.length) timeline.append(momentView(moment, particulars(run.timeline, index)));
    }
    fill(outcome, outcomeView(run));
    setEnabled(cancel, !hasEnded(run));
    onChange(run);
  }

  /** @param {unknown} error */
  const onRefusal = (error) => fill(element.contains(alert) ? alert : element, errorNotice(error));
  followRun(["runs", id], { signal, onChange: show, onRefusal });
  return element;
}

/** @type {(moment: Moment, particulars: Child[]) => HTMLElement} */
function momentView(moment, particulars) {
  const by = "by" in moment && byWhom(moment.by);
  return h(
    "li",
    { class: moment.event },
    h("span", {}, h("strong", {}, titleOf(moment)), by),
    exactTime(moment.at),
    particulars,
  );
}

/** @type {(timeline: Moment[], index: number) => Child[]} */
function particulars(timeline, index) {
  const moment = timeline[index];
  if (moment?.event === "answered") return answerView(historyAt(timeline, index - 1));
  if (moment?.event === "not_applied") return [longText(moment.message)];
  if (moment?.event !== "waiting") return [];
  const { kind, message, input, payload } = moment;
  const hasPayload = payload !== undefined;
  return [
    takesValue(kind) && toolSays(longText(message), hasPayload && valueView(payload)),
    kind === "changes" &&
      folded("The changes", () => [
        longText(message),
        ...(hasPayload ? changesView(/** @type {Changes} */ (payload)) : []),
      ]),
    input !== undefined && folded("The tool's input", () => [valueView(input)]),
  ];
}

/**
 * Drawn when it is first opened, as a run can have many large ones.
 * @type {(title: string, draw: () => HTMLElement[]) => HTMLElement}
 */
function folded(title, draw) {
  const details = h("details", {}, h("summary", {}, title));
  details.addEventListener("toggle", () => details.append(h("div", { class: "stack" }, draw())), { once: true });
  return details;
}

/** @param {Moment} moment */
function titleOf(moment) {
  switch (moment.event) {
    case "waiting":
      return `${moment.tool} ${needOf(moment.kind)}`;
    case "answered":
      return capitalized(moment.answer);
    case "not_applied":
      return `Applying the changes failed: ${errorLabel(moment.error).toLowerCase()}`;
    case "failed":
      return moment.by ? errorLabel(moment.error) : `Failed: ${errorLabel(moment.error).toLowerCase()}`;
    default:
      return capitalized(moment.event);
  }
}
