import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { FakeContext } from "witfold/testing";
import { add } from "./plugin.ts";

test("notes are numbered and saved", async () => {
  const context = new FakeContext();
  await add.run({ text: "milk" }, context);
  const { value } = await add.run({ text: "eggs" }, context);
  assert.equal(value.id, 2);
  assert.equal(await readFile(`${context.workspace}/note-2.md`, "utf8"), "eggs");
});
