// One file, with what can be done to it.

/** @import { Description } from "./file-api.js" */
import { button, fill, h } from "./dom.js";
import { describe, folderOf, nameOf, remove, sizeText } from "./file-api.js";
import { confirm } from "./file-dialogs.js";
import { startDownload } from "./file-transfers.js";
import { exactTime } from "./time.js";
import { errorNotice, facts, placeholder } from "./widgets.js";

/**
 * @typedef {object} Place
 * @property {string} tenant
 * @property {boolean} mayWrite
 * @property {(folder: string) => string} addressOfFolder
 * @property {(path: string) => void} onDeleted
 */

/** @type {(path: string, place: Place, signal: AbortSignal) => HTMLElement} */
export function fileDetails(path, place, signal) {
  const { tenant, mayWrite, addressOfFolder } = place;
  const [article, alert] = [h("article", {}, placeholder("Loading…", "")), h("div", { role: "alert" })];

  /** @param {Description | undefined} found */
  function show(found) {
    if (!found) return fill(article, placeholder("There is no such file", "It may have been moved or deleted."));
    if (found.isFolder) return fill(article, h("a", { href: addressOfFolder(path) }, "Open the folder ", nameOf(path)));
    fill(
      article,
      h(
        "header",
        {},
        h("h2", {}, h("bdi", {}, nameOf(path))),
        facts([
          ["Folder", h("a", { href: addressOfFolder(folderOf(path)) }, h("code", {}, folderOf(path)))],
          ["Tenant", h("bdi", {}, tenant)],
          ["Size", sizeText(found.size)],
          ["Changed", found.modified && exactTime(new Date(found.modified).toISOString())],
        ]),
      ),
      h(
        "div",
        { class: "actions" },
        button("Download", () => startDownload(tenant, path), { class: "primary" }),
        mayWrite && button("Delete", () => askToDelete(path, found, place, alert)),
      ),
      alert,
    );
  }

  describe(tenant, path, signal).then(show, (error) => fill(article, errorNotice(error)));
  return article;
}

/**
 * Of a file, only the version that was seen is deleted.
 * @type {(path: string, seen: Pick<Description, "isFolder" | "etag">, place: Place, alert: Element) => Promise<void>}
 */
export async function askToDelete(path, seen, { tenant, onDeleted }, alert) {
  const fate = seen.isFolder ? " is deleted for good, with all that it holds." : " is deleted for good.";
  const words = [h("code", {}, path), " of the tenant ", h("bdi", {}, tenant), fate];
  if (!(await confirm(`Delete this ${seen.isFolder ? "folder" : "file"}?`, words, "Keep", ["Delete"]))) return;
  try {
    await remove(tenant, path, seen);
    onDeleted(path);
  } catch (error) {
    fill(alert, errorNotice(error));
  }
}
