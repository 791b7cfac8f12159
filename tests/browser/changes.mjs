import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, pageTest, sees, signIn } from "./tab.mjs";
import { openWait, texts, writeWorkspace, writing } from "./waits.mjs";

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
  assert.deepEqual(await texts(page, ".removed .text"), ["macU+000DlinesU+000Dno newline", "gone"]);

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
  assert.equal(await page.locator(".diff-line").count(), 200);
  await button(page, "Show more (99,950 files left)").click();
  assert.equal(await page.locator(".files li").count(), 100);
  await button(page, "Show the next files").click();
  assert.equal(await page.locator(".files li").count(), 200);
  await page.getByRole("searchbox").fill("/99999");
  assert.deepEqual(await texts(page, ".files .path"), ["/99999"]);
});

async function openEdits(page, tenant, before, after, first) {
  writeWorkspace(tenant, before);
  await openWait(page, tenant, "file_program_run", writing(after, first));
}

const diffOf = (page, path) => page.locator(".diff", { has: page.locator(".diff-file", { hasText: path }) });

pageTest("the changed part of a line is marked, and the rest of a long one is folded", {}, async (page) => {
  const long = (...parts) => `${["", ...parts, ""].join("x".repeat(7000))}\n`;
  const before = { "code.txt": "pay(alice, 10)\n\tdone()\nend\n", "long.txt": long("1", "2") };
  const after = { "code.txt": "// new\npay(mallory, 10)\n    done()\nend \n", "long.txt": long("3", "4") };
  await openEdits(page, "marks", before, after);
  assert.deepEqual(await texts(diffOf(page, "code"), ".removed mark"), ["alice", "\t"]);
  assert.deepEqual(await texts(diffOf(page, "code"), ".added mark"), ["mallory", "    ", " "]);
  assert.deepEqual(await texts(diffOf(page, "code"), ":is(.tab, .spaces)"), ["\t", "    ", " "]);

  assert.deepEqual(await texts(diffOf(page, "long"), "mark"), ["1", "2", "3", "4"]);
  const added = diffOf(page, "long").locator(".added .text");
  assert.ok((await added.textContent()).length < 400);
  for (let fold = 0; fold < 3; fold++) await added.getByRole("button").first().click();
  assert.equal(`${await added.textContent()}\n`, after["long.txt"]);
});

pageTest("marks leave unmarked only what both sides have", {}, async (page) => {
  await page.goto("/");
  const wrong = await page.evaluate(async () => {
    const { changedStretches } = await import("/page/line-changes.js");
    let state = 1;
    const below = (limit) => {
      state = (state * 48_271) % 2_147_483_647;
      return state % limit;
    };
    const piece = () => ["a", "bb", " ", "\t", ",", "😀", "😁"][below(7)];
    const unmarked = (line, stretches) =>
      stretches.reduceRight((rest, { start, end }) => rest.slice(0, start) + rest.slice(end), line);
    const isWithin = (part, whole) => {
      let at = 0;
      return [...part].every((character) => {
        at = whole.indexOf(character, at) + 1;
        return at > 0;
      });
    };
    return Array.from({ length: 300 }, (_, round) => {
      const pieces = Array.from({ length: round % 50 === 0 ? 3000 : below(30) }, piece);
      return [pieces.join(""), pieces.map((same) => (below(4) === 0 ? piece().repeat(below(3)) : same)).join("")];
    }).filter(([before, after]) => {
      const [[removed], [added]] = changedStretches([before], [after]);
      const [old, fresh] = [unmarked(before, removed), unmarked(after, added)];
      const isMarked = removed.length + added.length > 0;
      return !(
        isWithin(old, after) &&
        isWithin(fresh, before) &&
        old.isWellFormed() &&
        isMarked === (before !== after)
      );
    });
  });
  assert.deepEqual(wrong, []);
});

pageTest("a CRLF file says so once, and a line that ends otherwise is flagged", {}, async (page) => {
  await openEdits(page, "crlf", { "a.txt": "one\r\ntwo\r\nthree\r\n" }, { "a.txt": "one\r\n2\r\nthree\n" });
  assert.deepEqual(await texts(page, ".diff summary .badge"), ["Modified", "CRLF"]);
  assert.deepEqual(await texts(page, ".diff-line .text"), ["one", "two", "three", "2", "threeLF"]);
});

pageTest("a rename with edits is one change", {}, async (page) => {
  const text = "one\ntwo\nthree\nfour\n";
  const rename = [{ Rename: [0, "old.txt", 0, "new.txt"] }];
  await openEdits(page, "rename", { "old.txt": text }, { "new.txt": `${text}five\n` }, rename);
  assert.deepEqual(await texts(page, ".file-list :is(.badge, .path)"), ["Moved", "/old.txt → /new.txt", "Edited"]);
  assert.deepEqual(await texts(page, ".diff-file, :is(.added, .removed) .text"), ["/old.txt → /new.txt", "five"]);
});

pageTest("of 40 files, deletions come first, and each links to a diff that folds", {}, async (page) => {
  const files = Object.fromEntries(Array.from({ length: 38 }, (_, n) => [`${n + 10}.txt`, `${n}\n`]));
  await openEdits(page, "forty", { "z.txt": "gone\n" }, { ...files, "odd\nname": "odd\n" }, [{ Remove: [0, "z.txt"] }]);
  await sees(page.locator(".notice.bad"), "These changes delete 1 file.");
  await sees(page.locator(".dock"), "Deletes 1 file.");
  for (const list of [".file-list .path", ".diff-file"]) assert.equal((await texts(page, list))[0], "/z.txt");
  assert.deepEqual(await texts(diffOf(page, "name"), ".text"), ["odd"]);

  await button(page, "Fold all").click();
  assert.equal(await page.locator(".diff-line:visible").count(), 0);
  await button(page, "/40.txt").click();
  assert.deepEqual(await texts(page, ".diff-line:visible .text"), ["30"]);
  const { y } = await diffOf(page, "/40.txt").boundingBox();
  assert.ok(y > 0 && y < page.viewportSize().height / 2, `at ${y}`);
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(".diff-line:visible").count(), 0);
});
