// Starts the page. A document serves one session, so that nothing typed or shown is left for the next person.

import { ApiError, request } from "./api.js";
import { fill } from "./dom.js";
import { keepsDigits } from "./json.js";
import { takeSignInCode } from "./route.js";
import { beginSession, currentToken, forgetSession, sessionEvents } from "./session.js";
import { showShell } from "./shell.js";
import { signInScreen } from "./sign-in.js";
import { placeholder } from "./widgets.js";

/** Carries why a session ended to the next document. */
const REASON_KEY = "witfold-signed-out";
const SIGN_OUT_PATIENCE_MS = 5000;

/** @type {AbortController | undefined} */
let shell;

function showSignIn(problem = "") {
  document.title = "Sign in · witfold";
  fill(document.body, signInScreen(problem, enter));
  document.querySelector("input")?.focus();
}

/** @type {(code?: string, problem?: string) => Promise<void>} */
async function enter(code, problem = "") {
  if (code !== undefined) {
    try {
      beginSession((await request("POST", ["sign-in"], { body: { code }, token: null })).token, localStorage);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      problem = error.message;
    }
  }
  // A link that is opened twice finds the session that it began.
  if (!currentToken()) return showSignIn(problem);
  try {
    const me = await request("GET", ["me"]);
    if (shell) return startAnew();
    shell = new AbortController();
    showShell(me, shell.signal, signOut);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (currentToken()) showSignIn(`${error.message} Reload the page to try again.`);
  }
}

function closeShell() {
  shell?.abort();
  document.title = "witfold";
  fill(document.body);
}

function startAnew(reason = "") {
  closeShell();
  if (reason) sessionStorage.setItem(REASON_KEY, reason);
  location.replace("/");
}

/** The screen is cleared first, as the person may walk away before the server replies. */
async function signOut() {
  const token = currentToken();
  forgetSession();
  closeShell();
  try {
    await request("POST", ["sign-out"], { token, signal: AbortSignal.timeout(SIGN_OUT_PATIENCE_MS) });
    startAnew();
  } catch {
    startAnew("This browser has forgotten the session, but the server could not be told to end it.");
  }
}

/** @param {HashChangeEvent} event */
function followSignInLink({ oldURL }) {
  // Someone who came for a wait, and had to sign in first, still gets to it.
  const code = takeSignInCode(shell ? "" : new URL(oldURL).hash);
  if (code === undefined) return;
  closeShell();
  enter(code);
}

if (keepsDigits) {
  sessionEvents.addEventListener("ended", (event) => {
    const reason = /** @type {CustomEvent<string>} */ (event).detail;
    if (shell) startAnew(reason);
    else showSignIn(reason);
  });
  window.addEventListener("hashchange", followSignInLink);
  // Back can wake a document whose session has since been signed out of.
  window.addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    closeShell();
    location.reload();
  });
  enter(takeSignInCode(), sessionStorage.getItem(REASON_KEY) ?? "");
  sessionStorage.removeItem(REASON_KEY);
} else {
  fill(document.body, placeholder("This browser is too old", "It lacks JSON.rawJSON, and would round large numbers."));
}
