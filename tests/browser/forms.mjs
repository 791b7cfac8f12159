import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, field, pageTest, sees, signIn, untilEnabled } from "./tab.mjs";

async function openWait(page, tenant, tool, input) {
  const outcome = await server.call(tenant, tool, input);
  await signIn(page, server.approver(tenant), `inbox/${outcome.waiting.id}`);
  return outcome;
}

/** Shows a form for a schema that no guest has, and returns a function that reads it as JSON text. */
async function showForm(page, schema) {
  await page.goto("/");
  await sees(page, "Sign in to witfold");
  const form = await page.evaluateHandle(async (text) => {
    const form = (await import("/page/schema-form.js")).schemaForm(JSON.parse(text), "Answer");
    document.body.replaceChildren(form.element);
    return form;
  }, JSON.stringify(schema));
  return () => form.evaluate((form) => JSON.stringify(form.read()));
}

pageTest("a resume form is made from its schema", {}, async (page) => {
  await openWait(page, "resume", "expenses_submit", { item: "keyboard", amount: 80 });
  await sees(page.locator(".tool-says"), "Approve this expense?");
  await sees(details(page), "Whether to pay it.");
  await button(page, "Send answer").click();
  await sees(details(page), "Choose one.");

  await field(page, "Yes").check();
  await field(page, "comment").fill("enjoy it");
  await page.keyboard.press("Control+Enter");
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
  assert.ok(await button(page, "Send answer").isDisabled());
  await page.getByRole("link", { name: "Open the wait" }).click();
  await untilEnabled(button(page, "Send answer"));
  await field(page, "Answer").fill(`-${large}`);
  await page.keyboard.press("Enter");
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
