// Staged file changes.

/** @import { ChangedFile, Changes } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { diffView } from "./diff.js";
import { fill, h } from "./dom.js";
import { searchBox } from "./list-controls.js";
import { capitalized, counted } from "./text.js";
import { badge, notice, section, showMore } from "./widgets.js";

const FILES_AT_ONCE = 50;
/** @type {Record<string, Tone>} */
const TONES = { created: "good", modified: "info", deleted: "bad", moved: "violet" };
/** @type {Record<string, string>} */
const NOT_SHOWN = { binary: "binary", large: "too large", "too many": "too many changes" };

/** @type {(changes: Changes) => HTMLElement[]} */
export function changesView(changes) {
  const { files, diff, not_held_back } = changes;
  const unseen = files.filter((file) => file.not_shown).length;
  const ways = not_held_back.map((way) => h("li", {}, way));
  return [
    ways.length > 0 &&
      notice(
        "warn",
        h("strong", {}, "Review did not hold back what this plugin does in these ways"),
        h("ul", {}, ways),
      ),
    section(`Files: ${summary(changes)}`, fileList(files)),
    unseen > 0 && notice("warn", `The diff leaves out the contents of ${counted(unseen, "file")}.`),
    diff !== "" && section("Diff", diffView(diff)),
  ].filter((part) => part !== false);
}

/** @param {Changes} changes */
const summary = ({ created, modified, deleted, moved }) =>
  Object.entries({ created, modified, deleted, moved })
    .filter(([, count]) => count > 0)
    .map(([change, count]) => `${count.toLocaleString("en")} ${change}`)
    .join(", ");

/** @param {ChangedFile[]} files */
function fileList(files) {
  const element = h("div", { class: "files" });
  /** @param {string} words */
  function show(words) {
    const matching = words ? files.filter((file) => searchText(file).includes(words)) : files;
    const list = h("ul", { class: "file-list" });
    const more = showMore(list, { total: matching.length, atOnce: FILES_AT_ONCE, noun: "file" }, (from, to) =>
      matching.slice(from, to).map(fileRow),
    );
    fill(element, matching.length > 0 ? list : h("p", { class: "hint" }, "No file matches."), more);
  }
  show("");
  return [files.length > FILES_AT_ONCE && searchBox("Filter by path or change", show), element];
}

/** @param {ChangedFile} file */
const searchText = ({ change, from = "", path, not_shown }) =>
  `${change} ${from} ${path} ${not_shown ? "not shown" : ""}`.toLowerCase();

/** @param {ChangedFile} file */
function fileRow({ path, change, kind, from, size, not_shown }) {
  return h(
    "li",
    {},
    badge(capitalized(change), TONES[change]),
    h("span", { class: "path" }, from && [h("code", {}, from), " → "], h("code", {}, path)),
    not_shown && badge(`Not shown: ${NOT_SHOWN[not_shown] ?? not_shown}`, "warn"),
    h("small", {}, kind === "file" ? byteSize(size) : kind),
  );
}

/** @param {number} bytes */
function byteSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}
