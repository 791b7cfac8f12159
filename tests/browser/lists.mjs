import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, pageTest, rowOf, sees, signIn, tabLink, until } from "./tab.mjs";

/** Oldest first. Runs that begin in one millisecond are in the order of their ids. */
async function hold(tenant, count, first = 0) {
  const held = [];
  for (let n = first; n < first + count; n++) held.push(await server.call(tenant, "waits_gated", { n }));
  return held.sort((one, other) => (one.run < other.run ? -1 : 1));
}

const decline = (outcome) => server.api(`waits/${outcome.waiting.id}/decline`, {});
const waitIds = (outcomes) => outcomes.map(({ waiting }) => waiting.id);
const runIds = (outcomes) => outcomes.map(({ run }) => run);
const idsOf = (rows) => rows.map((row) => row.dataset.id);
const lists = (page, ids) => until(() => page.locator("a.row").evaluateAll(idsOf), ids);

pageTest("120 waits are counted on every tab, and paged in either order", {}, async (page) => {
  const held = await hold("many", 120);
  const [oldest, newest] = [waitIds(held), waitIds(held).toReversed()];
  await signIn(page, server.approver("many"));
  await sees(page, "50 of 120 waiting");
  await lists(page, newest.slice(0, 50));
  assert.equal(await page.title(), "(120) witfold");
  await button(page, "Older").click();
  await lists(page, newest.slice(50, 100));
  await button(page, "Older").click();
  await lists(page, newest.slice(100));
  assert.ok(await button(page, "Older").isDisabled());
  await button(page, "Newer").click();
  await lists(page, newest.slice(50, 100));

  await field(page, "Order").selectOption("Oldest");
  await lists(page, oldest.slice(0, 50));
  await button(page, "Newer").click();
  await lists(page, oldest.slice(50, 100));

  await tabLink(page, "Tools").click();
  await decline(held[0]);
  await until(() => page.title(), "(119) witfold");
});

pageTest("a full page closes its rows, and shows a run's next wait", {}, async (page) => {
  await hold("full", 2);
  const rounds = await server.call("full", "waits_rounds", { n: 2 });
  const [last] = await hold("full", 49, 2);
  await signIn(page, server.approver("full"));
  await sees(page, "50 of 52 waiting");

  // Among the newest 50, these take the places of the two that are answered next.
  await hold("full", 5, 100);
  await button(page, "5 new ↓").click();
  await decline(last);
  await sees(rowOf(page, last), "Closed");
  const next = await server.api(`waits/${rounds.waiting.id}/resume`, { answer: 1 });
  await sees(rowOf(page, rounds), "Closed");
  await sees(rowOf(page, next), "Input");
  assert.equal(await page.locator("a.row.closed").count(), 2);
});

pageTest("no run is skipped between pages while new ones arrive", {}, async (page) => {
  const before = runIds(await hold("skips", 55)).toReversed();
  await signIn(page, server.approver("skips"), "runs");
  await sees(page, "50 of 55 runs");
  const since = runIds(await hold("skips", 10, 100)).toReversed();
  await sees(page, "60 of 65 runs");
  await button(page, "Older").click();
  await lists(page, before.slice(50));
  await button(page, "Newer").click();
  await lists(page, before.slice(0, 50));
  await button(page, "Newer").click();
  await lists(page, [...since, ...before.slice(0, 40)]);
});

pageTest("a flood of new waits closes no row, and goes on to the next page", {}, async (page) => {
  const [first, second] = await hold("flood", 2);
  await signIn(page, server.approver("flood"));
  await sees(page, "2 waiting");
  const flood = await hold("flood", 205, 2);
  await decline(first);
  await sees(page, "200 of 206 waiting");
  assert.deepEqual(await page.locator("a.row.closed").evaluateAll(idsOf), waitIds([first]));
  await lists(page, waitIds([second, first, ...flood.slice(0, 199)]));
  await button(page, "Newer").click();
  await lists(page, waitIds(flood.slice(-50)).toReversed());
});

