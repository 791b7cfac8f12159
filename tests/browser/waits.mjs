// What the tests of an opened wait share.

import { server } from "./server.mjs";
import { signIn } from "./tab.mjs";

export const YES = "Control+Shift+Enter";

export const texts = (within, selector) => within.locator(selector).allTextContents();
export const runOf = (outcome) => server.api(`runs/${outcome.run}`);
export const yesButton = (page) => page.getByRole("button", { name: /^(Approve|Approve changes|Send answer)$/ });

export async function openWait(page, tenant, tool, input) {
  const outcome = await server.call(tenant, tool, input);
  await signIn(page, server.approver(tenant), `inbox/${outcome.waiting.id}`);
  await yesButton(page).waitFor();
  return outcome;
}

/** The input of `file_program_run` that writes these files, after the operations `first`. */
export function writing(files, first = []) {
  const [createAndEmpty, write] = [9, 2];
  const ops = Object.entries(files).flatMap(([path, text]) => [
    { Open: [0, path, createAndEmpty, write] },
    { Write: [1, 0, text] },
    { Close: 1 },
  ]);
  return { ops: [...first, ...ops] };
}

export function writeWorkspace(tenant, files) {
  for (const [path, text] of Object.entries(files)) server.write(`workspaces/${tenant}/${path}`, text);
}

/** Keeps the page's requests for these addresses from the server, until the returned function is called. */
export async function holdBack(page, addresses) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route(addresses, (route) => released.then(() => route.fallback()));
  return release;
}
