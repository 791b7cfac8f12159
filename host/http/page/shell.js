// The bar at the top, and the tab that the address names.

/** @import { Me, View } from "./types.js" */
import { button, fill, h } from "./dom.js";
import { filesView } from "./files.js";
import { inboxView } from "./inbox.js";
import { keysDialog, listenToKeys } from "./keys.js";
import { connectionEvents, followRuns, oneAtATime } from "./live.js";
import { pluginsView } from "./plugins.js";
import { rememberedView } from "./remembered.js";
import { addressOf, arrive } from "./route.js";
import { totalText } from "./run-list.js";
import { runsView } from "./runs.js";
import { capitalized } from "./text.js";
import { toolsView } from "./tools.js";

/** @type {(me: Me, signal: AbortSignal, signOut: () => void) => void} */
export function showShell(me, signal, signOut) {
  const [count, main, help] = [h("span", { class: "count" }), h("main"), keysDialog()];
  /** @type {{name: string, isOffered: boolean, makeView: (signal: AbortSignal) => View}[]} */
  const allTabs = [
    { name: "inbox", isOffered: true, makeView: (signal) => inboxView(me, signal, showCount) },
    { name: "runs", isOffered: true, makeView: (signal) => runsView(me, signal) },
    { name: "tools", isOffered: true, makeView: (signal) => toolsView(me, signal) },
    { name: "plugins", isOffered: me.role === "admin", makeView: pluginsView },
    { name: "remembered", isOffered: me.role !== "caller", makeView: (signal) => rememberedView(me, signal) },
    { name: "files", isOffered: me.files !== "none", makeView: (signal) => filesView(me, signal) },
  ];
  const tabs = allTabs.flatMap(({ name, isOffered, makeView }, index) => {
    const link = h("a", { "data-key": `${index + 1}` }, capitalized(name), name === "inbox" && count);
    return isOffered ? [{ name, makeView, link }] : [];
  });
  const links = tabs.map(({ link }) => link);

  /** @param {number} waits */
  function showCount(waits) {
    count.textContent = waits === 0 ? "" : totalText(waits);
    document.title = waits === 0 ? "witfold" : `(${count.textContent}) witfold`;
  }

  const nextTab = oneAtATime(signal);
  /** @type {{tab: string, view: View} | undefined} */
  let shown;
  function showRoute() {
    const route = arrive(me.name);
    const tab = tabs.find(({ name }) => name === route.tab);
    if (!tab) return location.replace(addressOf("inbox"));
    if (shown?.tab !== tab.name) {
      shown = { tab: tab.name, view: tab.makeView(nextTab()) };
      fill(main, shown.view.element);
    }
    for (const { name, link } of tabs) {
      link.href = addressOf(name);
      link.ariaCurrent = name === tab.name ? "page" : null;
    }
    shown.view.show(route);
  }

  fill(
    document.body,
    h(
      "header",
      { class: "bar" },
      h("h1", {}, h("img", { src: "/page/icon.svg", alt: "", width: "24", height: "24" }), "witfold"),
      h("nav", { "aria-label": "Tabs" }, links),
      connectionLight(signal),
      h(
        "span",
        { class: "who" },
        h("bdi", {}, me.name),
        h("small", {}, `${me.role} · `, h("bdi", {}, me.tenant ?? "all tenants")),
      ),
      button("Keys", () => help.showModal(), { class: "quiet keys", "data-key": "?" }),
      button("Sign out", signOut, { class: "quiet" }),
    ),
    main,
    help,
  );
  document.title = "witfold";
  window.addEventListener("hashchange", showRoute, { signal });
  listenToKeys(signal);
  followRuns(
    { state: "waiting", limit: 1 },
    { signal, glances: true, onChange: ({ total }) => showCount(total), onRefusal: () => showCount(0) },
  );
  showRoute();
}

/** @param {AbortSignal} signal */
function connectionLight(signal) {
  const light = h("span", { class: "connection", role: "status" });
  for (const [state, label] of Object.entries({ online: "Live", offline: "Reconnecting…" })) {
    const show = () => {
      if (light.dataset.state === state) return;
      light.dataset.state = state;
      light.textContent = label;
    };
    connectionEvents.addEventListener(state, show, { signal });
  }
  return light;
}
