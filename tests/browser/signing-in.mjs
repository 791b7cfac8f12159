import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, pageTest, rowOf, sees, signIn } from "./tab.mjs";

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
