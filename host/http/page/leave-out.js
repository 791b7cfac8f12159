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
  const out = new Set(named);
  for (let known = 0; known < out.size; ) {
    known = out.size;
    const [touched, absentFolders, keptFolders] = [new Set(), new Set(), new Set()];
    for (const file of files.filter(({ path }) => out.has(path))) {
      for (const place of placesOf(file)) touched.add(place);
      if (file.kind === "folder" && (named.has(file.path) || file.change !== "deleted")) absentFolders.add(file.path);
      const staysAt = file.change === "created" ? "" : (file.from ?? file.path);
      for (const folder of foldersAbove(staysAt)) keptFolders.add(folder);
    }
    for (const file of files) {
      const isBound =
        placesOf(file).some((place) => touched.has(place)) ||
        foldersAbove(file.path).some((folder) => absentFolders.has(folder)) ||
        (file.change === "deleted" && keptFolders.has(file.path));
      if (isBound) out.add(file.path);
    }
  }
  return out;
}

/** @param {ChangedFile} file */
const placesOf = ({ path, from }) => (from ? [path, from] : [path]).map((place) => place.replace(/\/$/, ""));

/** @param {string} path */
const foldersAbove = (path) => [...path.matchAll(/\/(?!$)/g)].map((slash) => path.slice(0, slash.index + 1));
