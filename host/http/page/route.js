// The address, as #/TAB/ID.

/** @type {(tab: string, id?: string) => string} */
export const addressOf = (tab, id) => (id ? `#/${tab}/${encodeURIComponent(id)}` : `#/${tab}`);

export function currentRoute() {
  const [, tab = "", id = ""] = location.hash.split("/");
  try {
    return { tab, id: decodeURIComponent(id) };
  } catch {
    return { tab, id: "" };
  }
}

/** Takes a sign-in link's code out of the address and the tab's history. */
export function takeSignInCode() {
  const code = /^#sign-in=(.*)/.exec(location.hash)?.[1];
  if (code !== undefined) history.replaceState(null, "", location.pathname);
  return code;
}
