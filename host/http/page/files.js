// A tenant's workspace: one folder of it, or what a search finds below that.

/** @import { Entry, FilePage } from "./file-api.js" */
/** @import { Hits } from "./file-search.js" */
/** @import { Place } from "./file.js" */
/** @import { Me, View } from "./types.js" */
import { ApiError, request } from "./api.js";
import { button, fill, h, setEnabled } from "./dom.js";
import { askToDelete, fileDetails } from "./file.js";
import { folderOf, nameOf, pathIn, segmentsOf, sizeText } from "./file-api.js";
import { askForFolderName } from "./file-dialogs.js";
import { searchText } from "./file-search.js";
import { startUploads, transferEvents, transfersOf } from "./file-transfers.js";
import { refreshButton, tenantChoice } from "./list-controls.js";
import { listing } from "./listing.js";
import { panes, rowLines } from "./panes.js";
import { addressOf, changeFilters, currentRoute } from "./route.js";
import { relativeTime } from "./time.js";
import { errorNotice, placeholder } from "./widgets.js";

const PAGE_SIZE = 200;

/** @type {(me: Me, signal: AbortSignal) => View} */
export function filesView(me, signal) {
  let [tenant, folder, words] = ["", "/", ""];
  const mayWrite = me.files === "write";
  const [search, choice] = [searchOnEnter(signal), me.tenant === null && tenantChoice(signal)];
  const [trail, alert] = [h("div", { class: "trail" }), h("div", { role: "alert" })];
  const [transfers, picker] = [h("div"), h("input", { type: "file", multiple: true, hidden: true })];
  const deleteFolder = button("Delete folder", () =>
    askToDelete(folder, { isFolder: true, etag: "*" }, place(), alert),
  );
  const writing = [button("Upload", () => picker.click()), button("New folder", newFolder), deleteFolder, picker];
  const listed = listing(signal, (signal) => read("", signal), show);
  const found = listing(
    signal,
    async (signal) => (words ? searchText(tenant, folder, words, signal) : undefined),
    showRows,
  );
  const tenantNamed = (name = "") => me.tenant ?? (name.trim() || "default");
  const view = panes({
    tab: "files",
    signal,
    filters: [search, choice],
    toolbar: [
      choice && ["Tenant", choice.element],
      [search.element, refreshButton(refresh)],
      mayWrite && writing,
      [trail],
    ].filter((line) => !!line),
    onFilters(filters) {
      [tenant, folder, words] = [tenantNamed(filters.tenant), filters.folder || "/", filters.search ?? ""];
      fill(alert);
      fill(transfers, transfersOf(tenant));
      fill(trail, trailTo(folder));
      found.load();
      listed.load();
    },
    overview: () => placeholder("No file is open here", `Choose one${mayWrite ? ", or drop files on the list" : ""}.`),
    details: (path, signal) => fileDetails(path, place(), signal),
  });
  view.element.classList.add("files");
  const element = h("div", { class: "files-tab" }, view.element, transfers);

  // From the first letter of another tenant, this one's files are out of reach.
  const isSwitching = () => choice && tenantNamed(choice.box.value) !== tenant;
  const showSwitching = () => view.element.classList.toggle("switching", isSwitching());
  if (choice) choice.box.addEventListener("input", showSwitching);

  /** @param {FileList | null | undefined} files */
  function send(files) {
    if (mayWrite && files?.length && !isSwitching()) startUploads(tenant, folder, [...files]);
  }
  picker.addEventListener("change", () => {
    send(picker.files);
    picker.value = "";
  });
  // Otherwise the browser leaves the page to show the dropped file.
  element.addEventListener("dragover", (event) => event.preventDefault());
  element.addEventListener("drop", (event) => {
    event.preventDefault();
    const hasFolder = [...(event.dataTransfer?.items ?? [])].some((item) => item.webkitGetAsEntry()?.isDirectory);
    if (hasFolder) fill(alert, errorNotice("A folder cannot be uploaded. Open it, and drop its files."));
    else send(event.dataTransfer?.files);
  });
  transferEvents.addEventListener(
    "stored",
    (event) => /** @type {CustomEvent} */ (event).detail === tenant && refresh(),
    { signal },
  );

  /** @param {string} path */
  function addressOfFolder(path) {
    return addressOf("files", "", { tenant: currentRoute().filters.tenant, folder: path === "/" ? "" : path });
  }

  /** @returns {Place} */
  function place() {
    const shownTenant = tenant;
    /** @param {string} path */
    function onDeleted(path) {
      if (signal.aborted || tenant !== shownTenant) return;
      if (path === folder) return location.replace(addressOfFolder(folderOf(path)));
      if (path === currentRoute().id) location.replace(addressOf("files"));
      refresh();
    }
    return { tenant, mayWrite, addressOfFolder, onDeleted };
  }

  async function newFolder() {
    const name = await askForFolderName();
    if (name && !signal.aborted) location.assign(addressOfFolder(pathIn(folder, name)));
  }

  function refresh() {
    fill(alert);
    listed.refresh();
    found.refresh();
  }

  /** @type {(after: string, signal: AbortSignal) => Promise<FilePage & {isAbsent?: boolean}>} */
  async function read(after, signal) {
    const query = { tenant, search: words, after, limit: PAGE_SIZE };
    try {
      return await request("GET", segmentsOf(folder === "/" ? folder : `${folder}/`), { query, signal });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      return { path: folder, entries: [], next_after: null, isAbsent: true };
    }
  }

  function show() {
    showSwitching();
    deleteFolder.hidden = folder === "/" || words !== "" || !listed.reply() || listed.reply()?.isAbsent === true;
    showRows();
    view.redraw();
  }

  function showRows() {
    const page = listed.reply();
    if (!page) return fill(view.rows, listed.standIn());
    const empty = page.isAbsent
      ? placeholder("This folder does not exist yet", mayWrite ? "It is made with its first file." : "")
      : placeholder("This folder is empty", mayWrite ? "Upload files, or drop them here." : "");
    const foldersFirst = page.entries.toSorted((a, b) => Number(b.kind === "folder") - Number(a.kind === "folder"));
    fill(
      view.rows,
      alert,
      words && h("h3", {}, "By name"),
      (words || page.next_after !== null ? page.entries : foldersFirst).map(entryRow),
      page.entries.length === 0 && (words ? h("p", { class: "hint" }, "No name matches.") : empty),
      page.next_after !== null && moreButton(page),
      words ? [h("h3", {}, "By text"), ...hitRows(found.reply())] : [],
    );
  }

  /** @param {FilePage} page */
  function moreButton(page) {
    const more = button("Show more", showMore, { class: "more" });
    async function showMore() {
      setEnabled(more, false);
      try {
        const next = await read(page.next_after ?? "", signal);
        if (page !== listed.reply()) return;
        page.entries.push(...next.entries);
        page.next_after = next.next_after;
        more.before(...next.entries.map(entryRow));
        more.hidden = next.next_after === null;
      } catch (error) {
        if (more.isConnected) more.before(errorNotice(error));
      }
      setEnabled(more, true);
    }
    return more;
  }

  /** @param {Entry} entry */
  function entryRow({ name, path, kind, size, modified }) {
    const isFolder = kind === "folder";
    const note = words ? h("bdi", {}, folderOf(path)) : size === null ? kind : sizeText(size);
    const lines = rowLines({ title: isFolder ? `${name}/` : name, note, aside: modified && relativeTime(modified) });
    const row = view.row(path, ...lines);
    if (isFolder) row.href = addressOfFolder(path);
    row.classList.toggle("folder", isFolder);
    return row;
  }

  /** @param {Hits | undefined} reply */
  function hitRows(reply) {
    if (!reply) return [found.standIn()];
    const rows = reply.hits.map(({ path, place, text }) =>
      view.row(
        path,
        ...rowLines({ title: nameOf(path), lines: [text], note: h("bdi", {}, folderOf(path)), aside: place }),
      ),
    );
    return [...rows, reply.remark && h("p", { class: "hint" }, reply.remark)];
  }

  /** @type {(path: string) => (HTMLElement | string)[]} */
  function trailTo(path) {
    const link = h("a", { href: addressOfFolder(path) }, h("bdi", {}, path === "/" ? "Workspace" : nameOf(path)));
    return path === "/" ? [link] : [...trailTo(folderOf(path)), " / ", link];
  }

  return { element, show: view.show };
}

/**
 * Not sent as it is typed: a search of text is a tool's call.
 * @type {(signal: AbortSignal) => import("./list-controls.js").Filter}
 */
function searchOnEnter(signal) {
  const label = "Search names and text";
  const box = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "data-focus-key": "/",
    autocomplete: "off",
  });
  const send = () => signal.aborted || changeFilters({ search: box.value.trim() });
  box.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && send());
  box.addEventListener("input", () => box.value === "" && send());
  return {
    element: box,
    show({ search = "" }) {
      box.value = search;
    },
  };
}
