// The bar at the top, and the tab that the address names.

/** @import { Me, RunPage, View } from "./types.js" */
import { request } from "./api.js";
import { button, fill, h } from "./dom.js";
import { inboxView } from "./inbox.js";
import { keysDialog, listenToKeys } from "./keys.js";
import { connectionEvents, followRuns, oneAtATime } from "./live.js";
import { pluginsView } from "./plugins.js";
import { addressOf, currentRoute } from "./route.js";
import { runsView } from "./runs.js";
import { endSession } from "./session.js";
import { capitalized } from "./text.js";
import { toolsView } from "./tools.js";

/** @type {(me: Me, signal: AbortSignal) => void} */
export function showShell(me, signal) {
  const [count, main, help] = [h("span", { class: "count" }), h("main"), keysDialog()];
  /** @type {Map<string, (signal: AbortSignal) => View>} */
  const tabs = new Map([
    ["inbox", (signal) => inboxView(me, signal, showCount)],
    ["runs", (signal) => runsView(me, signal)],
    ["tools", (signal) => toolsView(me, signal)],
  ]);
  if (me.role === "admin") tabs.set("plugins", pluginsView);
  const links = [...tabs.keys()].map((tab, index) =>
    h("a", { href: addressOf(tab), "data-key": `${index + 1}` }, capitalized(tab), tab === "inbox" && count),
  );

  /** @param {RunPage} page */
  function showCount({ runs, next_before }) {
    count.textContent = runs.length === 0 ? "" : `${runs.length}${next_before ? "+" : ""}`;
    document.title = count.textContent ? `(${count.textContent}) witfold` : "witfold";
  }

  const nextTab = oneAtATime(signal);
  /** @type {{tab: string, view: View} | undefined} */
  let shown;
  function showRoute() {
    const route = currentRoute();
    const { tab, id } = tabs.has(route.tab) ? route : { tab: "inbox", id: "" };
    const makeView = tabs.get(tab);
    if (makeView && shown?.tab !== tab) {
      shown = { tab, view: makeView(nextTab()) };
      fill(main, shown.view.element);
      for (const link of links) link.ariaCurrent = link.hash === addressOf(tab) ? "page" : null;
    }
    shown?.view.open(id);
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
  followRuns({ state: "waiting" }, { signal, glances: true, onChange: showCount, onRefusal: () => fill(count) });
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

async function signOut() {
  try {
    await request("POST", ["sign-out"]);
  } catch {
    return endSession("This browser has forgotten the session, but the server could not be told to end it.");
  }
  endSession();
  // A new document keeps no draft for the next person.
  location.replace("/");
}
