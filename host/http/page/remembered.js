// The approvals that go on counting without a person, and the way to end one.

/** @import { Me, Remembered, View } from "./types.js" */
import { request } from "./api.js";
import { button, fill, h, setEnabled } from "./dom.js";
import { refreshButton, tenantFilter } from "./list-controls.js";
import { listing } from "./listing.js";
import { panes, rowLines } from "./panes.js";
import { addressOf } from "./route.js";
import { exactTime, relativeTime } from "./time.js";
import { badge, errorNotice, facts, notice, placeholder } from "./widgets.js";

/** @type {(me: Me, signal: AbortSignal) => View} */
export function rememberedView(me, signal) {
  let tenant = "";
  /** @type {WeakSet<Remembered>} */
  const revoked = new WeakSet();
  const filter = me.tenant === null && tenantFilter(signal);
  const listed = listing(signal, read, show);
  const view = panes({
    tab: "remembered",
    signal,
    filters: [filter],
    toolbar: [[filter ? filter.element : h("h2", {}, "Remembered"), refreshButton(listed.refresh)]],
    onFilters(filters) {
      tenant = me.tenant ?? filters.tenant ?? "";
      listed.load();
    },
    overview: () => placeholder("No approval is open here", "Choose one to see what it covers, or to revoke it."),
    details(id) {
      const approvals = listed.reply();
      if (!approvals) return h("article", {}, listed.standIn());
      const approval = approvals.find((approval) => approval.id === id);
      return approval ? details(approval) : placeholder("This approval has ended", "It has expired or was revoked.");
    },
  });

  /** @type {(signal: AbortSignal) => Promise<Remembered[]>} */
  async function read(signal) {
    return (await request("GET", ["remembered"], { query: { tenant }, signal })).remembered;
  }

  function show() {
    const approvals = listed.reply();
    const hint = "An approver can have an approval count for the rest of a run, or for a time.";
    fill(
      view.rows,
      approvals?.map(row) ?? listed.standIn(),
      approvals?.length === 0 && placeholder("No approval is remembered", hint),
    );
    view.redraw();
  }

  /** @param {Remembered} approval */
  function mark(approval) {
    if (revoked.has(approval)) return badge("Revoked");
    return approval.expires_at ? badge("For a time", "warn") : badge("For one run", "info");
  }

  /** @param {Remembered} approval */
  function row(approval) {
    const { id, tool, tenant, by, expires_at } = approval;
    const note = [me.tenant === null && h("bdi", { class: "tenant" }, tenant), h("bdi", {}, by)];
    const aside = expires_at && !revoked.has(approval) && h("span", {}, "ends ", relativeTime(expires_at));
    const element = view.row(id, ...rowLines({ title: tool, mark: mark(approval), note, aside }));
    element.classList.toggle("closed", revoked.has(approval));
    return element;
  }

  /** @param {Remembered} approval */
  function details(approval) {
    const { id, tool, tenant, digest, by, run, given_at, expires_at } = approval;
    const [revoke, alert] = [button("Revoke", send, { class: "danger" }), h("div", { role: "alert" })];

    async function send() {
      setEnabled(revoke, false);
      fill(alert);
      try {
        await request("POST", ["remembered", id, "revoke"]);
        revoked.add(approval);
        show();
      } catch (error) {
        fill(alert, errorNotice(error));
        setEnabled(revoke, true);
      }
    }

    const scope = expires_at ? "Every call of this tool for this tenant" : "Every call of this tool in that run";
    return h(
      "article",
      {},
      h(
        "header",
        {},
        mark(approval),
        h("h2", {}, h("code", {}, tool)),
        facts([
          ["Tenant", tenant],
          ["Given by", h("bdi", {}, by)],
          ["Given", exactTime(given_at)],
          ["Ends", expires_at ? exactTime(expires_at) : "with its run"],
          ["Run", h("a", { href: addressOf("runs", run) }, "Timeline")],
          ["SHA-256", digest && h("code", {}, digest)],
        ]),
      ),
      revoked.has(approval)
        ? notice("plain", h("strong", {}, "Revoked."), " This approval covers no further call.")
        : [notice("warn", `${scope} is approved without asking, whatever its input.`), h("div", {}, revoke), alert],
    );
  }

  return view;
}
