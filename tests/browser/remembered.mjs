import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, pageTest, sees, signIn } from "./tab.mjs";

pageTest("an approver sees a remembered approval, and revokes it", {}, async (page) => {
  for (const tenant of ["recalls", "recalls-too"]) {
    const held = await server.call(tenant, "waits_gated", { n: 1 });
    await server.api(`waits/${held.waiting.id}/approve`, { remember: "1h" });
  }
  const statusOfCall = async (tenant) => (await server.call(tenant, "waits_gated", { n: 2 })).status;
  assert.equal(await statusOfCall("recalls"), "done");
  await signIn(page, server.approver("recalls"));
  await page.keyboard.press("5");
  await page.getByRole("link", { name: "waits_gated" }).click();
  await sees(details(page), /^api/);
  await button(page, "Revoke").click();
  await sees(page.locator("a.row"), "Revoked");
  assert.deepEqual([await statusOfCall("recalls"), await statusOfCall("recalls-too")], ["waiting", "done"]);

  await button(page, "Refresh").click();
  await sees(page, "No approval is remembered");
});
