// The tools that a tenant can call.

/** @import { Me, Plugins, Tool, View } from "./types.js" */
import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { refreshButton, searchFilter, tenantChoice } from "./list-controls.js";
import { listing } from "./listing.js";
import { panes, rowLines } from "./panes.js";
import { addressOf } from "./route.js";
import { clipped, counted } from "./text.js";
import { toolDetails } from "./tool.js";
import { notice, placeholder } from "./widgets.js";

const PREVIEW_LENGTH = 120;

/** @type {(me: Me, signal: AbortSignal) => View} */
export function toolsView(me, signal) {
  let [tenant, words] = ["", ""];
  const [search, choice] = [searchFilter("Find a tool", signal), me.tenant === null && tenantChoice(signal)];
  const listed = listing(signal, read, show, "A new plugin takes a while to compile.");
  const tenantNamed = (name = "") => me.tenant ?? (name.trim() || "default");
  const view = panes({
    tab: "tools",
    signal,
    filters: [search, choice],
    toolbar: [choice && ["Tenant", choice.element], [search.element, refreshButton(listed.refresh)]].filter(
      (line) => !!line,
    ),
    onFilters(filters) {
      words = filters.search?.toLowerCase() ?? "";
      if (tenantNamed(filters.tenant) === tenant) return showRows();
      tenant = tenantNamed(filters.tenant);
      listed.load();
    },
    overview: () => placeholder("No tool is open here", "Choose one to read about it and try it."),
    details(name, signal) {
      const reply = listed.reply();
      if (!reply) return h("article", {}, listed.standIn());
      const tool = reply.tools.find((tool) => tool.name === name);
      if (!tool) return placeholder("There is no such tool", "It may be for another tenant, or not load.");
      const plugin = reply.loaded?.plugins.find((plugin) => plugin.tools.some((tool) => tool.name === name));
      return toolDetails(tool, plugin, tenant, signal);
    },
  });

  // From the first letter of another tenant, the form for this one is out of reach.
  if (choice) choice.box.addEventListener("input", showSwitching);

  function showSwitching() {
    view.element.classList.toggle("switching", choice && tenantNamed(choice.box.value) !== tenant);
  }

  /** @type {(signal: AbortSignal) => Promise<{tools: Tool[], loaded?: Plugins}>} */
  async function read(signal) {
    const [{ tools }, loaded] = await Promise.all([
      request("GET", ["tools"], { query: { tenant }, signal }),
      me.role === "admin" ? request("GET", ["plugins"], { signal }) : undefined,
    ]);
    return { tools, loaded };
  }

  function show() {
    showSwitching();
    showRows();
    view.redraw();
  }

  function showRows() {
    const reply = listed.reply();
    if (!reply) return fill(view.rows, listed.standIn());
    const matching = reply.tools.filter((tool) => `${tool.name} ${tool.description}`.toLowerCase().includes(words));
    const problems = reply.loaded?.problems.length ?? 0;
    fill(
      view.rows,
      problems > 0 &&
        notice("bad", h("a", { href: addressOf("plugins") }, counted(problems, "problem")), " with plugins or policy"),
      matching.map(({ name, description = "" }) => {
        const note = clipped(description.split("\n", 1)[0] ?? "", PREVIEW_LENGTH);
        return view.row(name, ...rowLines({ title: name, note }));
      }),
      matching.length === 0 && placeholder("No tools", words ? "None matches." : "Put a plugin in plugins/."),
    );
  }

  return view;
}
