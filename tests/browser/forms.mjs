import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, hasFocus, pageTest, sees, signIn, untilEnabled } from "./tab.mjs";
import { openWait, texts, YES } from "./waits.mjs";

/** Shows a form for a schema that no guest has, perhaps with JSON text to edit. Returns what reads it as JSON text. */
async function showForm(page, schema, given) {
  await page.goto("/");
  await sees(page, "Sign in to witfold");
  const show = async ([schema, given]) => {
    const [{ schemaForm }, { parse }] = [await import("/page/schema-form.js"), await import("/page/json.js")];
    window.form = schemaForm(parse(schema), "Answer", given && parse(given));
    document.body.replaceChildren(window.form.element);
  };
  await page.evaluate(show, [JSON.stringify(schema), given]);
  return () => page.evaluate(() => JSON.stringify(window.form.read()));
}

pageTest("a resume form is made from its schema", {}, async (page) => {
  await openWait(page, "resume", "expenses_submit", { item: "keyboard", amount: 80 });
  await sees(page.locator(".tool-says"), "Approve this expense?");
  await sees(details(page), "Whether to pay it.");
  await button(page, "Send answer").click();
  await sees(details(page), "Choose one.");

  await field(page, "Yes").check();
  await field(page, "comment").fill("enjoy it");
  await page.keyboard.press(YES);
  await sees(details(page), "The tool returned");
  assert.equal(server.file("resume", "expenses.log"), 'submitted "keyboard" 80\napproved "keyboard" "enjoy it"\n');
});

pageTest("large integers stay exact, and a run's next wait is opened by choice", { failures: /400/ }, async (page) => {
  const large = "9007199254740993";
  await openWait(page, "large", "waits_rounds", { n: 2 });
  assert.equal(await page.locator(".tool-says .lead").textContent(), "A number?\nU+001B[2JTenant: forged");
  await field(page, "Answer").fill("1.5");
  await button(page, "Send answer").click();
  await sees(page.locator(".fault"), 'is not of type "integer"');

  await field(page, "Answer").fill(large);
  await button(page, "Send answer").click();
  await page.getByRole("link", { name: "Open the wait" }).waitFor();
  assert.equal(await button(page, "Send answer").count(), 0);
  await page.getByRole("link", { name: "Open the wait" }).click();
  await untilEnabled(button(page, "Send answer"));
  await field(page, "Answer").fill(`-${large}`);
  await page.keyboard.press(YES);
  await sees(details(page), `[ ${large}, -${large} ]`);
});

pageTest("a list of objects is edited as a form and as JSON", { failures: /400/ }, async (page) => {
  const { run } = await openWait(page, "nested", "waits_nested_answer");
  for (const name of ["red", "green", "blue"]) {
    await button(page, "Add to members").click();
    await page.keyboard.type(name);
  }
  await button(page, "Remove Item 2").click();
  await button(page, "Edit as JSON").click();
  const json = page.locator("textarea.json");
  assert.deepEqual(JSON.parse(await json.inputValue()), { members: [{ name: "red" }, { name: "blue" }] });

  await json.fill("{");
  await button(page, "Send answer").click();
  await sees(details(page), "This is not JSON");
  await json.fill('{"members": [{"name": "red"}, {"name": [1]}]}');
  await button(page, "Edit as a form").click();
  await button(page, "Send answer").click();
  await sees(page.locator(".item").last().locator(".fault"), "`members/1/name` is not of type");

  await field(page, "name").last().fill('""');
  await button(page, "Send answer").click();
  await sees(details(page), "The tool returned");
  assert.deepEqual((await server.api(`runs/${run}`)).output, { members: [{ name: "red" }, { name: "" }] });
});

pageTest("a form knows references, choices, defaults and null", {}, async (page) => {
  const read = await showForm(page, {
    $ref: "#/$defs/node",
    $defs: {
      size: { enum: ["xs", "s", "m", "l", "xl"] },
      node: {
        type: "object",
        required: ["size", "note"],
        properties: {
          size: { $ref: "#/$defs/size" },
          note: { type: ["string", "null"] },
          speed: { oneOf: [{ const: 1, title: "Slow" }, { const: 2 }], default: 2 },
          limit: { anyOf: [{ type: "integer" }, { type: "null" }], default: 10 },
          sign: { type: "string", default: "a\u202eb" },
          labels: { type: "object", additionalProperties: { type: "string" } },
          child: { anyOf: [{ $ref: "#/$defs/node" }, { type: "null" }] },
        },
      },
    },
  });
  assert.equal(await read(), undefined);
  assert.equal(await field(page, "sign").inputValue(), '"a\\u202eb"');
  await field(page, "size").selectOption("m");
  await field(page, "Slow (1)").check();
  await field(page, "limit").fill("");
  await field(page, "labels").fill('{"a": "b"}');
  const outer = { size: "m", note: null, speed: 1, limit: null, sign: "a\u202eb", labels: { a: "b" } };
  assert.deepEqual(JSON.parse(await read()), outer);

  await field(page, "Include child").check();
  await field(page, "size").last().selectOption("xl");
  const whole = { ...outer, child: { size: "xl", note: null, speed: 2, limit: 10, sign: "a\u202eb" } };
  assert.deepEqual(JSON.parse(await read()), whole);
  await button(page, "Edit as JSON").click();
  await button(page, "Edit as a form").click();
  assert.deepEqual(JSON.parse(await read()), whole);
});

