// One tool, with a form to try it.

/** @import { Plugin, Tool } from "./types.js" */
import { capabilitiesView } from "./capabilities.js";
import { h } from "./dom.js";
import { addressOf } from "./route.js";
import { trialView } from "./trial.js";
import { badge, facts, longText, toolSays } from "./widgets.js";

const HINTS = {
  readOnlyHint: "Read-only",
  destructiveHint: "Destructive",
  idempotentHint: "Idempotent",
  openWorldHint: "Reaches outside",
};

/** @type {(tool: Tool, plugin: Plugin | undefined, tenant: string, signal: AbortSignal) => HTMLElement} */
export function toolDetails(tool, plugin, tenant, signal) {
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
    trialView(tool, tenant, signal),
  );
}
