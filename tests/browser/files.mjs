import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { MARKUP, server } from "./server.mjs";
import { button, details, field, PHONE, pageTest, sees, signIn, tabLink, until } from "./tab.mjs";

const writer = (tenant) => server.token("--tenant", tenant, "--files", "write");
const titles = (page) => page.locator(".row-title").allTextContents();
const row = (page, title) => page.locator("a.row", { has: page.getByText(title, { exact: true }) }).first();
const dialog = (page) => page.getByRole("dialog");

function plant(tenant, files) {
  for (const [path, contents] of Object.entries(files)) server.write(`workspaces/${tenant}/${path}`, contents);
}

async function upload(page, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Upload").click()]);
  const given = ([name, text]) => ({ name, mimeType: "text/html", buffer: Buffer.from(text) });
  await chooser.setFiles(Object.entries(files).map(given));
}

pageTest("the tab is for those with access to files, and a reader cannot write", {}, async (page) => {
  plant("reads", { "report.txt": "report" });
  await signIn(page, server.token("--tenant", "reads", "--role", "admin"), "files");
  assert.equal(await tabLink(page, "Files").count(), 0);
  await button(page, "Sign out").click();
  await sees(page, "Or paste a token");
  await signIn(page, server.token("--tenant", "reads", "--files", "read"));
  await page.keyboard.press("6");
  await row(page, "report.txt").click();
  await button(page, "Download").waitFor();
  assert.equal(await page.getByRole("button", { name: /Upload|Delete|New folder/ }).count(), 0);
});

pageTest("a file goes into a new folder, and comes back unseen by the page", { failures: /404/ }, async (page) => {
  await page.addInitScript(() => {
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => {
      window.blobType = blob.type;
      return create(blob);
    };
  });
  const name = "<img src=x> 100% #1 é.html";
  await signIn(page, writer("round-trip"), "files");
  await button(page, "New folder").click();
  await field(page, "Name").fill("workspace");
  await page.keyboard.press("Enter");
  await sees(page, "It is made with its first file.");
  await upload(page, { [name]: MARKUP, empty: "" });
  await until(() => titles(page), [name, "empty"]);
  assert.equal(server.file("round-trip", `workspace/${name}`), MARKUP);

  await row(page, name).click();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  assert.equal(readFileSync(await download.path(), "utf8"), MARKUP);
  assert.match(download.suggestedFilename(), /100% #1 é\.html$/);
  assert.equal(await page.evaluate(() => window.blobType), "application/octet-stream");
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  await page.getByRole("link", { name: "Workspace", exact: true }).click();
  await until(() => titles(page), ["workspace/"]);
});

pageTest("only a yes replaces a file, and only the version that was asked about", { failures: /412/ }, async (page) => {
  plant("replaces", { a: "old", b: "old", c: "old", d: "old" });
  await signIn(page, writer("replaces"), "files");
  await upload(page, { a: "new", b: "new", c: "new", d: "new" });
  await sees(dialog(page), "/a");
  await page.keyboard.press("Enter");
  await sees(dialog(page), "/b");
  plant("replaces", { b: "someone else's" });
  await button(page, "Replace").click();
  await sees(dialog(page), "/c");
  await button(page, "Replace all").click();
  await sees(page, "Uploaded 2 of 4 files");
  await sees(page.locator(".transfer"), "read it again");
  assert.deepEqual(
    ["a", "b", "c", "d"].map((name) => server.file("replaces", name)),
    ["old", "someone else's", "new", "new"],
  );
});

pageTest("on a phone, a file and a folder are deleted after a yes", PHONE, async (page) => {
  plant("deletes", { "docs/a.txt": "a", "docs/deep/b.txt": "b", "kept.txt": "kept" });
  await signIn(page, writer("deletes"), "files");
  await row(page, "docs/").tap();
  await row(page, "a.txt").tap();
  await button(page, "Delete").tap();
  await button(page, "Keep").tap();
  assert.equal(server.file("deletes", "docs/a.txt"), "a");
  await button(page, "Delete").tap();
  await button(dialog(page), "Delete").click();
  await until(() => titles(page), ["deep/"]);
  await button(page, "Delete folder").tap();
  await sees(dialog(page), "with all that it holds");
  await button(dialog(page), "Delete").click();
  await until(() => titles(page), ["kept.txt"]);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
});

pageTest("a long folder is read in pages, and search finds names and text", { failures: /404/ }, async (page) => {
  plant("finds", Object.fromEntries(Array.from({ length: 205 }, (_, n) => [`note-${n}`, ""])));
  plant("finds", { "zoo/Zebra.md": "stripes", "zoo/keeper.txt": `one\nfeeds the zebra ${MARKUP}` });
  await signIn(page, writer("finds"), "files");
  await button(page, "Show more").click();
  await until(() => page.locator("a.row").count(), 206);
  await page.getByRole("searchbox").fill("zebra");
  await page.keyboard.press("Enter");
  await until(() => titles(page), ["Zebra.md", "keeper.txt"]);
  await sees(row(page, "keeper.txt"), "line 2");
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  await row(page, "keeper.txt").click();
  await details(page).getByRole("link", { name: "/zoo" }).click();
  await until(() => page.getByRole("searchbox").inputValue(), "");
});

pageTest("an upload goes to the tenant in the box, and no other sees it", { failures: /404/ }, async (page) => {
  plant("files-two", { "second.txt": "" });
  await signIn(page, server.token("--all-tenants", "--role", "admin", "--files", "write"), "files?tenant=files-one");
  await upload(page, { "first.txt": "one's" });
  await sees(page, "Uploaded 1 file");
  await row(page, "first.txt").click();
  await button(page, "Delete").waitFor();
  await field(page, "Tenant").fill("files-two");
  assert.ok((await button(page, "Upload").isHidden()) && (await button(page, "Delete").isHidden()));
  await page.keyboard.press("Enter");
  await until(() => titles(page), ["second.txt"]);
  await sees(details(page), "There is no such file");
  assert.equal(await page.getByText("Uploaded").count(), 0);
  assert.equal(server.file("files-one", "first.txt"), "one's");
});
