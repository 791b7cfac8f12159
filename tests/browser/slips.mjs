import assert from "node:assert/strict";
import { server } from "./server.mjs";
import { button, details, hasFocus, PHONE, pageTest, rowOf, sees, signIn, untilEnabled } from "./tab.mjs";
import { holdBack, openWait, runOf, writing, YES, yesButton } from "./waits.mjs";

const reason = (page) => page.getByLabel("Reason");

/**
 * Counts each yes as the page sends it, so that a test need not wait to know that there was none.
 * With `stopsDeclines`, no decline arrives, and so the wait stays open.
 */
async function watchAnswers(page, { stopsDeclines = false } = {}) {
  await page.addInitScript((stopsDeclines) => {
    const send = fetch;
    window.answers = [];
    window.fetch = (url, options) => {
      const verb = /\/(approve|resume|decline)$/.exec(url)?.[1];
      if (verb) window.answers.push(verb);
      return verb === "decline" && stopsDeclines ? Promise.reject(new TypeError("offline")) : send(url, options);
    };
  }, stopsDeclines);
  const all = () => page.evaluate(() => window.answers);
  return { all, yeses: async () => (await all()).filter((verb) => verb !== "decline") };
}

async function middleOf(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

pageTest("a reason that is typed before the wait has loaded is kept whole", {}, async (page) => {
  const held = await server.call("early", "waits_gated");
  await signIn(page, server.approver("early"));
  await rowOf(page, held).waitFor();
  const release = await holdBack(page, `**/v1/waits/${held.waiting.id}`);
  await page.keyboard.type("jdway 2 moo");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Backspace");
  release();
  await reason(page).waitFor();
  await page.keyboard.type("uch\n");
  await sees(details(page), "Declined by approver");
  assert.equal((await runOf(held)).timeline[2].reason, "way 2 much");
});

pageTest("the rest of a reason is no shortcut once the wait has closed", {}, async (page) => {
  const held = await openWait(page, "closing", "waits_gated");
  // A slow machine must not make a pause in the typing.
  await page.clock.setFixedTime(Date.now());
  await page.keyboard.type("dnot ");
  await server.api(`waits/${held.waiting.id}/decline`, {});
  await sees(details(page), "Declined by api");
  const address = page.url();
  await page.keyboard.type("for 2 days\n");
  assert.equal(page.url(), address);
  await page.keyboard.press("2");
  assert.notEqual(page.url(), address);
});

for (const [tool, input, toForm] of [
  ["waits_gated", {}, "a"],
  ["expenses_submit", { item: "yacht", amount: 9000 }, "a "],
]) {
  pageTest(`only its own keys say yes to ${tool}`, {}, async (page) => {
    const answers = await watchAnswers(page);
    await openWait(page, "typed", tool, input);
    await untilEnabled(yesButton(page));
    await page.keyboard.type("way too much\n");
    for (const key of ["Control+Enter", "Shift+Enter", "NumpadEnter"]) await page.keyboard.press(key);
    await yesButton(page).focus();
    for (const key of ["Space", "Space", "Enter", "Enter"]) await page.keyboard.down(key);
    for (const key of ["Space", "Enter"]) await page.keyboard.up(key);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Input.imeSetComposition", { text: "a", selectionStart: 1, selectionEnd: 1 });
    await devtools.send("Input.insertText", { text: "a \n" });
    assert.deepEqual(await answers.all(), []);
    await sees(page.getByRole("alert"), "press Ctrl+Shift+Enter");

    await page.keyboard.type(toForm);
    await page.keyboard.press(YES);
    await sees(details(page), "The tool returned");
  });
}

pageTest("scrolling to the end costs no click on Approve", {}, async (page) => {
  await openWait(page, "grown", "command_run", { stdin: "hold", args: [..."abcdefg"] });
  await untilEnabled(yesButton(page));
  await button(page, "Edit the input…").click();
  await details(page).evaluate((pane) => pane.scrollTo(0, pane.scrollHeight));
  await yesButton(page).click();
  await sees(details(page), "Approved by approver");
});

pageTest("a screen reader's click approves", {}, async (page) => {
  await openWait(page, "reader", "waits_gated");
  await untilEnabled(yesButton(page));
  await yesButton(page).evaluate((button) => button.click());
  await sees(details(page), "Approved by approver");
});

for (const [screen, options] of Object.entries({ desktop: {}, phone: PHONE })) {
  pageTest(`on a ${screen}, Approve keeps a place of its own`, { ...options, failures: /503/ }, async (page) => {
    const release = await holdBack(page, "**/options");
    await page.route("**/decline", (route) => route.fulfill({ status: 503 }));
    await openWait(page, screen, "file_program_run", writing({ "a.txt": "line\n".repeat(60) }));
    const place = await yesButton(page).boundingBox();
    const steps = [
      () => Promise.all([release(), page.getByRole("checkbox").first().waitFor()]),
      () => button(page, "Fold all").click(),
      () => button(page, "Decline…").click(),
      () => button(page, "Decline").click(),
      () => sees(page.getByRole("alert"), "503"),
      () => button(page, "Keep waiting").dblclick(),
    ];
    for (const step of steps) {
      await step();
      assert.deepEqual(await yesButton(page).boundingBox(), place);
    }
    assert.ok(await hasFocus(button(page, "Decline…")));
  });
}

pageTest("taps that began on a row never approve, however long they go on", PHONE, async (page) => {
  const answers = await watchAnswers(page);
  for (let n = 0; n < 8; n++) await server.call("taps", "waits_gated", { n });
  await page.clock.install();
  await openWait(page, "taps", "waits_gated");
  const [x, y] = await middleOf(yesButton(page));
  await page.getByRole("link", { name: "‹ Inbox" }).tap();
  await page.locator("a.row").nth(8).waitFor();
  // So that a row reaches where Approve will be.
  await page.locator(".pager").evaluate((pager) => pager.remove());

  // The page's clock moves only when told to, so a slow machine cannot make a pause of two taps.
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.touchscreen.tap(x, y);
  await yesButton(page).waitFor();
  for (const pause of [100, 700, 300, 1000, 1000]) {
    await page.clock.runFor(pause);
    await page.touchscreen.tap(x, y);
  }
  assert.deepEqual(await answers.all(), []);
  await page.clock.resume();
  await yesButton(page).tap();
  await sees(details(page), "Approved by approver");
});

pageTest("a press that began before Approve was ready does not approve", {}, async (page) => {
  const answers = await watchAnswers(page);
  await openWait(page, "pressed", "waits_gated");
  await button(page, "Decline…").click();
  await page.mouse.move(...(await middleOf(yesButton(page))));
  await page.mouse.down();
  await button(page, "Keep waiting").press("Enter");
  await page.locator("[aria-disabled=false]", { hasText: "Approve" }).waitFor();
  await page.mouse.up();
  assert.deepEqual(await answers.all(), []);
});

const KEYS = ["Tab", "Tab", "Shift+Tab", "Space", "Enter", "Control+Enter", "Escape", "ArrowDown", ..."aaddjkr?"];
const WORDS = ["way too much", "bad idea\n", "no\t \t ", "a \n", "ask again later"];
/** Whatever a person who means to decline might aim at. */
const TARGETS = /^(Decline…|Decline|Keep waiting|Fold all|Unfold all|Edit the input…|Discard edits|Close)$/;
const STEPS = 120;

function seeded(seed) {
  let state = seed;
  return (choices) => {
    state = (state * 48_271) % 2_147_483_647;
    return choices[state % choices.length];
  };
}

// WITFOLD_SEED tries other keys and taps.
const FIRST_SEED = Number(process.env.WITFOLD_SEED ?? 1);
for (const [index, options] of [{ hasTouch: true }, PHONE].entries()) {
  const seed = FIRST_SEED + index;
  pageTest(`random keys and taps while declining never approve (seed ${seed})`, options, async (page) => {
    const [tenant, pick] = [`random${seed}`, seeded(seed)];
    const answers = await watchAnswers(page, { stopsDeclines: true });
    const waits = [
      await server.call(tenant, "waits_gated"),
      await server.call(tenant, "file_program_run", writing({ "a.txt": "a\n", "b.txt": "line\n".repeat(40) })),
      await server.call(tenant, "expenses_submit", { item: "yacht", amount: 9000 }),
    ];
    await page.clock.install();
    await signIn(page, server.approver(tenant));
    // The Tab key would soon find what leaves the test.
    await page.locator("body > header").evaluate((bar) => bar.setAttribute("inert", ""));

    async function hold(key) {
      for (let repeat = 0; repeat < 3; repeat++) await page.keyboard.down(key);
      await page.keyboard.up(key);
    }
    async function tapAgainAndAgain() {
      const aims = await page.evaluate(
        (names) =>
          [...document.querySelectorAll("button")].flatMap((button) => {
            const { x, y, width, height } = button.getBoundingClientRect();
            const aim = [x + width / 2, y + height / 2];
            return names.test(button.textContent) && document.elementFromPoint(...aim) === button ? [aim] : [];
          }),
        TARGETS,
      );
      const [aim, pauses, byTouch] = [pick(aims), pick([[0], [0, 0], [0, 0, 0], [600, 0]]), pick([true, false])];
      for (const pause of aim ? pauses : []) {
        await (byTouch ? page.touchscreen.tap(...aim) : page.mouse.click(...aim));
        await page.clock.fastForward(pause);
      }
    }
    const slips = [
      () => page.keyboard.press(pick(KEYS)),
      () => page.keyboard.press(pick(KEYS)),
      () => page.keyboard.type(pick(WORDS)),
      () => hold(pick(["Enter", "Space", "Tab", "a"])),
      tapAgainAndAgain,
      tapAgainAndAgain,
    ];

    let stepsAtRisk = 0;
    for (let step = 0; step < STEPS; step++) {
      if (step % 10 === 0) {
        await page.evaluate((id) => location.assign(`#/inbox/${id}`), waits[(step / 10) % waits.length].waiting.id);
        if (pick([true, false])) await yesButton(page).waitFor();
        if (pick([true, false])) await page.keyboard.press("d");
      }
      await page.clock.fastForward(pick([0, 600, 1500, 3000]));
      if (await page.locator("[aria-disabled=false]", { hasText: /^(Approve|Send answer)/ }).count()) stepsAtRisk++;
      await pick(slips)();
      assert.deepEqual(await answers.yeses(), [], `at step ${step}`);
    }
    assert.ok(stepsAtRisk > 0, "a yes was never possible");
    assert.ok((await answers.all()).includes("decline"), "the keys never reached the wait");
    for (const wait of waits) assert.equal((await runOf(wait)).status, "waiting");
  });
}
