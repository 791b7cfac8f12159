// The address, as #/TAB/ID?FILTERS.

/**
 * @typedef {Record<string, string | undefined>} Filters
 * @typedef {{tab: string, id: string, filters: Filters}} Route
 */

/**
 * So that a link to a tab finds it as it was left.
 * @type {Map<string, Filters>}
 */
const lastFilters = new Map();

/** @type {(tab: string, id?: string, filters?: Filters) => string} */
export function addressOf(tab, id = "", filters = lastFilters.get(tab) ?? {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(filters)) if (value) query.set(name, value);
  return `#/${tab}${id && `/${encodeURIComponent(id)}`}${query.size > 0 ? `?${query}` : ""}`;
}

/** @returns {Route} */
export function currentRoute() {
  const [, tab = "", id = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)(.*)/.exec(location.hash) ?? [];
  const filters = Object.fromEntries(new URLSearchParams(query));
  try {
    return { tab: tab || "inbox", id: decodeURIComponent(id), filters };
  } catch {
    return { tab, id: "", filters };
  }
}

/**
 * The route that `person` has come to. Back does not lead to what someone else had open, or searched for, in this tab.
 * @param {string} person
 */
export function arrive(person) {
  const isAnothers = history.state !== null && history.state !== person;
  history.replaceState(person, "", isAnothers ? location.pathname : location.href);
  const route = currentRoute();
  lastFilters.set(route.tab, route.filters);
  return route;
}

/**
 * Every change begins at the first page, unless it names another.
 * @type {(changes: Filters, how?: "assign" | "replace") => void}
 */
export function changeFilters(changes, how = "assign") {
  const { tab, id, filters } = currentRoute();
  location[how](addressOf(tab, id, { ...filters, before: undefined, since: undefined, ...changes }));
}

/**
 * Takes a sign-in link's code out of the address and the tab's history, and puts `hash` in its place.
 * @param {string} hash
 */
export function takeSignInCode(hash = "") {
  const code = /^#sign-in=(.*)/.exec(location.hash)?.[1];
  if (code !== undefined) history.replaceState(null, "", location.pathname + hash);
  return code;
}
