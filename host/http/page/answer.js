// The controls that answer one wait. Their bar is docked, and grows only upwards, so that its buttons never move.

/** @import { Acceptance } from "./acceptance.js" */
/** @import { Run, Wait } from "./types.js" */
import { acceptanceOf } from "./acceptance.js";
import { ApiError, request } from "./api.js";
import { fill, form, h, newId, setEnabled } from "./dom.js";
import { takeEarlyReason } from "./keys.js";
import { readOnce } from "./live.js";
import { errorNotice, notice } from "./widgets.js";
import { isYes, YES_KEYS, yesButton } from "./yes-button.js";

/**
 * What has been typed and chosen for each wait, kept while the person looks at others.
 * @type {Map<string, {acceptance: Acceptance, reason: string, isDeclining: boolean}>}
 */
const drafts = new Map();

/** @param {string} id */
export const forgetDraft = (id) => drafts.delete(id);

/**
 * @param {Run} run
 * @param {Wait} wait
 * @param {{signal: AbortSignal, onReply: (counted: boolean) => void}} parts `signal` ends when the wait closes.
 */
export function answerControls(run, wait, { signal, onReply }) {
  const draft = drafts.get(wait.id) ?? { acceptance: acceptanceOf(run, wait), reason: "", isDeclining: false };
  const { acceptance } = draft;
  let isSending = false;

  const alert = h("div", { role: "alert" });
  const summary = h("p", { class: "summary", role: "status" });
  const yes = yesButton(acceptance.label, { onYes: accept, onOtherKey: explainKeys, signal });
  if (acceptance.verb === "approve") yes.element.dataset.focusKey = "a";
  const reason = h("input", { id: newId(), autocomplete: "off", value: draft.reason });
  const decline = h("button", { class: "danger" }, "Decline");
  const declining = form(
    () => send("decline", { reason: reason.value || undefined }),
    h("div", { class: "field" }, h("label", { for: reason.id }, "Reason ", h("small", {}, "optional")), reason),
    decline,
  );
  // One button does both, so that the second tap of two finds nothing new under it.
  const toggle = h("button", { type: "button", class: "toggle" });
  toggle.addEventListener("click", (event) => event.detail <= 1 && setDeclining(!draft.isDeclining));
  const keys = h("kbd", { class: "yes-keys", "aria-hidden": "true" }, YES_KEYS);
  const buttons = h("div", { class: "buttons" }, toggle, keys, yes.element);
  const bar = h("div", { class: "answer" }, alert, summary, declining, buttons);
  const fields = form(explainKeys, acceptance.element);

  for (const part of [fields, yes.element]) part.addEventListener("keydown", onKey, { capture: true });

  /** @param {Event} event */
  function onKey(event) {
    if (!(event instanceof KeyboardEvent && isYes(event))) return;
    event.preventDefault();
    event.stopPropagation();
    yes.press();
  }

  function explainKeys() {
    if (draft.isDeclining) return;
    fill(alert, notice("plain", `So that typing cannot answer, use the button or press ${YES_KEYS}.`));
  }

  /** Keeps the draft, and takes away what was said of it as it was before. */
  function onEdit() {
    draft.reason = reason.value;
    drafts.set(wait.id, draft);
    fill(alert);
    fill(summary, acceptance.summary?.());
  }

  /** @param {boolean} isDeclining */
  function setDeclining(isDeclining) {
    draft.isDeclining = isDeclining;
    onEdit();
    show();
    (isDeclining ? reason : toggle).focus();
  }

  function show() {
    declining.hidden = !draft.isDeclining;
    summary.hidden = draft.isDeclining;
    toggle.textContent = draft.isDeclining ? "Keep waiting" : "Decline…";
    toggle.dataset.key = draft.isDeclining ? "" : "d";
    reason.dataset.focusKey = draft.isDeclining ? "d" : "";
    setEnabled(decline, !isSending);
    yes.setUsable(!isSending && !draft.isDeclining);
  }

  function accept() {
    fill(alert);
    const body = acceptance.body();
    if (body) send(acceptance.verb, body);
  }

  /** @type {(verb: string, body: object) => Promise<void>} */
  async function send(verb, body) {
    if (isSending) return;
    isSending = true;
    fill(alert);
    show();
    try {
      await request("POST", ["waits", wait.id, verb], { body });
      onReply(true);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 409) onReply(false);
      if (signal.aborted) return;
      const isBesideFields = verb !== "decline" && acceptance.showFaults?.(error.message);
      fill(alert, errorNotice(isBesideFields ? "This was not accepted. The form says why." : error));
      isSending = false;
      show();
    }
  }

  /** @param {HTMLElement} page The element that now holds the controls, and the list of files. */
  function start(page) {
    page.addEventListener("input", onEdit, { signal });
    fill(summary, acceptance.summary?.());
    show();
    // Plain approving and declining do not wait for these, and work without them.
    if (acceptance.offer) {
      readOnce(["waits", wait.id, "options"], {}, { signal, onChange: acceptance.offer, onRefusal: () => {} });
    }
    const early = takeEarlyReason();
    if (early === undefined) return;
    reason.value += early;
    setDeclining(true);
  }

  return { fields, bar, start, leftOut: acceptance.leftOut, hasSent: () => isSending };
}
