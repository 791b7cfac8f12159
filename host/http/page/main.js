// Starts the page, and switches between signing in and the tabs.

import { ApiError, request } from "./api.js";
import { fill } from "./dom.js";
import { keepsDigits } from "./json.js";
import { oneAtATime } from "./live.js";
import { takeSignInCode } from "./route.js";
import { beginSession, currentToken, sessionEvents } from "./session.js";
import { showShell } from "./shell.js";
import { signInScreen } from "./sign-in.js";
import { placeholder } from "./widgets.js";

const nextScreen = oneAtATime(new AbortController().signal);

function showSignIn(problem = "") {
  nextScreen();
  document.title = "Sign in · witfold";
  fill(document.body, signInScreen(problem, enter));
  document.querySelector("input")?.focus();
}

/** @param {string} [code] */
async function enter(code) {
  let problem = "";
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
    showShell(await request("GET", ["me"]), nextScreen());
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (currentToken()) showSignIn(`${error.message} Reload the page to try again.`);
  }
}

if (keepsDigits) {
  sessionEvents.addEventListener("ended", (event) => showSignIn(/** @type {CustomEvent<string>} */ (event).detail));
  window.addEventListener("hashchange", () => {
    const code = takeSignInCode();
    if (code !== undefined) enter(code);
  });
  enter(takeSignInCode());
} else {
  fill(document.body, placeholder("This browser is too old", "It lacks JSON.rawJSON, and would round large numbers."));
}
