import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, pageTest, rowOf, sees, signIn } from "./tab.mjs";
import { holdBack, openWait, runOf, texts, writeWorkspace, writing, yesButton } from "./waits.mjs";

const ending = (page) => page.locator(".ending");
const leaveOut = (page, path) => page.locator(".file-list").getByLabel(`Leave out ${path}`, { exact: true });
const openTimeline = (page) => page.getByRole("link", { name: "See the run" }).click();

pageTest("whoever answers second sees the answer that counted", { failures: /409/ }, async (page) => {
  const release = await holdBack(page, "**/v1/runs/*");
  const expense = await openWait(page, "second", "expenses_submit", { item: "desk", amount: 300 });
  await field(page, "Yes").check();
  await server.api(`waits/${expense.waiting.id}/resume`, { answer: { approved: false, comment: "too dear" } });
  await yesButton(page).click();
  await sees(details(page), "Your answer did not count.");
  release();
  await sees(details(page), "Answered by api");
  assert.deepEqual(await texts(ending(page).locator("section").first(), "dd"), ["false", "too dear"]);
  assert.equal(await details(page).locator("form, [role=alert]").count(), 0);
  await sees(details(page), "Your answer did not count.");
});

pageTest("changes that end in a conflict do not stay approved", {}, async (page) => {
  writeWorkspace("conflict", { "a.txt": "old\n" });
  const staged = await openWait(page, "conflict", "file_program_run", writing({ "a.txt": "the tool's\n" }));
  writeWorkspace("conflict", { "a.txt": "someone else's\n" });
  await yesButton(page).click();
  await sees(details(page), /Approved by approver.*, but applying the changes failed: conflict/);
  assert.equal(await details(page).locator("header .badge").textContent(), "Conflict");
  await sees(rowOf(page, staged), "Conflict");
});

pageTest("an error goes once it is out of date", { failures: /400|503/ }, async (page) => {
  const held = await openWait(page, "stale", "waits_rounds", { n: 1 });
  await field(page, "Answer").fill("1.5");
  await yesButton(page).click();
  await sees(page.getByRole("alert"), "This was not accepted");
  await field(page, "Answer").fill("one");
  await yesButton(page).click();
  assert.deepEqual(await texts(details(page), ".fault, .notice"), ["Enter a number, such as 12 or 0.5."]);

  await page.getByRole("link", { name: "Timeline" }).click();
  await page.route("**/cancel", (route) => route.fulfill({ status: 503 }));
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Cancel the run…").click();
  await sees(page.getByRole("alert"), "503");
  await server.api(`waits/${held.waiting.id}/resume`, { answer: 1 });
  await sees(details(page), "The tool returned");
  assert.deepEqual(await texts(details(page), ".notice"), []);
});

pageTest("a closed wait shows what was asked and decided, after a reload too", {}, async (page) => {
  const first = await server.call("closed", "waits_rounds", { n: 2 });
  const second = await server.api(`waits/${first.waiting.id}/resume`, { answer: 41 });
  await server.api(`waits/${second.waiting.id}/decline`, { reason: "enough" });
  await signIn(page, server.approver("closed"), `inbox/${second.waiting.id}`);
  await sees(details(page), "Declined by api");
  await sees(ending(page).locator("section"), "enough");
  await sees(page.locator(".tool-says"), "A number?");
  // The timeline has this input only with the first wait.
  assert.deepEqual(await texts(details(page), "article > section :is(dt, dd)"), ["n", "2"]);

  await page.goto(`/#/inbox/${first.waiting.id}`);
  await page.reload();
  await sees(details(page), "Answered by api");
  await sees(ending(page).locator("section"), "41");
});

pageTest("a wait and a run that are opened during an outage recover", { failures: /net::ERR_/ }, async (page) => {
  const held = await server.call("outage", "waits_gated");
  await signIn(page, server.approver("outage"));
  for (const [route, sight] of [
    [`inbox/${held.waiting.id}`, "Decline…"],
    [`runs/${held.run}`, "Cancel the run…"],
  ]) {
    await page.route("**/v1/**", (route) => route.abort());
    const failure = page.waitForEvent("requestfailed", (request) => request.url().endsWith(route.split("/")[1]));
    await page.goto(`/#/${route}`);
    await failure;
    await sees(details(page), "Loading…");
    await page.unroute("**/v1/**");
    await button(page, sight).waitFor();
  }
});

pageTest("a decline's reason is kept while one looks elsewhere", {}, async (page) => {
  const other = await server.call("reason", "waits_gated", { n: 1 });
  const held = await openWait(page, "reason", "waits_gated", { n: 2 });
  await page.keyboard.type("dlet me check");
  await rowOf(page, other).click();
  await button(page, "Decline…").waitFor();
  await rowOf(page, held).click();
  await button(page, "Decline").click();
  await sees(ending(page).locator("section"), "let me check");
});