pageTest("a run that leaves the filter shows its new state", {}, async (page) => {
  const [approved, declined] = await hold("stale", 2);
  await signIn(page, server.approver("stale"), "runs");
  await field(page, "State").selectOption("Waiting");
  await page.waitForURL(/state=waiting/);
  await lists(page, [declined.run, approved.run]);
  await server.api(`waits/${approved.waiting.id}/approve`, {});
  await decline(declined);
  await until(() => page.locator("a.row .badge").allTextContents(), ["Declined", "Done"]);
  await sees(page, "0 runs");
});

pageTest("rows name the input and the caller, and filters outlast Back and a reload", {}, async (page) => {
  const [first, second] = await hold("sought", 2, 4711);
  const asked = await server.call("sought", "waits_question");
  await hold("sought-not", 1);
  await signIn(page, server.admin);
  await field(page, "Tenant").fill("soug");
  const suggested = () => page.locator("datalist option").evaluateAll((all) => all.map(({ value }) => value));
  await until(suggested, ["sought", "sought-not"]);
  await field(page, "Tenant").fill("sought");
  await lists(page, waitIds([asked, second, first]));
  await sees(rowOf(page, first).locator(".row-line"), "4711");
  await sees(rowOf(page, first).locator(".caller"), /^api/);
  await page.getByRole("searchbox").fill(second.run.slice(-8));
  await lists(page, waitIds([second]));
  await page.getByRole("searchbox").fill("GATED");
  await lists(page, waitIds([second, first]));
  await field(page, "Order").selectOption("Oldest");

  async function isStillFiltered() {
    await lists(page, waitIds([first, second]));
    const values = await page.locator(".toolbar :is(input, select)").evaluateAll((all) => all.map((it) => it.value));
    assert.deepEqual(values, ["GATED", "sought", "oldest"]);
  }
  await isStillFiltered();
  await rowOf(page, first).click();
  await details(page).getByRole("link", { name: "Timeline" }).click();
  await field(page, "State").waitFor();
  await page.goBack();
  await isStillFiltered();
  await page.reload();
  await isStillFiltered();
  await tabLink(page, "Tools").click();
  await tabLink(page, "Inbox").click();
  await isStillFiltered();
});

pageTest("a list shows its error or its rows, and never both", { failures: /400/ }, async (page) => {
  const held = await hold("mixed", 1);
  await signIn(page, server.admin, "inbox?tenant=mixed");
  await lists(page, waitIds(held));
  await field(page, "Tenant").fill("x".repeat(300));
  await page.locator(".rows .notice").waitFor();
  assert.deepEqual([await page.locator("a.row").count(), await page.locator(".pager > span").textContent()], [0, ""]);
  await field(page, "Tenant").fill("mixed");
  await lists(page, waitIds(held));
  assert.equal(await page.locator(".rows .notice").count(), 0);
});

pageTest("a notification's link opens its wait, closed or not, after signing in", { failures: /404/ }, async (page) => {
  const first = await server.call("notified", "waits_rounds", { n: 2 });
  const second = await server.api(`waits/${first.waiting.id}/resume`, { answer: 1 });
  await signIn(page, server.approver("notified"), `inbox/${first.run}.2`);
  await button(page, "Send answer").waitFor();
  assert.equal(await page.locator("a.row[aria-current]").getAttribute("data-id"), second.waiting.id);

  await page.goto(`/#/inbox/${first.run}.1`);
  await sees(details(page), "Answered by api");
  await page.goBack();
  await page.waitForURL(`**/${second.waiting.id}`);
  await page.goto(`/#/inbox/${first.run}.3`);
  await sees(details(page), "This run has no wait number 3.");
  const [foreign] = await hold("not-notified", 1);
  await page.goto(`/#/inbox/${foreign.run}.1`);
  await sees(details(page), "no stored run");
});
