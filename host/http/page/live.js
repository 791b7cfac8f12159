// Follows runs by long polling, through any outage.

/** @import { Query } from "./api.js" */
/** @import { Run, RunPage } from "./types.js" */
import { ApiError, request } from "./api.js";

const WAIT_SECONDS = 50;
/** After this, a connection has died without a word. */
const GIVE_UP_MS = (WAIT_SECONDS + 20) * 1000;
const SHORTEST_PAUSE_MS = 200;
const LONGEST_RETRY_MS = 5000;
const GLANCE_PAUSE_MS = 5000;

/** Tells of `online` and `offline`. */
export const connectionEvents = new EventTarget();

/**
 * @template Reply
 * @typedef {object} Follower
 * @property {AbortSignal} signal
 * @property {(reply: Reply) => void} onChange
 * @property {(error: ApiError) => void} onRefusal Nothing is followed after it.
 * @property {boolean} [glances] Looks now and then, tells what it saw even if that is no news, and holds no connection.
 */

/** @type {(query: Query, follower: Follower<RunPage>) => Promise<void>} */
export const followRuns = (query, follower) => follow(["runs"], query, (page) => page.version, follower);

/** @type {(path: string[], follower: Follower<Run>) => Promise<void>} */
export const followRun = (path, follower) =>
  follow(path, {}, (run) => (hasEnded(run) ? undefined : run.revision), follower);

/**
 * Reads one reply, however long the server is away.
 * @type {<Reply>(path: string[], query: Query, follower: Follower<Reply>) => Promise<void>}
 */
export const readOnce = (path, query, follower) => follow(path, query, () => undefined, follower);

/** @param {Pick<Run, "status">} run */
export const hasEnded = (run) => run.status === "done" || run.status === "failed";

/**
 * @template Reply
 * @param {string[]} path
 * @param {Query} query
 * @param {(reply: Reply) => string | number | undefined} versionOf Undefined once nothing can change.
 * @param {Follower<Reply>} follower
 */
async function follow(path, query, versionOf, { signal, onChange, onRefusal, glances }) {
  let after;
  let failures = 0;
  while (!signal.aborted) {
    const turn = new AbortController();
    document.addEventListener("visibilitychange", () => turn.abort(), { signal: turn.signal });
    const interrupted = AbortSignal.any([signal, turn.signal]);
    // A browser opens six connections to a server for all its tabs, so a hidden tab must hold none.
    const holds = !glances && !document.hidden;
    try {
      /** @type {Reply} */
      const reply = await request("GET", path, {
        query: holds && after !== undefined && failures === 0 ? { ...query, after, wait: WAIT_SECONDS } : query,
        signal: AbortSignal.any([interrupted, AbortSignal.timeout(GIVE_UP_MS)]),
      });
      if (signal.aborted) return;
      failures = 0;
      connectionEvents.dispatchEvent(new Event("online"));
      const version = versionOf(reply);
      if (glances || version === undefined || version !== after) onChange(reply);
      if (version === undefined) return;
      after = version;
      await pause(holds ? SHORTEST_PAUSE_MS : GLANCE_PAUSE_MS, interrupted);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (interrupted.aborted) continue;
      if (!error.mayPass) return onRefusal(error);
      connectionEvents.dispatchEvent(new Event("offline"));
      await pause(Math.min(LONGEST_RETRY_MS, SHORTEST_PAUSE_MS * 2 ** ++failures), interrupted);
    } finally {
      turn.abort();
    }
  }
}

/** @type {(milliseconds: number, signal: AbortSignal) => Promise<unknown>} */
const pause = (milliseconds, signal) =>
  new Promise((resolve) => {
    if (signal.aborted) resolve(undefined);
    signal.addEventListener("abort", resolve);
    setTimeout(resolve, milliseconds);
  });

/**
 * Gives signals of which each ends the one before, and all end with `parent`.
 * @param {AbortSignal} parent
 */
export function oneAtATime(parent) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([parent, current.signal]);
  };
}
