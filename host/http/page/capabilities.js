// What a plugin requested, beside what it was granted.

/** @import { Capabilities, Mount, Plugin } from "./types.js" */
import { button, h } from "./dom.js";
import { badge, notice, section } from "./widgets.js";

/** @param {Mount} mount */
const mountText = ({ at, access, path, shared }) =>
  `${access} ${at}${path === undefined ? "" : ` (${path}${shared ? ", shared" : ""})`}`;

/** @type {Record<string, (set: Capabilities) => string[]>} */
const KINDS = {
  Workspace: ({ workspace }) => (workspace ? [workspace] : []),
  Folders: ({ mounts }) => mounts.map(mountText),
  Network: ({ http }) => http.map((rule) => (rule === "*" ? "origins of the operator's choice" : rule)),
  Calls: ({ calls }) => calls,
  "Context keys": ({ context }) => context,
  "Agent's messages": ({ messages }) => (messages ? ["read"] : []),
  Settings: ({ env }) => (Array.isArray(env) ? env : Object.keys(env)),
};

/** @param {Plugin} plugin */
export function capabilitiesView({ requests, grant, missing }) {
  /** @type {(items: string[], otherwise: HTMLElement) => HTMLElement} */
  const cell = (items, otherwise) =>
    h("td", {}, items.length > 0 ? items.map((item) => h("div", {}, h("code", {}, item))) : otherwise);
  const rows = Object.entries(KINDS).flatMap(([kind, itemsOf]) => {
    const [requested, granted] = [requests ? itemsOf(requests) : [], itemsOf(grant)];
    if (requested.length + granted.length === 0) return [];
    const cells = [requests && cell(requested, badge("Not requested")), cell(granted, badge("Not granted", "warn"))];
    return [h("tr", {}, h("th", { scope: "row" }, kind), cells)];
  });
  const head = h("tr", {}, h("td"), requests && h("th", {}, "Requested"), h("th", {}, "Granted"));
  const rule = requests
    ? "It gets what is both requested and granted, and its private /data."
    : "It has no manifest, so it gets what is granted, and its private /data.";
  return section(
    "What the plugin may use",
    missing.length > 0 && missingView(missing),
    rows.length > 0 && h("table", { class: "capabilities" }, h("thead", {}, head), h("tbody", {}, rows)),
    h("p", { class: "hint" }, rows.length > 0 ? rule : "Only its private /data."),
  );
}

/** @param {Plugin["missing"]} missing */
const missingView = (missing) =>
  notice(
    "warn",
    h("strong", {}, "It lacks what it requests."),
    " If you trust it with this, run in the project folder:",
    missing.map(({ need, command }) => h("div", { class: "remedy" }, `To ${need}`, commandView(command))),
    missing.some(({ command }) => /\b(ORIGIN|VALUE|FOLDER)\b/.test(command)) &&
      h("p", { class: "hint remedy" }, "Put your own words in place of ORIGIN, VALUE or FOLDER."),
  );

/** @param {string} command */
function commandView(command) {
  const copy = button("Copy", () => navigator.clipboard.writeText(command).then(() => (copy.textContent = "Copied")), {
    class: "link",
  });
  // Browsers have a clipboard only over HTTPS and on loopback.
  return h("div", { class: "command" }, h("code", {}, command), isSecureContext && copy);
}
