// One tenant's uploads and downloads. They go on while another tab or tenant is open.

import { button, fill, h } from "./dom.js";
import { describe, download, nameOf, pathIn, sizeText, upload } from "./file-api.js";
import { confirm } from "./file-dialogs.js";
import { counted } from "./text.js";
import { errorNotice } from "./widgets.js";

/** Tells of `stored`, with the tenant as its detail. */
export const transferEvents = new EventTarget();

/**
 * Never shown for another tenant.
 * @type {Map<string, HTMLElement>}
 */
const panels = new Map();

/** @param {string} tenant */
export function transfersOf(tenant) {
  const panel = panels.get(tenant) ?? h("div", { class: "transfers", role: "status" });
  panels.set(tenant, panel);
  return panel;
}

/** @param {string} tenant */
function newLine(tenant) {
  const [label, bar, failures, stop] = [h("span"), h("progress"), h("div", { class: "stack" }), new AbortController()];
  const heading = h(
    "div",
    {},
    label,
    button("Cancel", () => stop.abort(), { class: "link" }),
  );
  const line = h("div", { class: "transfer" }, heading, bar, failures);
  for (const earlier of transfersOf(tenant).querySelectorAll(".ended")) earlier.remove();
  transfersOf(tenant).prepend(line);
  return {
    watcher: { signal: stop.signal, onProgress: (/** @type {number} */ done) => bar.setAttribute("value", `${done}`) },
    /** @type {(verb: string, name: string) => void} */
    begin(verb, name) {
      bar.removeAttribute("value");
      fill(label, `${verb} `, h("bdi", {}, name));
    },
    /** @type {(name: string, error: unknown) => void} */
    fail: (name, error) => failures.append(h("bdi", {}, name), errorNotice(error)),
    /** A failure stays until it is dismissed. */
    end(summary = "") {
      bar.remove();
      fill(
        heading,
        h("span", {}, summary),
        button("Dismiss", () => line.remove(), { class: "link" }),
      );
      line.classList.toggle("ended", !failures.hasChildNodes());
      if (!summary) line.remove();
    },
  };
}

/** @type {(tenant: string, path: string) => Promise<void>} */
export async function startDownload(tenant, path) {
  const line = newLine(tenant);
  line.begin("Downloading", nameOf(path));
  try {
    await download(tenant, path, line.watcher);
  } catch (error) {
    if (!line.watcher.signal.aborted) {
      line.fail(nameOf(path), error);
      return line.end("Not downloaded");
    }
  }
  line.end();
}

/** @type {(tenant: string, folder: string, files: File[]) => Promise<void>} */
export async function startUploads(tenant, folder, files) {
  const line = newLine(tenant);
  const { signal } = line.watcher;
  let [stored, replacesAll] = [0, false];

  /** @type {(path: string, size: number, isLast: boolean) => Promise<boolean>} */
  async function mayReplace(path, size, isLast) {
    if (replacesAll) return true;
    const words = [h("code", {}, path), " of the tenant ", h("bdi", {}, tenant), ` exists, with ${sizeText(size)}.`];
    const answer = await confirm("Replace this file?", words, "Skip", ["Replace", ...(isLast ? [] : ["Replace all"])]);
    replacesAll = answer === "Replace all";
    return answer !== undefined;
  }

  for (const [index, file] of files.entries()) {
    const path = pathIn(folder, file.name);
    line.begin(files.length > 1 ? `Uploading ${index + 1} of ${files.length}:` : "Uploading", file.name);
    try {
      const old = await describe(tenant, path, signal);
      if (old?.isFolder) throw new Error("A folder has this name.");
      if (old && !(await mayReplace(path, old.size, index === files.length - 1))) continue;
      await upload(tenant, path, file, old?.etag, line.watcher);
      stored += 1;
    } catch (error) {
      if (signal.aborted) break;
      line.fail(file.name, error);
    }
  }
  line.end(`Uploaded ${stored < files.length ? `${stored} of ` : ""}${counted(files.length, "file")}`);
  transferEvents.dispatchEvent(new CustomEvent("stored", { detail: tenant }));
}
