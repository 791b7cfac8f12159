// The credential of this tab. It is never a cookie, so no other site can make the browser send it.

/** @import { Me, WaitKind } from "./types.js" */

const KEY = "witfold-token";

/** Tells of `ended`, with the reason as its detail. */
export const sessionEvents = new EventTarget();

// Held here, so that a sign-in in another tab cannot change who this one acts as.
let token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const currentToken = () => token;

/** @type {(newToken: string, storage: Storage) => void} */
export function beginSession(newToken, storage) {
  sessionStorage.removeItem(KEY);
  storage.setItem(KEY, newToken);
  token = newToken;
}

export function forgetSession() {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(KEY) === token) storage.removeItem(KEY);
  }
  // An empty token keeps this tab from falling back on the session that the other tabs have.
  if (localStorage.getItem(KEY) !== null) sessionStorage.setItem(KEY, "");
  token = null;
}

/** @param {string} reason */
export function endSession(reason) {
  forgetSession();
  sessionEvents.dispatchEvent(new CustomEvent("ended", { detail: reason }));
}

window.addEventListener("storage", ({ key, oldValue, newValue }) => {
  if (key === KEY && token && oldValue === token && newValue === null)
    endSession("You were signed out in another tab.");
});

/** @type {(me: Me, kind: WaitKind) => boolean} */
export const mayAnswer = (me, kind) => kind === "question" || me.role !== "caller" || me.answers.includes(kind);