pageTest("a schema that contains itself makes a form that ends", {}, async (page) => {
  const names = [..."abcdefghij"];
  const properties = Object.fromEntries(names.map((name) => [name, { $ref: "#" }]));
  await showForm(page, { type: "object", required: names, properties });
  const fields = await page.locator(".field").count();
  assert.ok(fields > names.length && fields < 2000, `${fields} fields`);
});

pageTest("an edited value differs only where it was edited", {}, async (page) => {
  const text = { type: "string" };
  const row = { type: "object", properties: { id: { type: "number" }, note: { ...text, default: "none" } } };
  const properties = {
    name: text,
    empty: text,
    emptyByDefault: { ...text, default: "" },
    absent: { type: ["string", "null"], default: "filled" },
    absentChoice: { type: "boolean", default: true },
    nothing: { type: ["string", "null"] },
    lines: text,
    at: { ...text, format: "date-time" },
    noDay: { ...text, format: "date" },
    rows: { type: "array", items: row },
    none: { type: "array", items: text },
    inner: row,
  };
  const given = `{"undeclared":{"a":1.0},"rows":[{"id":1},{"id":9007199254740993},{"note":"","id":1.50}],"name":"old",\
"empty":"","emptyByDefault":"","nothing":null,"lines":" a\\r\\nb ","at":"2027-01-04T10:00:30.123456+05:30",\
"noDay":"2027-02-30","none":[],"inner":{},"__proto__":"own"}`;
  const read = await showForm(page, { type: "object", properties }, given);
  assert.equal(await read(), given);

  await field(page, "name").fill("new");
  await button(page, "Remove Item 1").click();
  const edited = given.replace('"old"', '"new"').replace('{"id":1},', "");
  assert.equal(await read(), edited);
  await button(page, "Edit as JSON").click();
  await button(page, "Edit as a form").click();
  assert.equal(await field(page, "name").inputValue(), "new");
  assert.equal(await read(), edited);
});

pageTest("a form uses titles, and has inputs for dates", { timezoneId: "Asia/Tokyo" }, async (page) => {
  const read = await showForm(page, {
    type: "object",
    properties: {
      due: { type: "string", format: "date", title: "Pay by", description: "At the latest." },
      sent_at: { type: "string", format: "date-time", title: "Sent At" },
    },
  });
  assert.deepEqual(await texts(page, ".group .field code, .group .hint"), ["due", "At the latest."]);
  assert.equal(await field(page, "Pay by").getAttribute("type"), "date");
  await field(page, "Pay by").pressSequentially("1");
  assert.equal(await read(), undefined);
  await sees(page, "Enter a whole date.");
  await field(page, "Pay by").fill("2027-03-01");
  await field(page, "Sent At").fill("2027-03-01T08:30");
  assert.deepEqual(JSON.parse(await read()), { due: "2027-03-01", sent_at: "2027-02-28T23:30:00Z" });
});

pageTest("all of a field's errors stand beside it", {}, async (page) => {
  const properties = { code: { type: "string" }, labels: { type: "object", additionalProperties: {} } };
  await showForm(page, { type: "object", properties });
  const faults = ["`code` is shorter than 3 characters", '`code` does not match "^a; b$"', "`labels/a` is too long"];
  const refusal = `the input does not match its schema: ${faults.join("; ")}`;
  await page.evaluate((refusal) => window.form.showFaults(refusal), refusal);
  assert.deepEqual(await texts(page.locator(".group .field").first(), ".fault"), faults.slice(0, 2));
  assert.deepEqual(await texts(page.locator(".group .field").last(), ".fault"), faults.slice(2));
});

pageTest("a form scrolls to its first error", { failures: /400/ }, async (page) => {
  await openWait(page, "scroll", "waits_nested_answer");
  const members = Array.from({ length: 30 }, (_, n) => ({ name: n === 3 || n === 28 ? [] : "a" }));
  await button(page, "Edit as JSON").click();
  await page.locator("textarea.json").fill(JSON.stringify({ members }));
  await button(page, "Edit as a form").click();
  await button(page, "Send answer").click();
  const first = page.locator(".fault").first();
  await sees(first, "`members/3/name`");
  const isInSight = (element) => {
    const { x, y } = element.getBoundingClientRect();
    return document.elementFromPoint(x + 2, y + 2) === element;
  };
  assert.ok(await first.evaluate(isInSight));
  assert.ok(await hasFocus(field(page, "name").nth(3)));
});

pageTest("Enter adds no line break, and sends a tool's form", {}, async (page) => {
  await signIn(page, server.token("--tenant", "enter"), "tools/command_run");
  await field(page, "stdin").pressSequentially("one\n");
  await sees(details(page), "The tool returned");
  assert.equal(await field(page, "stdin").inputValue(), "one");
  await field(page, "stdin").press("Shift+Enter");
  await page.keyboard.type("two\nthree");
  assert.equal(await field(page, "stdin").inputValue(), "one\ntwo\nthree");
});
