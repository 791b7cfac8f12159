// The files in plugins/ and the upstream servers, and what is wrong with them. For admins.

/** @import { Plugin, Plugins, Server, View } from "./types.js" */
import { request } from "./api.js";
import { capabilitiesView } from "./capabilities.js";
import { fill, h } from "./dom.js";
import { refreshButton } from "./list-controls.js";
import { listing } from "./listing.js";
import { panes, rowLines } from "./panes.js";
import { addressOf } from "./route.js";
import { counted } from "./text.js";
import { badge, errorNotice, facts, placeholder, section } from "./widgets.js";

/** @type {(signal: AbortSignal) => View} */
export function pluginsView(signal) {
  /** @type {(signal: AbortSignal) => Promise<Plugins>} */
  const read = (signal) => request("GET", ["plugins"], { signal });
  const listed = listing(signal, read, show, "A new plugin takes a while to compile.");
  const view = panes({
    tab: "plugins",
    signal,
    toolbar: [[h("h2", {}, "Plugins"), refreshButton(listed.refresh)]],
    onFilters: listed.load,
    overview: () => placeholder("No plugin is open here", "Choose one to see what it requested and was granted."),
    details(name) {
      const loaded = listed.reply();
      if (!loaded) return h("article", {}, listed.standIn());
      const server = loaded.servers.find((server) => server.name === name);
      if (server) return serverDetails(server);
      const plugin = loaded.plugins.find((plugin) => plugin.name === name);
      return plugin ? pluginDetails(plugin) : placeholder("There is no such plugin", "Its file may have been removed.");
    },
  });

  /** @param {Plugins} loaded */
  function rowsOf({ plugins, servers, problems }) {
    const names = new Set(plugins.map((plugin) => plugin.name));
    const unplaced = problems.filter(({ plugin }) => plugin === null || !names.has(plugin));
    return [
      ...unplaced.map(({ plugin, message }) => errorNotice(plugin === null ? message : `${plugin}: ${message}`)),
      ...plugins.map((plugin) => {
        const needs = plugin.missing.map(({ need }) => need).join(", ");
        const note = firstLine(plugin.problems) ?? (needs ? `Lacks: ${needs}` : counted(plugin.tools.length, "tool"));
        return view.row(plugin.name, ...rowLines({ title: plugin.name, mark: healthBadge(plugin), note }));
      }),
      ...servers.map((server) => {
        const note = `Upstream server, ${counted(server.tools.length, "tool")}`;
        return view.row(server.name, ...rowLines({ title: server.name, mark: serverBadge(server), note }));
      }),
      plugins.length + servers.length === 0 && placeholder("No plugins", "Put a .wasm file in plugins/."),
    ];
  }

  function show() {
    const loaded = listed.reply();
    fill(view.rows, loaded ? rowsOf(loaded) : listed.standIn());
    view.redraw();
  }

  return view;
}

/** @param {string[]} problems */
const firstLine = (problems) => problems[0]?.split("\n", 1)[0];

/** @param {Plugin} plugin */
function healthBadge({ sha256, problems, missing }) {
  if (!sha256) return problems.length > 0 ? badge("Does not load", "bad") : badge("Loading", "info");
  if (problems.length > 0) return badge(counted(problems.length, "problem"), "warn");
  return missing.length > 0 ? badge("Needs a grant", "warn") : badge("Loaded", "good");
}

/** @param {Plugin} plugin */
function pluginDetails(plugin) {
  const { name, sha256, problems } = plugin;
  return h(
    "article",
    {},
    h(
      "header",
      {},
      healthBadge(plugin),
      h("h2", {}, h("code", {}, `plugins/${name}.wasm`)),
      facts([["SHA-256", sha256 && h("code", {}, sha256)]]),
    ),
    problems.map(errorNotice),
    sha256 && capabilitiesView(plugin),
    toolSections(plugin, "Exports that cannot be tools"),
  );
}

/** @param {Server} server */
function serverBadge({ tools, skipped, problems }) {
  if (problems.length > 0) return tools.length > 0 ? badge("Has a problem", "warn") : badge("Not available", "bad");
  return skipped.length > 0 ? badge(`${counted(skipped.length, "tool")} left out`, "warn") : badge("Connected", "good");
}

/** @param {Server} server */
function serverDetails(server) {
  return h(
    "article",
    {},
    h("header", {}, serverBadge(server), h("h2", {}, h("code", {}, `[servers.${server.name}]`))),
    server.problems.map(errorNotice),
    toolSections(server, "Tools that are left out"),
  );
}

/** @type {(source: Plugin | Server, skippedTitle: string) => (HTMLElement | false)[]} */
function toolSections(source, skippedTitle) {
  const tools = source.tools.map(({ name }) => h("li", {}, h("a", { href: addressOf("tools", name) }, name)));
  const skipped = source.skipped.map(({ name, reason }) => h("li", {}, h("code", {}, name), `: ${reason}`));
  return [
    tools.length > 0 && section("Tools", h("ul", {}, tools)),
    skipped.length > 0 && section(skippedTitle, h("ul", {}, skipped)),
  ];
}
