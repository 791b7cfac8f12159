// The screen for someone with no session.

import { request } from "./api.js";
import { fill, form, h, isEnabled, setEnabled } from "./dom.js";
import { beginSession } from "./session.js";
import { errorNotice } from "./widgets.js";

/** @type {(problem: string, onSignedIn: () => void) => HTMLElement} */
export function signInScreen(problem, onSignedIn) {
  const input = h("input", { id: "token", type: "password", autocomplete: "off" });
  const alert = h("div", { role: "alert" }, problem && errorNotice(problem));
  const send = h("button", { class: "primary" }, "Sign in");

  async function signIn() {
    if (!isEnabled(send)) return;
    const token = input.value.trim().replace(/^Bearer\s+/i, "");
    if (!/^[!-~]+$/.test(token)) return fill(alert, errorNotice("Paste a whole token, with nothing around it."));
    fill(alert);
    setEnabled(send, false);
    try {
      await request("GET", ["me"], { token });
      beginSession(token, sessionStorage);
      onSignedIn();
    } catch (error) {
      fill(alert, errorNotice(error));
      setEnabled(send, true);
    }
  }

  return h(
    "main",
    { class: "sign-in" },
    h("img", { src: "/page/icon.svg", alt: "", width: "44", height: "44" }),
    h("h1", {}, "Sign in to witfold"),
    h(
      "p",
      {},
      ["Open the link that ", h("code", {}, "witfold serve"), " printed. "],
      [h("code", {}, "witfold token link"), " prints a new one."],
    ),
    form(
      signIn,
      h(
        "div",
        { class: "field" },
        h("label", { for: "token" }, "Or paste a token or JWT"),
        input,
        h("p", { class: "hint" }, "It is kept until you close this tab."),
      ),
      alert,
      send,
    ),
  );
}
