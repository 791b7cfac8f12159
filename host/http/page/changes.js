// Staged file changes: a list of the files, and then the diff of each.

/** @import { FileDiff } from "./diff.js" */
/** @import { LeftOut } from "./leave-out.js" */
/** @import { ChangedFile, Changes } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { asInHeader, readDiff, usualEnding } from "./diff.js";
import { linesView } from "./diff-lines.js";
import { button, fill, h } from "./dom.js";
import { leftOutFiles } from "./leave-out.js";
import { capitalized, counted } from "./text.js";
import { badge, notice, section, showMore } from "./widgets.js";

const FILES_AT_ONCE = 50;
const FILTER = "Filter by path or change";
/** @type {Record<string, Tone>} */
const TONES = { created: "good", modified: "info", deleted: "bad", moved: "violet" };
/** @type {Record<string, string>} */
const NOT_SHOWN = { binary: "binary", large: "too large", "too many": "too many changes" };

/** @typedef {{file: ChangedFile, diff?: FileDiff}} Entry */

/** @type {(changes: Changes, leftOut?: LeftOut) => HTMLElement[]} */
export function changesView(changes, leftOut = leftOutFiles(changes.files)) {
  const { files, not_held_back } = changes;
  const unseen = files.filter((file) => file.not_shown).length;
  const ways = not_held_back.map((way) => h("li", {}, way));
  const deleted = deletionsIn(files);
  return [
    ways.length > 0 &&
      notice(
        "warn",
        h("strong", {}, "Review did not hold back what this plugin does in these ways"),
        h("ul", {}, ways),
      ),
    deleted !== "" &&
      notice("bad", h("strong", {}, `These changes delete ${deleted}.`), " Deletions are listed first."),
    unseen > 0 && notice("warn", `The diff leaves out the contents of ${counted(unseen, "file")}.`),
    section(`Files: ${summary(changes)}`, filesView(entriesOf(changes), leftOut)),
  ].filter((part) => part !== false);
}

/**
 * Such as "2 files and 1 folder", or nothing.
 * @param {ChangedFile[]} files
 */
export function deletionsIn(files) {
  const deleted = files.filter(isDeleted);
  const folders = deleted.filter((file) => file.kind === "folder").length;
  return Object.entries({ file: deleted.length - folders, folder: folders })
    .filter(([, count]) => count > 0)
    .map(([noun, count]) => counted(count, noun))
    .join(" and ");
}

/** @param {ChangedFile} file */
const isDeleted = (file) => file.change === "deleted";

/** @param {Changes} changes */
const summary = ({ created, modified, deleted, moved }) =>
  Object.entries({ deleted, created, modified, moved })
    .filter(([, count]) => count > 0)
    .map(([change, count]) => `${count.toLocaleString("en")} ${change}`)
    .join(", ");

/** @type {(changes: Changes) => Entry[]} */
function entriesOf({ files, diff }) {
  // Two paths can be written alike in a header. Their diffs then come in the order of the files.
  const diffs = Map.groupBy(readDiff(diff), (part) => `${part.isDeleted} ${part.path}`);
  return files
    .map((file) => ({ file, diff: diffs.get(`${isDeleted(file)} ${asInHeader(file.path)}`)?.shift() }))
    .sort((one, other) => Number(isDeleted(other.file)) - Number(isDeleted(one.file)));
}

/** @type {(entries: Entry[], leftOut: LeftOut) => (HTMLElement | false)[]} */
function filesView(entries, leftOut) {
  const element = h("div", { class: "files stack" });

  /** @param {string} words */
  function show(words) {
    const matching = words ? entries.filter(({ file }) => searchText(file).includes(words)) : entries;
    if (matching.length === 0) return fill(element, h("p", { class: "hint" }, "No file matches."));
    const [list, diffs] = [h("ul", { class: "file-list" }), h("div", { class: "diffs" })];
    // Whoever reads to the end of the diffs must learn there that it is not the end.
    const further = button("Show the next files", showNext, { class: "more" });
    // A row and its diff are drawn together, so that each link has somewhere to go.
    const more = showMore(list, { total: matching.length, atOnce: FILES_AT_ONCE, noun: "file" }, (from, to) => {
      further.hidden = to === matching.length;
      return matching.slice(from, to).map(({ file, diff }) => {
        const block = diff && diffs.appendChild(diffBlock(file, diff, leftOut));
        return fileRow(file, block, leftOut);
      });
    });
    function showNext() {
      if (more) more.click();
    }
    fill(element, list, more, matching.some(({ diff }) => diff) && [diffsHeading(diffs), diffs, further]);
  }

  show("");
  const filter = h("input", { type: "search", placeholder: FILTER, "aria-label": FILTER, autocapitalize: "off" });
  filter.addEventListener("input", () => show(filter.value.toLowerCase()));
  return [entries.length > FILES_AT_ONCE && filter, element];
}

/** @param {ChangedFile} file */
const searchText = ({ change, from = "", path, not_shown }) =>
  `${change} ${from} ${path} ${not_shown ? "not shown" : ""}`.toLowerCase();

/** @param {HTMLElement} diffs */
function diffsHeading(diffs) {
  /** @param {boolean} isOpen */
  function openAll(isOpen) {
    for (const details of diffs.querySelectorAll("details")) details.open = isOpen;
  }
  return h(
    "div",
    { class: "actions diffs-heading" },
    h("h3", {}, "Diff"),
    button("Fold all", () => openAll(false), { class: "link" }),
    button("Unfold all", () => openAll(true), { class: "link" }),
  );
}

/** @param {ChangedFile} file */
const changeBadge = ({ change }) => badge(capitalized(change), TONES[change]);

/** @param {ChangedFile} file */
const pathOf = ({ from, path }) => [from && h("code", {}, from), from && " → ", h("code", {}, path)];

/** @type {(file: ChangedFile, block: HTMLElement | undefined, leftOut: LeftOut) => HTMLElement} */
function fileRow(file, block, leftOut) {
  const { change, kind, size, edited, not_shown } = file;
  const link = block && button("", () => goTo(block), { class: "link" });
  if (link) fill(link, pathOf(file));
  return h(
    "li",
    { class: change },
    changeBadge(file),
    h("span", { class: "path" }, link ?? pathOf(file)),
    edited && badge("Edited", "info"),
    change === "modified" && size === 0 && badge("Emptied", "bad"),
    not_shown && badge(`Not shown: ${NOT_SHOWN[not_shown] ?? not_shown}`, "warn"),
    h("small", {}, kind === "file" ? byteSize(size) : kind),
    leftOut.slot(file),
  );
}

/** @param {HTMLElement} block */
function goTo(block) {
  block.querySelector("details")?.setAttribute("open", "");
  block.querySelector("summary")?.focus({ preventScroll: true });
  block.scrollIntoView();
}

/** @type {(file: ChangedFile, diff: FileDiff, leftOut: LeftOut) => HTMLElement} */
function diffBlock(file, { lines }, leftOut) {
  /** @param {string} kind */
  const count = (kind) => lines.filter((line) => line.kind === kind).length.toLocaleString("en");
  const title = h(
    "summary",
    {},
    changeBadge(file),
    h("span", { class: "diff-file" }, pathOf(file)),
    usualEnding(lines) === "CRLF" && badge("CRLF"),
    h("small", {}, `+${count("added")} −${count("removed")}`),
  );
  return h("div", { class: "diff" }, h("details", { open: true }, title, linesView(lines)), leftOut.slot(file));
}

/** @param {number} bytes */
function byteSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}
