// Where a run stands, and what it returned.

/** @import { ContentBlock, Outcome } from "./types.js" */
import { h } from "./dom.js";
import { errorLabel, needOf } from "./labels.js";
import { addressOf } from "./route.js";
import { longText, notice, section, toolSays, valueView } from "./widgets.js";

/** The messages of these are, or hold, what the tool wrote. */
const QUOTED_ERRORS = ["tool_error", "crashed"];

/** @type {(outcome: Outcome) => (HTMLElement | false | undefined)[]} */
export function outcomeView({ status, waiting, error, output, model_output, content }) {
  if (waiting) {
    const link = h("a", { href: addressOf("inbox", waiting.id) }, "Open the wait");
    return [notice("warn", h("code", {}, waiting.tool), ` ${needOf(waiting.kind)}. `, link)];
  }
  if (error) {
    const [title, message] = [h("strong", {}, errorLabel(error.kind)), longText(error.message)];
    return QUOTED_ERRORS.includes(error.kind)
      ? [notice("bad", title), toolSays(message)]
      : [notice("bad", title, message)];
  }
  if (status === "answered") return [notice("info", "The answer is stored, and the run will go on.")];
  if (status === "running") return [notice("info", "The tool is running.")];
  return [
    section("The tool returned", valueView(output)),
    model_output !== undefined && section("What a model sees", valueView(model_output)),
    content && section("Further content", content.map(blockView)),
  ];
}

/** @param {ContentBlock} block */
function blockView(block) {
  if (block.data === undefined) return valueView(block.text ?? block);
  return valueView({
    type: block.type,
    mimeType: block.mimeType,
    bytes: Math.floor((block.data.replaceAll("=", "").length * 3) / 4),
  });
}
