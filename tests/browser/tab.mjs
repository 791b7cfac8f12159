// A browser tab, which fails its test on any error in the console.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { server } from "./server.mjs";

// Unlike `import`, this looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");
const PATIENCE_MS = 20_000;

export const PHONE = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true, colorScheme: "dark" };

export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});

/**
 * Chromium logs every request that fails. `failures` matches those that the test causes,
 * and the other options are those of Playwright's `newContext`.
 */
export function pageTest(name, { failures, ...options }, body) {
  test(name, async () => {
    const context = await browser.newContext({ baseURL: server.url, ...options });
    const errors = [];
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("weberror", (error) => errors.push(error.error().stack));
    context.on("request", (request) => request.url().startsWith(server.url) || errors.push(request.url()));
    context.on("console", (message) => {
      const isExpected = message.text().startsWith("Failed to load resource") && failures?.test(message.text());
      if (message.type() === "error" && !isExpected) errors.push(message.text());
    });
    await context.addInitScript(() =>
      addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`)),
    );
    // So that a change to the page can be tried with a binary that was built before it.
    if (process.env.WITFOLD_PAGE_FROM_DISK) {
      await context.route("**/page/*", (route) =>
        route.fulfill({ path: `host/http${new URL(route.request().url()).pathname}` }),
      );
    }
    try {
      await body(await context.newPage());
    } finally {
      await context.close();
      assert.deepEqual(errors, []);
    }
  });
}

export async function signIn(page, token, route = "") {
  await page.goto(`/#/${route}`);
  await pasteToken(page, token);
}

export async function pasteToken(page, token) {
  await page.getByLabel("Or paste a token").fill(token);
  await page.keyboard.press("Enter");
  await button(page, "Sign out").waitFor();
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const field = (page, name) => page.getByLabel(name, { exact: true });
export const details = (page) => page.getByRole("region", { name: "Details" });
export const rowOf = (page, outcome) => page.locator(`a.row[data-id="${outcome.waiting.id}"]`);
export const tabLink = (page, name) => page.getByRole("navigation").getByRole("link", { name });
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

/** Keys, unlike Playwright's clicks, do not wait for a button to be enabled. */
export const untilEnabled = (locator) => locator.click({ trial: true });

/** Reads again and again, until it gets what is expected. */
export async function until(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  let actual = await read();
  while (!isDeepStrictEqual(actual, expected) && Date.now() < deadline) actual = await sleep(50).then(read);
  assert.deepEqual(actual, expected);
}
