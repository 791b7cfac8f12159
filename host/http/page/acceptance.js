// What a yes carries for each kind of wait: an answer, an edited input and how long to stop asking, or files to leave out.

/** @import { LeftOut } from "./leave-out.js" */
/** @import { Changes, Run, Wait } from "./types.js" */
import { deletionsIn } from "./changes.js";
import { radioControl } from "./controls.js";
import { button, fill, focusWithin, h } from "./dom.js";
import { editsBetween, editsView } from "./input-edits.js";
import { rememberedFor, takesValue } from "./labels.js";
import { leftOutFiles } from "./leave-out.js";
import { schemaForm } from "./schema-form.js";
import { capitalized, counted } from "./text.js";
import { section } from "./widgets.js";

/** Offered as far as the operator's limit allows, in seconds. */
const DURATIONS = { "15m": 900, "1h": 3600, "8h": 28_800, "1d": 86_400 };

/**
 * @typedef {{input_schema: unknown, leave_out: boolean, remember_run: boolean, remember_up_to: string | null,
 *   remember_up_to_seconds: number | null}} WaitOptions
 */

/**
 * Each change that the person makes to it is an `input` event.
 * @typedef {object} Acceptance
 * @property {string} label
 * @property {"approve" | "resume"} verb
 * @property {() => object | undefined} body Undefined once it has shown what is wrong.
 * @property {() => string} [summary] What a yes would now do, where that is more or less than was asked.
 * @property {HTMLElement} [element]
 * @property {LeftOut} [leftOut]
 * @property {(options: WaitOptions) => void} [offer]
 * @property {(refusal: string) => boolean} [showFaults]
 */

/** @type {(run: Run, wait: Wait) => Acceptance} */
export function acceptanceOf(run, wait) {
  if (takesValue(wait.kind)) return valueAnswer(wait);
  return wait.kind === "changes" ? changesApproval(wait) : callApproval(run, wait);
}

/** @type {(wait: Wait) => Acceptance} */
function valueAnswer(wait) {
  const fields = schemaForm(wait.resume_schema, "Answer");
  return {
    label: "Send answer",
    verb: "resume",
    element: h("div", { class: "card stack", "data-focus-key": "a" }, h("h3", {}, "Your answer"), fields.element),
    showFaults: fields.showFaults,
    body() {
      const answer = fields.read();
      return answer === undefined ? undefined : { answer };
    },
  };
}

/** @type {(wait: Wait) => Acceptance} */
function changesApproval(wait) {
  const { files } = /** @type {Changes} */ (wait.payload);
  const leftOut = leftOutFiles(files);
  return {
    label: "Approve changes",
    verb: "approve",
    leftOut,
    offer: (options) => options.leave_out && leftOut.offer(),
    body: () => (leftOut.named().length > 0 ? { leave_out: leftOut.named() } : {}),
    summary() {
      const applied = leftOut.applied();
      const [omitted, deleted] = [files.length - applied.length, deletionsIn(applied)];
      return sentences(
        omitted > 0 && `Leaves out ${omitted.toLocaleString("en")} of ${counted(files.length, "change")}.`,
        deleted && `Deletes ${deleted}.`,
      );
    },
  };
}

/** @type {(run: Run, wait: Wait) => Acceptance} */
function callApproval(run, wait) {
  const element = h("div", { class: "amendments" });
  /** @type {ReturnType<typeof inputEditor> | undefined} */
  let editor;
  /** @type {ReturnType<typeof rememberChoice>} */
  let remember;
  return {
    label: "Approve",
    verb: "approve",
    element,
    offer(options) {
      // A draft is offered its options each time that it is opened.
      if (element.hasChildNodes()) return;
      editor = options.input_schema === null ? undefined : inputEditor(wait.input, options.input_schema);
      remember = rememberChoice(run, wait, options);
      fill(element, editor?.element, remember?.element);
    },
    body() {
      const edited = editor ? editor.read() : {};
      return edited && { ...edited, remember: remember?.read() || undefined };
    },
    summary() {
      const period = remember?.read();
      return sentences(
        editor?.isEdited() && "Runs with your edits.",
        period && `Stops asking ${rememberedFor(period)}.`,
      );
    },
    showFaults: (refusal) => editor?.showFaults(refusal) ?? false,
  };
}

/** @param {(string | false | undefined)[]} parts */
const sentences = (...parts) => parts.filter(Boolean).join(" ");

/**
 * @param {unknown} original
 * @param {unknown} schema
 */
function inputEditor(original, schema) {
  const [element, preview] = [h("div"), h("div", { class: "stack" })];
  const opener = button("Edit the input…", open);
  /** @type {ReturnType<typeof schemaForm> | undefined} */
  let fields;

  function open() {
    fields = schemaForm(schema, "Input", original);
    const heading = h(
      "div",
      { class: "actions" },
      h("h3", {}, "Edit the input"),
      button("Discard edits", discard, { class: "link" }),
    );
    fill(element, h("div", { class: "card stack" }, heading, fields.element, preview));
    showEdits();
    focusWithin(fields.element);
  }

  function discard() {
    fields = undefined;
    fill(element, opener);
    opener.focus();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function showEdits() {
    const value = fields?.peek();
    const edits = editsBetween(original, value);
    if (value !== undefined && edits.length > 0)
      return fill(preview, h("h3", {}, "What you changed"), editsView(edits));
    fill(preview, h("p", { class: "hint" }, value === undefined ? "A field is not complete." : "Nothing is changed."));
  }

  const isEdited = () => fields !== undefined && editsBetween(original, fields.peek()).length > 0;

  element.append(opener);
  element.addEventListener("input", showEdits);
  return {
    element,
    isEdited,
    read() {
      if (!isEdited()) return {};
      const input = fields?.read();
      return input === undefined ? undefined : { input };
    },
    /** @param {string} refusal */
    showFaults: (refusal) => fields?.showFaults(refusal),
  };
}

/** @type {(run: Run, wait: Wait, options: WaitOptions) => {element: HTMLElement, read: () => string} | undefined} */
function rememberChoice(run, wait, { remember_run, remember_up_to, remember_up_to_seconds }) {
  const shorter = Object.entries(DURATIONS).filter(([, seconds]) => seconds < (remember_up_to_seconds ?? 0));
  // A run calls its own tool only once.
  const mayRecur = remember_run && wait.tool !== run.tool;
  const periods = [mayRecur && "run", ...shorter.map(([name]) => name), remember_up_to].filter(
    (it) => typeof it === "string",
  );
  if (periods.length === 0) return undefined;
  const choices = periods.map((period) => ({ value: period, label: capitalized(rememberedFor(period)) }));
  const control = radioControl([{ value: "", label: "No" }, ...choices], "");
  control.element.ariaLabel = "Stop asking";
  const scope = ["For that long, ", h("code", {}, wait.tool), " runs for ", h("bdi", {}, run.tenant)];
  const warning = h("p", { class: "hint" }, scope, " without approval, whatever its input.");
  const read = () => /** @type {string} */ (control.read());
  warning.hidden = true;
  control.element.addEventListener("input", () => {
    warning.hidden = !read();
  });
  return { element: section("Stop asking about this tool", control.element, warning), read };
}
