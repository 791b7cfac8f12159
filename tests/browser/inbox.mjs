import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, PHONE, pageTest, rowOf, sees, signIn, untilEnabled } from "./tab.mjs";

const statusOf = async (outcome) => (await server.api(`runs/${outcome.run}`)).status;

pageTest("a wait arrives, is approved, and its run has a timeline", {}, async (page) => {
  await signIn(page, server.approver("arrival"));
  await sees(page, "Nothing is waiting");
  const held = await server.call("arrival", "waits_gated", { n: 7 });
  await rowOf(page, held).click();
  assert.equal(await page.title(), "(1) witfold");
  await sees(details(page), "waits_gated needs approval before it runs");
  await button(page, "Approve").click();
  await sees(details(page), "The tool returned");
  assert.equal(server.file("arrival", "log"), "gated 7\n");

  await page.getByRole("link", { name: "See the run" }).click();
  await sees(page.locator(".timeline"), "Done");
  assert.match(
    (await page.locator(".timeline li > span").allTextContents()).join("\n"),
    /^Started by api.*\nwaits_gated needs approval before it runs\nApproved by approver.*\nDone$/,
  );
  await page.getByText("The tool's input").click();
  await sees(page.locator(".timeline .value"), "7");
});

pageTest("the keyboard alone approves and declines", {}, async (page) => {
  const first = await server.call("keys", "waits_gated", { n: 1 });
  const second = await server.call("keys", "waits_gated", { n: 2 });
  await signIn(page, server.approver("keys"), "inbox?order=oldest");
  await rowOf(page, second).waitFor();

  await page.keyboard.press("j");
  await untilEnabled(button(page, "Approve"));
  await page.keyboard.press("a");
  assert.equal(await statusOf(first), "waiting");
  await page.keyboard.press("Control+Shift+Enter");
  await sees(details(page), "The tool returned");

  await page.keyboard.press("j");
  await untilEnabled(button(page, "Approve"));
  await page.keyboard.press("d");
  await page.keyboard.type("ask again\n");
  await sees(details(page), "Declined by approver");
  await page.locator(".ending:focus").waitFor();
  assert.match((await server.api(`runs/${second.run}`)).error.message, /ask again/);
  assert.equal(server.file("keys", "log"), "gated 1\n");

  await page.keyboard.press("?");
  await sees(page.getByRole("dialog"), "Begin to decline");
});

pageTest("waits that come and go move no row, and take no other's answer", {}, async (page) => {
  const hold = (n) => server.call("steady", "waits_gated", { n });
  const [first, second] = [await hold(1), await hold(2)];
  await signIn(page, server.approver("steady"));
  await rowOf(page, first).click();
  await untilEnabled(button(page, "Approve"));
  await page.keyboard.press("a");
  const places = () => Promise.all([rowOf(page, first), rowOf(page, second)].map((it) => it.boundingBox()));
  const before = await places();

  const third = await hold(3);
  await server.api(`waits/${first.waiting.id}/decline`, {});
  await rowOf(page, third).waitFor();
  await sees(details(page), "Declined by api");
  assert.deepEqual(await places(), before);
  await page.keyboard.press("Control+Shift+Enter");

  await page.keyboard.press("Escape");
  await page.keyboard.press("r");
  await rowOf(page, first).waitFor({ state: "detached" });
  await sees(page, "2 waiting");
  assert.deepEqual([await statusOf(second), await statusOf(third)], ["waiting", "waiting"]);
});

pageTest("a half-filled form outlasts a restart and a look elsewhere", { failures: /net::ERR_/ }, async (page) => {
  const expense = await server.call("restart", "expenses_submit", { item: "desk", amount: 300 });
  await signIn(page, server.approver("restart"), `inbox/${expense.waiting.id}`);
  await field(page, "comment").fill("half a thou");

  await server.stop();
  await sees(page, "Reconnecting…");
  await server.restart();
  const held = await server.call("restart", "waits_gated");
  await rowOf(page, held).waitFor();
  await sees(page, /^Live$/);
  await page.keyboard.type("ght");

  await rowOf(page, held).click();
  await button(page, "Approve").waitFor();
  await rowOf(page, expense).click();
  assert.equal(await field(page, "comment").inputValue(), "half a thought");
});

pageTest("a run is cancelled from its timeline", {}, async (page) => {
  const held = await server.call("cancel", "waits_gated");
  await signIn(page, server.approver("cancel"), "runs");
  await page.locator("a.row").click();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Cancel the run…").click();
  await sees(page.locator(".timeline"), "Cancelled by approver");
  await sees(page.locator("a.row"), "Cancelled");
  assert.equal(await statusOf(held), "failed");
});

pageTest("a phone shows one pane, no wider than itself", PHONE, async (page) => {
  const held = await server.call("phone", "command_run", { stdin: "hold", args: ["x".repeat(300)] });
  await signIn(page, server.approver("phone"));
  await rowOf(page, held).tap();
  await button(page, "Approve").waitFor();
  assert.ok(await rowOf(page, held).isHidden());
  for (const part of [page.locator("html"), details(page)]) {
    assert.equal(await part.evaluate((element) => element.scrollWidth), PHONE.viewport.width);
  }
  await page.getByRole("link", { name: "‹ Inbox" }).tap();
  await rowOf(page, held).waitFor();
});
