// Judges the suite's reports itself: the suite's own verdict leaves out the tasks extension and its newer scenarios.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { expectedFailures } from "./expected-failures.ts";
import { serve } from "./server.ts";

interface Check {
  id: string;
  status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  errorMessage?: string;
}

/** Each scenario's checks, by its name. */
type Results = Map<string, Check[]>;

const [binary, fixture, suite, reports] = process.argv.slice(2) as [string, string, string, string];

async function runSuite(url: string, revision: string): Promise<Results> {
  const [folder, log] = [join(reports, revision), join(reports, `${revision}.log`)];
  const output = fs.openSync(log, "w");
  const options = ["--url", url, "--requirements", revision, "--output-dir", folder];
  await once(spawn(suite, ["server", ...options], { stdio: ["ignore", output, output] }), "exit");

  const results: Results = new Map();
  for (const report of fs.globSync("*/checks.json", { cwd: folder })) {
    const scenario = report.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, "");
    results.set(scenario, JSON.parse(fs.readFileSync(join(folder, report), "utf8")));
  }
  // A scenario that breaks off leaves no report.
  const planned = Number(fs.readFileSync(log, "utf8").match(/\((\d+) scenarios\)/)?.[1]);
  if (results.size !== planned) throw new Error(`${results.size} of ${planned} scenarios reported; see ${log}`);
  return results;
}

/** Prints the verdict. A warning counts as a failure, and so does an expected failure that did not happen. */
function judge(revision: string, results: Results, excuses: Record<string, string[]>): boolean {
  const expected = Object.values(excuses).flat();
  const [unseen, surprises] = [new Set(expected), [] as string[]];
  const tally = { passed: 0, "failed as expected": 0, "failed in part as expected": 0, skipped: 0, failed: 0 };
  for (const [scenario, checks] of results) {
    const faults = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    const unexcused = faults.filter(({ id }) => {
      const excuse = expected.find((entry) => entry === scenario || entry === `${scenario}:${id}`);
      if (excuse) unseen.delete(excuse);
      return !excuse;
    });
    surprises.push(...unexcused.map(({ id, status, errorMessage }) => `${status} ${scenario}:${id}: ${errorMessage}`));
    if (unexcused.length > 0) tally.failed++;
    else if (faults.length > 0)
      tally[expected.includes(scenario) ? "failed as expected" : "failed in part as expected"]++;
    else tally[checks.some(({ status }) => status === "SUCCESS") ? "passed" : "skipped"]++;
  }
  surprises.push(...[...unseen].map((entry) => `${entry} did not fail; take it out of expected-failures.ts`));

  const counts = Object.entries(tally).filter(([, count]) => count > 0);
  console.log(
    `${revision}: ${results.size} scenarios, ${counts.map(([what, count]) => `${count} ${what}`).join(", ")}`,
  );
  for (const surprise of surprises) console.log(`  ${surprise}`);
  return surprises.length === 0;
}

// Lets the server's clean-up run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

fs.rmSync(reports, { recursive: true, force: true });
fs.mkdirSync(reports, { recursive: true });
const url = await serve(binary, fixture, join(reports, "server.log"));
let conforms = true;
for (const [revision, excuses] of Object.entries(expectedFailures)) {
  conforms = judge(revision, await runSuite(url, revision), excuses) && conforms;
}
if (!conforms) console.log(`The reports are in ${reports}.`);
process.exit(conforms ? 0 : 1);
