// One run, with its timeline.

/** @import { Changes, Moment, Run } from "./types.js" */
import { request } from "./api.js";
import { changesView } from "./changes.js";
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
  const element = h("article", {}, alert);

  async function cancelRun() {
    if (!confirm("Cancel this run? What it has already done is not undone.")) return;
    await request("POST", ["runs", id, "cancel"]).catch((error) => fill(alert, errorNotice(error)));
  }

  /** @param {Run} run */
  function show(run) {
    if (!header.isConnected) {
      element.prepend(header, section("Timeline", timeline), outcome);
      if (!hasEnded(run)) element.append(h("div", { class: "actions" }, cancel));
    }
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
    timeline.append(...run.timeline.slice(timeline.children.length).map(momentView));
    fill(outcome, outcomeView(run));
    setEnabled(cancel, !hasEnded(run));
    onChange(run);
  }

  followRun(["runs", id], { signal, onChange: show, onRefusal: (error) => fill(alert, errorNotice(error)) });
  return element;
}

/** @param {Moment} moment */
function momentView(moment) {
  const by = "by" in moment && moment.by && [" by ", h("bdi", {}, moment.by)];
  return h(
    "li",
    { class: moment.event },
    h("span", {}, h("strong", {}, titleOf(moment)), by),
    exactTime(moment.at),
    particulars(moment),
  );
}

/** @param {Moment} moment */
function particulars(moment) {
  if (moment.event === "answered") {
    return ["value" in moment && valueView(moment.value), moment.reason !== undefined && longText(moment.reason)];
  }
  if (moment.event !== "waiting") return [];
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
    case "failed":
      return moment.by ? errorLabel(moment.error) : `Failed: ${errorLabel(moment.error).toLowerCase()}`;
    default:
      return capitalized(moment.event);
  }
}
