// A page of runs is a stretch of their ids, fixed when it is loaded. No run is pushed out of it by others, so one that
// is missing no longer matches, and the page beside it can begin exactly where it ends.

/** @import { ApiError } from "./api.js" */
/** @import { Filters } from "./route.js" */
/** @import { BriefRun, RunPage } from "./types.js" */
import { followRuns, readOnce } from "./live.js";
import { changeFilters } from "./route.js";

const PAGE_SIZE = 50;
/** The most that the server lists at once. */
const MOST_FOLLOWED = 200;

/**
 * @typedef {object} Page
 * @property {BriefRun[]} runs In the order that was asked for at first, and then oldest first.
 * @property {number} total
 * @property {(run: string) => boolean} covers Whether the run would be in `runs` if it matched.
 * @property {boolean} hasOlder
 * @property {boolean} hasNewer
 */

/**
 * @param {Filters} filters
 * @param {{signal: AbortSignal, onChange: (page: Page) => void, onRefusal: (error: ApiError) => void}} follower
 */
export function followPage({ tenant, state, search, order, since, before }, { signal, onChange, onRefusal }) {
  const matching = { tenant, state, search };
  const isOldestFirst = order === "oldest";
  const readsUpwards = since || before ? Boolean(since) : isOldestFirst;

  /** @param {RunPage} reply */
  function begin({ runs: read, unreadable, total }) {
    const ids = [...read.map(({ run }) => run), ...unreadable].sort();
    // The run that was read beyond the page bounds the stretch, and belongs to the next page.
    const bound = ids.length > PAGE_SIZE ? ids.at(readsUpwards ? -1 : 0) : undefined;
    const isBackAtStart = readsUpwards !== isOldestFirst && !bound;
    if ((since || before) && (isBackAtStart || ids.length === 0)) return changeFilters({}, "replace");
    const stretch = readsUpwards ? { since, before: bound ?? before } : { since: bound ?? since, before };
    const runs = read.filter(({ run }) => run !== bound);
    const [hasOlder, hasNewer] = [Boolean(stretch.since), Boolean(stretch.before)];
    if (readsUpwards !== isOldestFirst) runs.reverse();
    onChange({ runs, total, covers: () => true, hasOlder, hasNewer });

    // Oldest first, so that a flood of new runs is cut off, and not those that are shown.
    followRuns(
      { ...matching, ...stretch, order: "oldest", limit: MOST_FOLLOWED },
      {
        signal,
        onRefusal,
        onChange({ runs, total, next_since: last }) {
          onChange({ runs, total, covers: (run) => !last || run <= last, hasOlder, hasNewer: hasNewer || !!last });
        },
      },
    );
  }

  const query = { ...matching, since, before, order: readsUpwards ? "oldest" : "newest", limit: PAGE_SIZE + 1 };
  readOnce(["runs"], query, { signal, onChange: begin, onRefusal });
}
