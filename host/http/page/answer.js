// The controls that answer one wait.

/** @import { Wait } from "./types.js" */
import { request } from "./api.js";
import { button, fill, form, h, isEnabled, newId, setEnabled } from "./dom.js";
import { takesValue } from "./labels.js";
import { schemaForm } from "./schema-form.js";
import { badge, errorNotice } from "./widgets.js";

/** The second half of a double click or tap must not answer the wait that the first half opened. */
const ARMING_MS = 500;

/**
 * What has been typed for each wait, kept while the person looks at others.
 * @type {Map<string, ReturnType<typeof schemaForm>>}
 */
const drafts = new Map();

/** @param {string} id */
export const forgetDraft = (id) => drafts.delete(id);

/** @type {(wait: Wait, onAnswered: () => void) => {element: HTMLElement, close: (how: string) => void}} */
export function answerControls(wait, onAnswered) {
  const fields = takesValue(wait.kind) && (drafts.get(wait.id) ?? schemaForm(wait.resume_schema, "Answer"));
  if (fields) fields.element.oninput = () => drafts.set(wait.id, fields);
  const acceptLabel = {
    approval: "Approve",
    changes: "Approve changes",
    input: "Send answer",
    question: "Send answer",
  };
  const accept = h("button", { class: "primary", "data-focus-key": !fields && "a" }, acceptLabel[wait.kind]);
  const beginDecline = button("Decline…", () => showDecline(true), { "data-key": "d" });
  const reason = h("input", { id: newId(), autocomplete: "off" });
  const decline = h("button", { class: "danger" }, "Decline");
  const alert = h("div", { role: "alert" });
  let isClosed = false;

  const accepting = form(
    sendAcceptance,
    fields && h("h3", {}, "Your answer"),
    fields && h("div", { "data-focus-key": "a" }, fields.element),
    h("div", { class: "actions" }, accept, beginDecline),
  );
  const declining = form(
    () => send("decline", { reason: reason.value || undefined }),
    h("div", { class: "field" }, h("label", { for: reason.id }, "Reason ", h("small", {}, "optional")), reason),
    h(
      "div",
      { class: "actions" },
      decline,
      button("Keep waiting", () => showDecline(false), { class: "quiet" }),
    ),
  );
  declining.hidden = true;
  const element = h("div", { class: fields ? "answer card" : "answer pinned" }, accepting, declining, alert);

  /** @param {boolean} isShown */
  function showDecline(isShown) {
    declining.hidden = !isShown;
    (isShown ? reason : beginDecline).focus();
  }

  /** @param {boolean} isReady */
  function setReady(isReady) {
    for (const control of [accept, beginDecline, decline]) setEnabled(control, isReady && !isClosed);
  }

  function sendAcceptance() {
    if (!fields) return send("approve");
    const answer = isEnabled(accept) ? fields.read() : undefined;
    if (answer !== undefined) send("resume", { answer });
  }

  /** @type {(verb: string, body?: object) => Promise<void>} */
  async function send(verb, body) {
    if (!isEnabled(accept)) return;
    setReady(false);
    fill(alert);
    try {
      await request("POST", ["waits", wait.id, verb], { body });
      onAnswered();
    } catch (error) {
      fill(alert, errorNotice(error));
      if (fields && error instanceof Error) fields.showFaults(error.message);
      setReady(true);
    }
  }

  /** @param {string} how */
  function close(how) {
    if (!isClosed) beginDecline.after(badge(how));
    isClosed = true;
    setReady(false);
  }

  setReady(false);
  setTimeout(setReady, ARMING_MS, true);
  return { element, close };
}
