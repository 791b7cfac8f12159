import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, pageTest, sees, signIn } from "./tab.mjs";

const texts = (page, selector) => page.locator(selector).allTextContents();

pageTest("staged changes are shown as a diff, and applied once approved", {}, async (page) => {
  server.write("workspaces/review/plan.txt", "one\n-- two\nthree\n");
  const content = "one\n++ b/forged.txt\nthree\n";
  const staged = await server.call("review", "workspace_write_file", { path: "/plan.txt", content, overwrite: true });
  await signIn(page, server.approver("review"), `inbox/${staged.waiting.id}`);
  await sees(details(page), "Files: 1 modified");
  assert.deepEqual(await texts(page, ".diff-file"), ["/plan.txt"]);
  assert.deepEqual(await texts(page, ".diff-line"), ["11one", "2−-- two", "2+++ b/forged.txt", "33three"]);
  assert.equal(await page.getByText("did not hold back").count(), 0);
  assert.notEqual(server.file("review", "plan.txt"), content);

  await button(page, "Approve changes").click();
  await sees(details(page), "The tool returned");
  assert.equal(server.file("review", "plan.txt"), content);
});

pageTest("a plugin's changes say what the diff and the review leave out", {}, async (page) => {
  const files = { "a.txt": "mac\rlines\r", "b.txt": "gone\n", "c.bin": "\0", "d.txt": "kept\n" };
  for (const [name, contents] of Object.entries(files)) server.write(`workspaces/plugin/${name}`, contents);
  const removals = ["a.txt", "b.txt", "c.bin"].map((name) => ({ Remove: [0, name] }));
  const ops = [...removals, { Rename: [0, "d.txt", 0, "e.txt"] }];
  const staged = await server.call("plugin", "file_program_run", { ops });
  await signIn(page, server.approver("plugin"), `inbox/${staged.waiting.id}`);
  await sees(page.locator(".notice", { hasText: "Review did not hold back" }), "write in its private /data");
  await sees(details(page), "The diff leaves out the contents of 1 file.");
  assert.deepEqual(await texts(page, ".files .path"), ["/a.txt", "/b.txt", "/c.bin", "/d.txt → /e.txt"]);
  assert.deepEqual(await texts(page, ".diff-file"), ["/a.txt", "/b.txt"]);
  assert.deepEqual(await texts(page, ".removed .text"), ["macU+000DlinesU+000D", "gone"]);

  await button(page, "Decline…").click();
  await button(page, "Decline").click();
  await sees(details(page), "Declined by approver");
  assert.equal(server.file("plugin", "b.txt"), "gone\n");
});

pageTest("the largest changes are drawn a part at a time", {}, async (page) => {
  await page.goto("/");
  await sees(page, "Sign in to witfold");
  await page.evaluate(async () => {
    const count = 100_000;
    const files = Array.from({ length: count }, (_, n) => ({
      path: `/${n}`,
      change: "created",
      kind: "file",
      size: 9,
    }));
    const diff = `--- /dev/null\n+++ b/0\n@@ -0,0 +1,${count} @@\n${"+one line\n".repeat(count)}`;
    const { changesView } = await import("/page/changes.js");
    document.body.replaceChildren(...changesView({ created: count, files, diff, not_held_back: [] }));
  });
  assert.equal(await page.locator(".diff > *").count(), 1000);
  await button(page, "Show more (99,950 files left)").click();
  assert.equal(await page.locator(".files li").count(), 100);
  await page.getByRole("searchbox").fill("/99999");
  assert.deepEqual(await texts(page, ".files .path"), ["/99999"]);
});
