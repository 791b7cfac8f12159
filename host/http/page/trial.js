// The form that calls one tool for one tenant, and what came of the last call.

/** @import { Outcome, Tool } from "./types.js" */
import { request } from "./api.js";
import { fill, form, h, isEnabled, setEnabled } from "./dom.js";
import { isSame } from "./json.js";
import { followRun, hasEnded, oneAtATime } from "./live.js";
import { outcomeView } from "./outcome.js";
import { schemaForm } from "./schema-form.js";
import { errorNotice } from "./widgets.js";

/** A quick tool has ended before the second half of a double tap, or a second Enter. */
const SHORTEST_CALL_MS = 700;

/**
 * Kept through a refresh or a look elsewhere, and never shown for another tenant.
 * @type {Map<string, ReturnType<typeof newTrial>>}
 */
const trials = new Map();

/** @type {(tool: Tool, tenant: string, signal: AbortSignal) => HTMLElement[]} */
export function trialView(tool, tenant, signal) {
  const key = JSON.stringify([tenant, tool.name]);
  const show = trials.get(key) ?? newTrial(tool, tenant);
  trials.set(key, show);
  return show(tool.inputSchema, signal);
}

/** @type {(tool: Tool, tenant: string) => (schema: unknown, signal: AbortSignal) => HTMLElement[]} */
function newTrial({ name, inputSchema }, tenant) {
  let fields = schemaForm(inputSchema, "Input");
  const contextFields = schemaForm({ type: "object", additionalProperties: {}, default: {} }, "Context");
  const contextPart = h("details", {}, h("summary", {}, "Request context"), contextFields.element);
  const call = h("button", { class: "primary" }, "Call");
  const result = h("div", { class: "stack", role: "status" });
  /** @type {Outcome | undefined} */
  let outcome;
  let nextFollow = () => AbortSignal.abort();

  /** @param {Outcome} latest */
  function showOutcome(latest) {
    outcome = latest;
    fill(result, outcomeView(latest));
  }

  /** A call that waited must not go on saying so once it is answered. */
  function follow() {
    const signal = nextFollow();
    if (!outcome || hasEnded(outcome)) return;
    const onRefusal = (/** @type {unknown} */ error) => fill(result, errorNotice(error));
    followRun(["runs", outcome.run], { signal, onChange: showOutcome, onRefusal });
  }

  async function send() {
    if (!isEnabled(call)) return;
    outcome = undefined;
    follow();
    fill(result);
    const [input, context] = [fields.read(), contextFields.read()];
    if (context === undefined) contextPart.open = true;
    if (input === undefined || context === undefined) return;
    setEnabled(call, false);
    const shortest = new Promise((resolve) => setTimeout(resolve, SHORTEST_CALL_MS));
    fill(result, h("p", { class: "hint" }, "Calling…"));
    try {
      showOutcome(await request("POST", ["tools", name, "call"], { query: { tenant }, body: { input, context } }));
      follow();
      result.scrollIntoView({ block: "nearest" });
    } catch (error) {
      fill(result, errorNotice(error));
      const isBesideFields = error instanceof Error && fields.showFaults(error.message);
      if (!isBesideFields) result.scrollIntoView({ block: "nearest" });
    }
    await shortest;
    setEnabled(call, true);
  }

  // However slow the system's double click is.
  call.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  const warning = h("span", { class: "hint" }, "This is a real call, for the tenant ", h("bdi", {}, tenant), ".");
  const shownFields = h("div", { "data-focus-key": "a" }, fields.element);
  const actions = h("div", { class: "actions" }, call, warning);
  const card = h("div", { class: "card" }, form(send, h("h3", {}, "Try it"), shownFields, contextPart, actions));

  return (schema, signal) => {
    if (!isSame(schema, inputSchema)) {
      inputSchema = schema;
      fields = schemaForm(schema, "Input");
      fill(shownFields, fields.element);
    }
    nextFollow = oneAtATime(signal);
    follow();
    return [card, result];
  };
}
