import assert from "node:assert/strict";
import { MARKUP, server } from "./server.mjs";
import { button, details, field, pageTest, sees, signIn, tabLink, until, untilEnabled } from "./tab.mjs";

pageTest("a description and a result full of HTML stay text", {}, async (page) => {
  await signIn(page, server.token("--tenant", "markup"), "tools");
  await page.getByRole("searchbox").fill("onerror");
  await until(() => page.locator("a.row").count(), 1);
  await page.locator("a.row").click();
  assert.equal(await page.locator(".tool-says .text").textContent(), `${MARKUP}U+202E`);

  await field(page, "stdin").fill(MARKUP);
  await button(page, "Call").click();
  assert.equal(await page.locator(".value dd").first().textContent(), MARKUP);
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  assert.equal(await page.title(), "witfold");
});

pageTest("an admin tries a tool for a tenant of their choice", { failures: /400/ }, async (page) => {
  await signIn(page, server.admin, "tools/expenses_submit");
  await sees(details(page), "for the tenant default");
  await field(page, "Tenant").fill("trial");
  await page.keyboard.press("Enter");
  await sees(details(page), "for the tenant trial");
  await field(page, "item").fill("lamp");
  await field(page, "amount").fill("-1");
  await button(page, "Call").click();
  await sees(page.locator(".fault"), "`amount` is less than the minimum");

  await field(page, "amount").fill("12.5");
  await button(page, "Call").click();
  await page.getByRole("link", { name: "Open the wait" }).click();
  await sees(details(page), "Approve this expense?");
  assert.equal(server.file("trial", "expenses.log"), 'submitted "lamp" 12.5\n');
});

/** The addresses of the calls that the page makes from now on. */
function watchCalls(page) {
  const calls = [];
  page.on("request", (request) => request.url().includes("/call?") && calls.push(new URL(request.url()).search));
  return calls;
}

pageTest("a call goes to the tenant in the box, and no other sees its input or result", {}, async (page) => {
  const calls = watchCalls(page);
  await signIn(page, server.admin, "tools/waits_free?tenant=one");
  await field(page, "n").fill("1");
  await button(page, "Call").click();
  await sees(details(page), "The tool returned");

  await field(page, "Tenant").fill("other");
  assert.ok(await button(page, "Call").isHidden());
  await details(page).click();
  await sees(details(page), "for the tenant other");
  assert.deepEqual(
    [await field(page, "n").inputValue(), await page.getByText("The tool returned").count()],
    ["100", 0],
  );
  await button(page, "Call").click();
  await sees(details(page), "The tool returned");
  await page.reload();
  await button(page, "Call").click();
  await sees(details(page), "The tool returned");
  assert.deepEqual(calls, ["?tenant=one", "?tenant=other", "?tenant=other"]);
});

pageTest("a double click on Call calls once, however quick the tool", {}, async (page) => {
  const calls = watchCalls(page);
  await signIn(page, server.approver("twice"), "tools/waits_free");
  await button(page, "Call").click();
  await sees(details(page), "The tool returned");
  await untilEnabled(button(page, "Call"));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  // Taps and keys have no count. With the clock stopped, the second comes as soon as can be.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await field(page, "n").fill("2");
  await page.keyboard.press("Enter");
  await sees(details(page).locator(".value"), /^2$/);
  await page.keyboard.press("Enter");
  await page.clock.resume();
  await untilEnabled(button(page, "Call"));
  assert.equal(calls.length, 2);
  assert.equal(server.file("twice", "log"), "free 100\nfree 2\n");
});

pageTest("a call's result outlasts Refresh and a look elsewhere, and stays true", {}, async (page) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/call?*", (route) => released.then(() => route.continue()));
  await signIn(page, server.approver("patient"), "tools/waits_gated");
  await button(page, "Call").click();
  const article = await details(page).locator("article").elementHandle();
  await button(page, "Refresh").click();
  await article.waitForElementState("hidden");
  assert.ok(await button(page, "Call").isDisabled());
  release();
  await page.getByRole("link", { name: "Open the wait" }).click();
  await button(page, "Approve").click();
  await sees(details(page), "Approved by");

  await tabLink(page, "Tools").click();
  await page.getByRole("link", { name: "waits_gated" }).click();
  await sees(details(page), "The tool returned");
  assert.equal(await page.getByRole("link", { name: "Open the wait" }).count(), 0);
});

pageTest("a new try takes the last result and error away", { failures: /400/ }, async (page) => {
  const shown = () => details(page).locator("[role=status]").last().textContent();
  async function tryWith(n) {
    await field(page, "n").fill(n);
    await button(page, "Call").click();
  }
  await signIn(page, server.approver("anew"), "tools/waits_free");
  for (const [n, words] of [
    ["1", "The tool returned"],
    ["-1", "does not match its schema"],
  ]) {
    await tryWith(n);
    await sees(details(page), words);
    await tryWith("many");
    await sees(page.locator(".fault"), /number/i);
    assert.equal(await shown(), "");
  }
  await tryWith("1");
  await sees(details(page), "The tool returned");
  assert.equal(await page.locator(".fault:not(:empty)").count(), 0);
});

pageTest("an admin sees requests, grants and load errors", {}, async (page) => {
  const table = () => page.locator(".capabilities :is(th, td)").allTextContents();
  await signIn(page, server.admin, "tools/file_program_run");
  await sees(details(page), "What the plugin may use");
  assert.deepEqual((await table()).slice(0, 6), ["", "Requested", "Granted", "Workspace", "write", "review"]);

  await page.getByRole("link", { name: "1 problem" }).click();
  await page.getByRole("link", { name: "broken" }).click();
  await sees(details(page), "it is not a WebAssembly component");

  await page.getByRole("link", { name: "command" }).click();
  await sees(details(page), "It has no manifest");
  assert.deepEqual(await table(), ["", "Granted", "Network", "https://api.example.com"]);
});

pageTest("an admin sees why a server's tool is left out", {}, async (page) => {
  await signIn(page, server.admin, "plugins/up");
  await sees(details(page), "1 tool left out");
  await sees(details(page), "up_bare: its entry is not valid: missing field `inputSchema`");
});

pageTest("an admin of one tenant sees grants, and only that a plugin has a problem", {}, async (page) => {
  await signIn(page, server.token("--tenant", "trial", "--role", "admin"), "plugins/command");
  await sees(details(page), "https://api.example.com");
  await page.getByRole("link", { name: "broken" }).click();
  await sees(details(page), "the operator can see which");
});
