// Shows how an edited input differs from the one that was asked for.

/** @import { Line } from "./diff.js" */
import { linesView } from "./diff-lines.js";
import { h } from "./dom.js";
import { isObject, isSame, pretty } from "./json.js";

/** @typedef {{path: string[], before: unknown, after: unknown}} Edit */

/** @type {(before: unknown, after: unknown, path?: string[]) => Edit[]} */
export function editsBetween(before, after, path = []) {
  const areLikeLists = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  if (!areLikeLists && !(isObject(before) && isObject(after))) {
    return isSame(before, after) ? [] : [{ path, before, after }];
  }
  const [old, fresh] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const keys = new Set([...old.keys(), ...fresh.keys()]);
  return [...keys].flatMap((key) => editsBetween(old.get(key), fresh.get(key), [...path, key]));
}

/** @param {Edit[]} edits */
export const editsView = (edits) => h("div", { class: "diffs edits" }, edits.map(editView));

/** @param {Edit} edit */
function editView({ path, before, after }) {
  // Unless both are texts, only JSON tells 5 from "5".
  const areTexts = [before, after].every((value) => typeof value === "string" && value !== "");
  /** @type {(kind: Line["kind"], value: unknown) => Line[]} */
  const lines = (kind, value) => (value === undefined ? [] : [{ kind, text: areTexts ? `${value}` : pretty(value) }]);
  return h(
    "div",
    { class: "diff" },
    h("div", { class: "edited-field" }, h("code", {}, path.join("/") || "The whole input")),
    linesView([...lines("removed", before), ...lines("added", after)]),
  );
}
