// Which of the staged changes an approver leaves out.

/** @import { ChangedFile } from "./types.js" */
import { h } from "./dom.js";
import { badge } from "./widgets.js";

/** @typedef {ReturnType<typeof leftOutFiles>} LeftOut */

/** @param {ChangedFile[]} files */
export function leftOutFiles(files) {
  /** @type {Set<string>} */
  const named = new Set();
  /** @type {Set<string>} */
  let all = new Set();
  let mayChoose = false;
  /** @type {WeakMap<Element, ChangedFile>} */
  const fileOf = new WeakMap();

  /** @type {(slot: Element, file: ChangedFile) => void} */
  function draw(slot, { path }) {
    const isOut = all.has(path);
    slot.classList.toggle("is-out", isOut);
    if (!mayChoose) return slot.replaceChildren(isOut ? badge("Left out") : "");
    const box = slot.querySelector("input") ?? addBox(slot, path);
    box.checked = isOut;
    box.disabled = isOut && !named.has(path);
    box.title = box.disabled ? "It cannot be applied without another that is left out" : "";
  }

  /** @type {(slot: Element, path: string) => HTMLInputElement} */
  function addBox(slot, path) {
    const box = h("input", { type: "checkbox", "aria-label": `Leave out ${path}` });
    box.addEventListener("input", () => {
      if (box.checked) named.add(path);
      else named.delete(path);
      all = withDependents(files, named);
      redraw();
    });
    slot.replaceChildren(h("label", {}, box, "Leave out"));
    return box;
  }

  function redraw() {
    for (const slot of document.querySelectorAll(".leave-out")) {
      const file = fileOf.get(slot);
      if (file) draw(slot, file);
    }
  }

  return {
    /**
     * The place of a file's checkbox. A file can have several.
     * @param {ChangedFile} file
     */
    slot(file) {
      const slot = h("span", { class: "leave-out" });
      fileOf.set(slot, file);
      draw(slot, file);
      return slot;
    },
    offer() {
      mayChoose = true;
      redraw();
    },
    /**
     * Shows what the answer that counted left out, whatever was chosen here.
     * @param {string[]} paths
     */
    settle(paths) {
      [all, mayChoose] = [new Set(paths), false];
      redraw();
    },
    named: () => [...named],
    applied: () => files.filter((file) => !all.has(file.path)),
  };
}

/**
 * Adds what the server will leave out too, so that the person sees it before they approve.
 * @type {(files: ChangedFile[], named: Set<string>) => Set<string>}
 */
function withDependents(files, named) {
  /** @param {string} change */
  const foldersThatAre = (change) =>
    new Set(files.filter((file) => file.kind === "folder" && file.change === change).flatMap(placesOf));
  const [created, deleted] = [foldersThatAre("created"), foldersThatAre("deleted")];
  const namedPlaces = new Set([...named].map(placeOf));
  /** The places that stay as they are. */
  const kept = new Set(namedPlaces);
  /** @param {string} folder */
  const keepsContents = (folder) => namedPlaces.has(folder) || (kept.has(folder) && created.has(folder));
  /** @param {ChangedFile} file */
  const isOut = (file) => placesOf(file).some((place) => kept.has(place) || foldersAbove(place).some(keepsContents));

  for (let known = 0; known < kept.size; ) {
    known = kept.size;
    for (const place of files.filter(isOut).flatMap(placesOf)) {
      kept.add(place);
      for (const folder of foldersAbove(place)) if (deleted.has(folder)) kept.add(folder);
    }
  }
  return new Set(files.filter(isOut).map((file) => file.path));
}

/** @param {string} path */
const placeOf = (path) => path.replace(/\/$/, "");

/** @param {ChangedFile} file */
const placesOf = ({ path, from }) => (from ? [path, from] : [path]).map(placeOf);

/** @param {string} place */
const foldersAbove = (place) => [...place.matchAll(/(?!^)\//g)].map((slash) => place.slice(0, slash.index));
