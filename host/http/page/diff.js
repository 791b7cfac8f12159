// Reads a unified diff.

import { jsonEscape } from "./text.js";

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

/**
 * @typedef {object} Line
 * @property {"note" | "added" | "removed" | "kept"} kind
 * @property {string} text
 * @property {number} [before] Its number in the old file.
 * @property {number} [after]
 * @property {"LF" | "CRLF" | "none"} [ending]
 * @typedef {{path: string, isDeleted: boolean, lines: Line[]}} FileDiff
 */

/**
 * Counts the lines of each hunk, so that a file's contents cannot pass for the header of another file.
 * @param {string} diff
 */
export function readDiff(diff) {
  /** @type {FileDiff[]} */
  const files = [];
  /** @type {FileDiff} */
  let file = { path: "", isDeleted: false, lines: [] };
  let [before, beforeEnd, after, afterEnd] = [0, 0, 0, 0];
  for (const line of diff.split("\n")) {
    const [sign, last, hunk] = [line[0], file.lines.at(-1), HUNK.exec(line)];
    if (sign === "\\" && last) {
      if (last.ending === "CRLF") last.text += "\r";
      last.ending = "none";
    } else if (before < beforeEnd || after < afterEnd) {
      const content = contentOf(line);
      if (sign === "+") file.lines.push({ kind: "added", ...content, after: after++ });
      else if (sign === "-") file.lines.push({ kind: "removed", ...content, before: before++ });
      else file.lines.push({ kind: "kept", ...content, before: before++, after: after++ });
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      [beforeEnd, afterEnd] = [before + Number(hunk[2] ?? 1), after + Number(hunk[4] ?? 1)];
      if (Math.max(before, after) > 1) file.lines.push({ kind: "note", text: line });
    } else if (line.startsWith("--- ")) {
      file = { path: line.slice("--- a".length), isDeleted: true, lines: [] };
      files.push(file);
    } else if (line.startsWith("+++ b")) {
      Object.assign(file, { path: line.slice("+++ b".length), isDeleted: false });
    }
  }
  return files;
}

/** @type {(line: string) => Pick<Line, "text" | "ending">} */
const contentOf = (line) =>
  line.endsWith("\r") ? { text: line.slice(1, -1), ending: "CRLF" } : { text: line.slice(1), ending: "LF" };

/**
 * How most lines of the old file end, or of the new one if that is all there is.
 * @param {Line[]} lines
 * @returns {"LF" | "CRLF"}
 */
export function usualEnding(lines) {
  const old = lines.filter((line) => line.before !== undefined);
  /** @param {Line["ending"]} ending */
  const count = (ending) => (old.length > 0 ? old : lines).filter((line) => line.ending === ending).length;
  return count("CRLF") > count("LF") ? "CRLF" : "LF";
}

/**
 * A path as the host writes it in a diff's headers.
 * @param {string} path
 */
export const asInHeader = (path) =>
  path.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (hidden) => (hidden === "\n" ? "\\n" : jsonEscape(hidden)));
