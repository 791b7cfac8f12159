// One tool, with a form to try it.

/** @import { Plugin, Tool } from "./types.js" */
import { request } from "./api.js";
import { capabilitiesView } from "./capabilities.js";
import { fill, form, h, isEnabled, setEnabled } from "./dom.js";
import { outcomeView } from "./outcome.js";
import { addressOf } from "./route.js";
import { schemaForm } from "./schema-form.js";
import { badge, errorNotice, facts, longText, toolSays } from "./widgets.js";

/**
 * What has been typed for each tool, kept through a refresh or a change of tenant.
 * @type {Map<string, ReturnType<typeof schemaForm>>}
 */
const drafts = new Map();

const HINTS = {
  readOnlyHint: "Read-only",
  destructiveHint: "Destructive",
  idempotentHint: "Idempotent",
  openWorldHint: "Reaches outside",
};

/** @type {(tool: Tool, plugin: Plugin | undefined, tenant: string) => HTMLElement} */
export function toolDetails(tool, plugin, tenant) {
  const hints = Object.entries(HINTS).flatMap(([hint, label]) => (tool.annotations?.[hint] ? [badge(label)] : []));
  return h(
    "article",
    {},
    h(
      "header",
      {},
      h("h2", {}, h("code", {}, tool.name)),
      plugin && facts([["Plugin", h("a", { href: addressOf("plugins", plugin.name) }, plugin.name)]]),
    ),
    toolSays(
      tool.title && h("strong", {}, tool.title),
      longText(tool.description ?? ""),
      hints.length > 0 && h("div", { class: "actions" }, hints),
    ),
    plugin && capabilitiesView(plugin),
    trial(tool, tenant),
  );
}

/** @type {(tool: Tool, tenant: string) => HTMLElement[]} */
function trial(tool, tenant) {
  const key = JSON.stringify([tool.name, tool.inputSchema]);
  const fields = drafts.get(key) ?? schemaForm(tool.inputSchema, "Input");
  drafts.set(key, fields);
  const contextFields = schemaForm({ type: "object", additionalProperties: {}, default: {} }, "Context");
  const contextPart = h("details", {}, h("summary", {}, "Request context"), contextFields.element);
  const call = h("button", { class: "primary" }, "Call");
  const outcome = h("div", { class: "stack", role: "status" });

  async function send() {
    if (!isEnabled(call)) return;
    const [input, context] = [fields.read(), contextFields.read()];
    if (context === undefined) contextPart.open = true;
    if (input === undefined || context === undefined) return;
    setEnabled(call, false);
    fill(outcome, h("p", { class: "hint" }, "Calling…"));
    try {
      const body = { input, context };
      fill(outcome, outcomeView(await request("POST", ["tools", tool.name, "call"], { query: { tenant }, body })));
    } catch (error) {
      fill(outcome, errorNotice(error));
      if (error instanceof Error) fields.showFaults(error.message);
    }
    setEnabled(call, true);
    outcome.scrollIntoView({ block: "nearest" });
  }

  const warning = h("span", { class: "hint" }, "This is a real call, for the tenant ", h("bdi", {}, tenant), ".");
  const trying = form(
    send,
    h("h3", {}, "Try it"),
    h("div", { "data-focus-key": "a" }, fields.element),
    contextPart,
    h("div", { class: "actions" }, call, warning),
  );
  return [h("div", { class: "card" }, trying), outcome];
}
