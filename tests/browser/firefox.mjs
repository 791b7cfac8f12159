// The main path in Debian's Firefox, which Playwright cannot drive. Puppeteer does, by WebDriver BiDi.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { server } from "./server.mjs";

const PATIENCE_MS = 60_000;
const MEDIA_TYPES = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };
const skip = !process.env.WITFOLD_TEST_FULL && "needs WITFOLD_TEST_FULL=1";

async function serveFromDisk(page) {
  await page.setRequestInterception(true);
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    const contentType = MEDIA_TYPES[pathname.split(".").at(-1)];
    const sent = contentType
      ? request.respond({ contentType, body: readFileSync(`host/http${pathname}`) })
      : request.continue();
    // The page may have given the request up.
    sent.catch(() => {});
  });
}

async function mainPath(page) {
  const sees = (text, within = ".details") =>
    page.waitForFunction(
      (text, within) => document.querySelector(within)?.textContent.includes(text),
      {},
      text,
      within,
    );
  const press = (name) =>
    page.locator(`::-p-xpath(//button[normalize-space()="${name}" and not(@aria-disabled="true")])`).click();
  async function open(tool, input, words) {
    const outcome = await server.call("firefox", tool, input);
    await page.locator(`a.row[data-id="${outcome.waiting.id}"]`).click();
    await sees(words);
    return outcome;
  }

  await page.goto(server.url);
  await page.locator("#token").click();
  await page.keyboard.type(`${server.approver("firefox")}\n`);
  await sees("Nothing is waiting", ".rows");

  const declined = await open("waits_gated", { n: 111 }, "111");
  assert.equal(await page.title(), "(1) witfold");
  await page.keyboard.type("dway too much\n");
  await sees("Declined by approver");
  assert.match((await server.api(`runs/${declined.run}`)).error.message, /: way too much$/);

  await open("waits_gated", { n: 222 }, "222");
  await press("Approve");
  await sees("The tool returned");
  assert.equal(server.file("firefox", "log"), "gated 222\n");

  server.write("workspaces/firefox/plan.txt", "one\nold words\n");
  const content = "one\nnew words\n";
  await open("workspace_write_file", { path: "/plan.txt", content, overwrite: true }, "1 modified");
  await sees("old words", ".diff-line.removed");
  await sees("new words", ".diff-line.added");
  await press("Approve changes");
  await sees("The tool returned");
  assert.equal(server.file("firefox", "plan.txt"), content);

  await open("expenses_submit", { item: "desk", amount: 300 }, "Approve this expense?");
  await page.locator('::-p-xpath(//label[normalize-space()="Yes"])').click();
  await page.locator('::-p-xpath(//*[@id=//label[normalize-space()="comment"]/@for])').click();
  await page.keyboard.type("enjoy it");
  await press("Send answer");
  await sees("The tool returned");
  assert.match(server.file("firefox", "expenses.log"), /approved "desk" "enjoy it"\n$/);

  await press("Sign out");
  await page.waitForSelector("#token");
}

test("the main path works in Firefox", { skip }, async () => {
  const browser = await createRequire(import.meta.url)("puppeteer-core").launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    timeout: PATIENCE_MS,
    // The server has an address, and Firefox's own services stay out of reach.
    extraPrefsFirefox: { "network.dns.disabled": true },
  });
  try {
    const [page, errors] = [await browser.newPage(), []];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => errors.push(error.message));
    await page.setViewport({ width: 1280, height: 800 });
    if (process.env.WITFOLD_PAGE_FROM_DISK) await serveFromDisk(page);
    await mainPath(page);
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
});