pageTest("an input is edited, and then approved", { failures: /400/ }, async (page) => {
  const other = await server.call("edit", "waits_gated", { n: 1 });
  const held = await openWait(page, "edit", "waits_gated", { n: 500 });
  await button(page, "Edit the input…").click();
  await field(page, "n").fill("-5");
  await yesButton(page).click();
  await sees(page.locator(".fault"), "`n` is less than the minimum");
  await field(page, "n").fill("5");
  assert.deepEqual(await texts(page, ".edits :is(code, .diff-line)"), ["n", "−500", "+5"]);

  await rowOf(page, other).click();
  await button(page, "Edit the input…").waitFor();
  await holdBack(page, "**/options");
  await rowOf(page, held).click();
  await sees(details(page), "Runs with your edits.");
  await yesButton(page).click();
  await sees(details(page), "The tool returned");
  assert.equal(server.file("edit", "log"), "gated 5\n");
  assert.deepEqual(await texts(page, ".edits .diff-line"), ["−500", "+5"]);
  await openTimeline(page);
  await sees(page.locator(".timeline"), "The input was edited");
  assert.deepEqual(await texts(page, ".edits .diff-line"), ["−500", "+5"]);
});

pageTest("an input that is left as it was is not sent as an edit", {}, async (page) => {
  const held = await openWait(page, "unedited", "command_run", { stdin: "hold", args: ["", "a\r\nb"] });
  await button(page, "Edit the input…").click();
  await field(page, "stdin").fill("changed");
  await button(page, "Discard edits").click();
  await button(page, "Edit the input…").click();
  await sees(details(page), "Nothing is changed.");
  await yesButton(page).click();
  await sees(details(page), "Approved by approver");
  assert.ok(!("input" in (await runOf(held)).timeline[2]));
});

pageTest("a plain approval does not wait for the other ways", { failures: /503/ }, async (page) => {
  await page.route("**/options", (route) => route.fulfill({ status: 503 }));
  await openWait(page, "plain", "waits_gated");
  await yesButton(page).click();
  await sees(details(page), "The tool returned");
});

pageTest("files are left out, with those that depend on them", {}, async (page) => {
  writeWorkspace("leave", { "old/keep.txt": "keep\n", "old/drop.txt": "drop\n" });
  const first = [
    { Remove: [0, "old/keep.txt"] },
    { Remove: [0, "old/drop.txt"] },
    { RemoveFolder: [0, "old"] },
    { MakeFolder: [0, "new"] },
  ];
  const files = { "new/a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n" };
  const staged = await openWait(page, "leave", "file_program_run", writing(files, first));
  await leaveOut(page, "/old/keep.txt").check();
  await leaveOut(page, "/new/").check();
  await page.locator(".diff").getByLabel("Leave out /c.txt").check();
  await leaveOut(page, "/c.txt").uncheck();
  await sees(details(page), "Leaves out 4 of 7 changes. Deletes 1 file.");
  const struck = async () => (await texts(page, ".file-list li:has(.is-out) .path")).sort();
  const foreseen = await struck();

  await yesButton(page).click();
  await sees(details(page), "4 paths left out");
  assert.deepEqual((await runOf(staged)).timeline[2].left_out.sort(), foreseen);
  assert.deepEqual([server.file("leave", "old/keep.txt"), server.file("leave", "c.txt")], ["keep\n", "c\n"]);
  await page.reload();
  await sees(details(page), "4 paths left out");
  assert.deepEqual(await struck(), foreseen);
  await openTimeline(page);
  await sees(page.locator(".timeline .left-out"), "/new/a.txt");
});

pageTest("an approver stops the asking for a while", {}, async (page) => {
  await openWait(page, "while", "waits_gated", { n: 1 });
  await field(page, "For 1 hour").check();
  assert.deepEqual(await texts(page, ".choices label"), ["No", "For 15 minutes", "For 1 hour", "For 8 hours"]);
  await sees(details(page), "Stops asking for 1 hour.");
  await yesButton(page).click();
  await sees(ending(page), "waits_gated was approved for 1 hour.");
  assert.equal((await server.call("while", "waits_gated", { n: 2 })).status, "done");
  await openTimeline(page);
  await sees(page.locator(".timeline"), "waits_gated was approved for 1 hour.");
});

pageTest("an approver stops the asking for the rest of a run", {}, async (page) => {
  const calls = [1, 2].map((n) => ({ tool: "waits_gated", input: { n } }));
  await openWait(page, "rest", "calls_tools_each", { calls });
  await field(page, "For the rest of this run").check();
  await yesButton(page).click();
  await sees(ending(page), "waits_gated was approved for the rest of this run.");
  await sees(ending(page), "The tool returned");
  assert.equal(server.file("rest", "log"), "gated 1\ngated 2\n");
});
