import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, pageTest, pasteToken, rowOf, sees, signIn } from "./tab.mjs";

const stored = (page) => page.evaluate(() => [Object.values(localStorage), Object.values(sessionStorage)]);

// A poll that is under way as the session ends gets 401.
pageTest("a link signs in once, and signing out ends its session", { failures: /40[13]/ }, async (page) => {
  await page.goto(server.signInLink);
  await sees(page, "admin · all tenants");
  assert.equal(page.url(), `${server.url}/`);
  assert.deepEqual(await page.context().cookies(), []);
  const [[token]] = await stored(page);
  const status = async () =>
    (await fetch(`${server.url}/v1/me`, { headers: { authorization: `Bearer ${token}` } })).status;
  assert.equal(await status(), 200);

  await page.reload();
  await Promise.all([page.waitForEvent("load"), button(page, "Sign out").click()]);
  await sees(page, "Sign in to witfold");
  assert.deepEqual(await stored(page), [[], []]);
  assert.equal(await status(), 401);

  await page.goto(server.signInLink);
  await sees(page.getByRole("alert"), "has been used or has expired");
});

pageTest("a pasted token lasts for the tab, and until it is revoked", { failures: /401/ }, async (page) => {
  await page.goto("/");
  await page.getByLabel("Or paste a token").fill("wft_0000");
  await button(page, "Sign in").click();
  await sees(page.getByRole("alert"), "unknown, revoked or expired");

  const token = server.approver("revoked");
  await signIn(page, token, "inbox");
  assert.deepEqual(await stored(page), [[], [token]]);
  server.cli("token", "revoke", token);
  await sees(page.getByRole("alert"), "You were signed out");
  assert.deepEqual(await stored(page), [[], []]);
});

pageTest("a caller gets only the actions that it may use", {}, async (page) => {
  const held = await server.call("caller", "waits_gated");
  const asked = await server.call("caller", "waits_question");
  await signIn(page, server.token("--tenant", "caller"));
  assert.deepEqual((await page.getByRole("navigation").innerText()).match(/[a-z]+/gi), ["Inbox", "Runs", "Tools"]);

  await rowOf(page, held).click();
  await sees(page, "cannot answer a wait of kind approval");
  assert.equal(await details(page).getByRole("button").count(), 0);

  await rowOf(page, asked).click();
  await button(page, "Decline…").click();
  await page.getByLabel("Reason").fill("not now");
  await button(page, "Decline").click();
  await sees(details(page), "declined: not now");
});

const newLink = () => `${server.url}/${new URL(Object.values(server.cli("token", "link"))[0], server.url).hash}`;

/** Leaves a draft in a tool's form and in a wait's, and a search in the history. */
async function leaveDrafts(page, asked) {
  await page.goto("/#/tools/expenses_submit?search=expenses");
  await field(page, "item").fill("private");
  await page.goto(`/#/inbox/${asked.waiting.id}`);
  await field(page, "name").fill("private");
}

async function findsNoDrafts(page, asked, query = "") {
  await page.goto(`/#/inbox/${asked.waiting.id}`);
  assert.equal(await field(page, "name").inputValue(), "");
  await page.goto(`/#/tools/expenses_submit${query}`);
  assert.equal(await field(page, "item").inputValue(), "");
}

pageTest("after a token is revoked, the next person finds nothing of the last", { failures: /401/ }, async (page) => {
  const asked = await server.call("handover", "waits_question");
  const token = server.approver("handover");
  await signIn(page, token);
  await leaveDrafts(page, asked);
  server.cli("token", "revoke", token);
  await sees(page.getByRole("alert"), "You were signed out");
  await pasteToken(page, server.approver("handover"));

  await page.goBack();
  await rowOf(page, asked).waitFor();
  assert.equal(page.url(), `${server.url}/`);
  await findsNoDrafts(page, asked);
});

pageTest("a sign-in link in another person's tab finds nothing of theirs", {}, async (page) => {
  const asked = await server.call("taken", "waits_question");
  await signIn(page, server.approver("taken"));
  await leaveDrafts(page, asked);
  await page.goto(newLink());
  await sees(page, "admin · all tenants");
  await findsNoDrafts(page, asked, "?tenant=taken");
});

pageTest(
  "signing out never lands in the operator's session, and ends it in every tab",
  { failures: /401/ },
  async (page) => {
    await signIn(page, server.approver("guest"));
    const [operator, second] = [await page.context().newPage(), await page.context().newPage()];
    await operator.goto(newLink());
    await sees(operator, "admin · all tenants");

    await button(page, "Sign out").click();
    await sees(page, "Sign in to witfold");
    await page.reload();
    await sees(page, "Sign in to witfold");

    await second.goto("/");
    await sees(second, "admin · all tenants");
    // The server is not told, so only the browser can end the other tab's session.
    await operator.route("**/v1/sign-out", (route) => route.fulfill({ status: 401 }));
    await button(operator, "Sign out").click();
    await sees(operator.getByRole("alert"), "could not be told");
    await sees(second.getByRole("alert"), "signed out in another tab");
  },
);

pageTest("someone who came for a wait gets to it by a sign-in link too", {}, async (page) => {
  const held = await server.call("detour", "waits_gated");
  await page.goto(`/#/inbox/${held.run}.1`);
  await sees(page, "Sign in to witfold");
  await page.goto(newLink());
  await sees(details(page), "waits_gated needs approval before it runs");
});
