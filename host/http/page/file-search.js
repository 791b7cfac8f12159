// Searches what files say, with whichever of the workspace's tools the credential has.

import { ApiError, request } from "./api.js";
import { counted } from "./text.js";

const MOST_HITS = 30;

/**
 * @typedef {{path: string, place: string, text: string}} Hit
 * @typedef {{hits: Hit[], remark: string}} Hits
 */

/** @type {(tenant: string, path: string, words: string, signal: AbortSignal) => Promise<Hits>} */
export async function searchText(tenant, path, words, signal) {
  /** @type {(tool: string, input: object) => Promise<any>} Undefined if there is no such tool. */
  async function call(tool, input) {
    try {
      const outcome = await request("POST", ["tools", tool, "call"], { query: { tenant }, body: { input }, signal });
      if (outcome.status === "done") return outcome.output;
      throw new Error(outcome.error?.message ?? "The search waits for approval, in the inbox.");
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    }
  }

  const ranked = await call("workspace_search", { query: words, path, top_k: MOST_HITS, include_content: false });
  if (ranked?.total > 0) {
    const hits = ranked.results.map((/** @type {any} */ it) => hit(it, it.lineRange.start, it.snippet));
    return { hits, remark: remarkOn(hits, ranked.unreadable) };
  }
  // The index may cover only some folders, or none.
  const lines = await call("workspace_grep", {
    pattern: words,
    path,
    literal: true,
    ignore_case: true,
    limit: MOST_HITS,
  });
  if (!lines) return { hits: [], remark: "Searching text needs the tool workspace_search or workspace_grep." };
  const hits = lines.matches.map((/** @type {any} */ it) => hit(it, it.line, it.text));
  return { hits, remark: remarkOn(hits, lines.unreadable, lines.truncated) };
}

/** @type {(found: {path: string, section?: string}, line: number, text: string) => Hit} */
const hit = ({ path, section }, line, text) => ({
  path,
  place: section ?? `line ${line}`,
  text: text.replace(/\s+/g, " "),
});

/** @type {(hits: Hit[], unreadable: number, hasMore?: boolean) => string} */
const remarkOn = (hits, unreadable, hasMore = hits.length === MOST_HITS) =>
  [
    hits.length === 0 && "No text matches.",
    hasMore && `These are the first ${hits.length}.`,
    unreadable > 0 && `${counted(unreadable, "file")} could not be read.`,
  ]
    .filter(Boolean)
    .join(" ");
