import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { server } from "./server.mjs";
import { button, details, pageTest, sees, signIn, until } from "./tab.mjs";

const row = (page, name) => page.locator(`a.row[data-id="${name}"]`);

/** The host takes a moment to notice a change, and the tab is not live. */
async function untilMarked(page, name, mark) {
  async function markAfterRefresh() {
    await Promise.all([page.waitForResponse("**/v1/plugins"), button(page, "Refresh").click()]);
    return row(page, name).locator(".badge").allTextContents();
  }
  await until(markAfterRefresh, [mark]);
}

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

pageTest("a plugin that lacks a grant is marked, with the command that gives it", CLIPBOARD, async (page) => {
  await server.withChanges("", { "plugins/lacking.wasm": readFileSync("target/examples/expenses.wasm") }, async () => {
    await signIn(page, server.admin, "plugins/lacking");
    await untilMarked(page, "lacking", "Needs a grant");
    await sees(details(page), "To write in /workspace");
    await button(page, "Copy").click();
    await button(page, "Copied").waitFor();
    const [program, ...args] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
    assert.equal(program, "witfold");
    server.cli(...args, "--yes");
    await untilMarked(page, "lacking", "Loaded");
    assert.equal(await page.locator(".remedy").count(), 0);
  });
});

pageTest("every broken file and server has a remedy", {}, async (page) => {
  const good = readFileSync("target/examples/expenses.wasm");
  const files = {
    "plugins/empty.wasm": "",
    "plugins/cut.wasm": good.subarray(0, 5000),
    "plugins/core.wasm": "\0asm\x01\0\0\0",
    "plugins/pinned.wasm": good,
  };
  const policy = `
    [plugins.pinned]
    sha256 = "${"0".repeat(64)}"
    [servers.absent]
    command = "./no-such-program"
    [servers.unset]
    command = "cat"
    env = { KEY = "{env.WITFOLD_NOT_SET}" }
  `;
  const remedies = {
    empty: /\b(build|copy|replace|remove)\b/i,
    cut: /\b(build|copy|replace|remove)\b/i,
    core: /build it for/,
    pinned: /restore the file or change `sha256`/,
    absent: /install|`command`/,
    unset: /WITFOLD_NOT_SET.*set it/,
  };
  await server.withChanges(policy, files, async () => {
    await signIn(page, server.admin, "plugins");
    for (const [name, remedy] of Object.entries(remedies)) {
      await untilMarked(page, name, `plugins/${name}.wasm` in files ? "Does not load" : "Not available");
      await row(page, name).click();
      await sees(details(page).locator("h2"), name);
      assert.match(await details(page).locator(".notice").textContent(), remedy);
    }
  });
});

pageTest("a failed refresh leaves nothing old on show", { failures: /net::ERR_/ }, async (page) => {
  for (const route of ["plugins/expenses", "tools/expenses_submit"]) {
    if (route.startsWith("plugins")) await signIn(page, server.admin, route);
    else await page.goto(`/#/${route}`);
    await sees(details(page), "What the plugin may use");
    await page.route("**/v1/plugins", (request) => request.abort(), { times: 1 });
    await button(page, "Refresh").click();
    await sees(details(page), "The server did not reply.");
    assert.equal(await page.locator("a.row, .capabilities").count(), 0);
    await button(page, "Refresh").click();
    await sees(details(page), "What the plugin may use");
    assert.equal(await page.getByText("The server did not reply.").count(), 0);
  }
});
