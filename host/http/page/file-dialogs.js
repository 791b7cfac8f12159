// Asks before a file is lost, and for a new folder's name.

/** @import { Child } from "./dom.js" */
import { button, form, h } from "./dom.js";

/**
 * Resolves to what `close` is given, or to undefined after Esc.
 * @template Answer
 * @param {string} title
 * @param {(close: (answer?: Answer) => void) => Child[]} contents
 * @returns {Promise<Answer | undefined>}
 */
function ask(title, contents) {
  const dialog = h("dialog", { class: "file-dialog", "aria-label": title }, h("h2", {}, title));
  return new Promise((resolve) => {
    /** @param {Answer} [answer] */
    function close(answer) {
      resolve(answer);
      dialog.close();
      dialog.remove();
    }
    dialog.addEventListener("close", () => close());
    dialog.append(h("div", { class: "stack" }, contents(close)));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * The focus begins on the way out, and the second half of a double click is no yes.
 * @type {(title: string, words: Child[], no: string, yeses: string[]) => Promise<string | undefined>}
 */
export const confirm = (title, words, no, yeses) =>
  ask(title, (/** @type {(answer?: string) => void} */ close) => {
    const agreeing = yeses.map((label) => {
      const yes = h("button", { type: "button", class: "danger" }, label);
      yes.addEventListener("click", (event) => event.detail > 1 || close(label));
      return yes;
    });
    return [h("p", {}, words), h("div", { class: "actions" }, button(no, close, { autofocus: true }), agreeing)];
  });

/** @type {() => Promise<string | undefined>} */
export const askForFolderName = () =>
  ask("New folder", (/** @type {(answer?: string) => void} */ close) => {
    const box = h("input", { "aria-label": "Name", autocapitalize: "off", spellcheck: "false" });
    const fault = h("p", { class: "fault", role: "alert" });
    function send() {
      const name = box.value.trim();
      if (/^\.{0,2}$|\//.test(name)) fault.textContent = "Give a name, with no slash in it.";
      else close(name);
    }
    const actions = h("div", { class: "actions" }, h("button", { class: "primary" }, "Open"), button("Cancel", close));
    return [form(send, box, fault, actions)];
  });
