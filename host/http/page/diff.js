// A unified diff, with line numbers.

import { h } from "./dom.js";
import { longText, showMore } from "./widgets.js";

const LINES_AT_ONCE = 1000;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

/** @typedef {{kind: "file" | "note" | "added" | "removed" | "kept", text: string, before?: number, after?: number}} Line */

/**
 * Counts the lines of each hunk, so that a file's contents cannot pass for the header of another file.
 * @param {string} diff
 */
function readLines(diff) {
  /** @type {Line[]} */
  const lines = [];
  let [before, beforeEnd, after, afterEnd] = [0, 0, 0, 0];
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const [sign, text, last] = [line[0], line.slice(1), lines.at(-1)];
    const hunk = HUNK.exec(line);
    if (sign !== "\\" && (before < beforeEnd || after < afterEnd)) {
      if (sign === "+") lines.push({ kind: "added", text, after: after++ });
      else if (sign === "-") lines.push({ kind: "removed", text, before: before++ });
      else lines.push({ kind: "kept", text, before: before++, after: after++ });
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      [beforeEnd, afterEnd] = [before + Number(hunk[2] ?? 1), after + Number(hunk[4] ?? 1)];
      lines.push({ kind: "note", text: line });
    } else if (line.startsWith("--- ")) {
      lines.push({ kind: "file", text: line.slice(4) });
    } else if (line.startsWith("+++ ") && last?.kind === "file") {
      last.text = fileTitle(last.text, line.slice(4));
    } else {
      lines.push({ kind: "note", text: line });
    }
  }
  return lines;
}

/** @type {(before: string, after: string) => string} */
function fileTitle(before, after) {
  const paths = [before, after].filter((name) => name !== "/dev/null").map((name) => name.replace(/^[ab]\//, "/"));
  return [...new Set(paths)].join(" → ");
}

/** @param {Line} line */
function lineView({ kind, text, before, after }) {
  if (kind === "file" || kind === "note") return h("div", { class: `diff-${kind}` }, text);
  return h(
    "div",
    { class: `diff-line ${kind}` },
    h("span", { class: "number" }, before?.toString()),
    h("span", { class: "number" }, after?.toString()),
    h("span", { class: "sign" }, { added: "+", removed: "−", kept: "" }[kind]),
    longText(text),
  );
}

/** @param {string} diff */
export function diffView(diff) {
  const [lines, shown] = [readLines(diff), h("div", { class: "diff" })];
  const more = showMore(shown, { total: lines.length, atOnce: LINES_AT_ONCE, noun: "line" }, (from, to) =>
    lines.slice(from, to).map(lineView),
  );
  return [shown, more];
}
