// The packed package, unpacked as npm would, and used with no framework and no TypeScript.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { type AddressInfo, connect } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { binary, scratch } from "./support/project.ts";

const source = join(import.meta.dirname, "..");
const platform = `witfold-${process.platform}-${process.arch}`;
const { WITFOLD_BINARY: _, ...inherited } = process.env;
const env: NodeJS.ProcessEnv = inherited;

const packed = scratch();
execFileSync(join(source, "pack"), ["1.2.3", packed]);

function link(target: string, path: string): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.symlinkSync(target, path);
}

function install({ withBinary }: { withBinary: boolean }): string {
  const app = join(scratch(), "an app");
  const modules = join(app, "node_modules");
  fs.mkdirSync(join(modules, "witfold"), { recursive: true });
  execFileSync("tar", [
    "-xzf",
    join(packed, "witfold-1.2.3.tgz"),
    "--strip-components=1",
    "-C",
    join(modules, "witfold"),
  ]);
  link("../witfold/bin/witfold", join(modules, ".bin/witfold"));
  if (withBinary) link(binary, join(modules, platform, "bin/witfold"));
  fs.writeFileSync(join(app, "witfold.toml"), "[workspace]\n");
  return app;
}

const cwd = install({ withBinary: true });
const launcher = "node_modules/.bin/witfold";
const program = (code: string) => [
  "--input-type=module",
  "--eval",
  `import { Witfold } from "witfold/client"; ${code}`,
];
const run = (code: string, options = {}) =>
  spawnSync("node", program(code), { cwd, env, encoding: "utf8", ...options });

async function untilClosed(url: string): Promise<void> {
  for (;;) {
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    if (
      await once(socket, "connect").then(
        () => false,
        () => true,
      )
    )
      return;
    socket.destroy();
    await sleep(50);
  }
}

it("has the licences", () => {
  for (const file of ["LICENSE-MIT", "LICENSE-APACHE"]) {
    assert.ok(fs.existsSync(join(cwd, "node_modules/witfold", file)), file);
  }
});

it("installs beside old frameworks and looks nothing up, and then its adapters refuse to load", async (test) => {
  const asked: unknown[] = [];
  const registry = http.createServer((request, response) => response.writeHead(404).end(() => asked.push(request.url)));
  await once(registry.listen(0, "127.0.0.1"), "listening");
  test.after(() => registry.close());

  const app = scratch();
  const old = { ai: "6.0.200", "@mastra/core": "1.9.0" };
  for (const [name, version] of Object.entries(old)) {
    const exports = { ".": "./index.mjs", "./tools": "./index.mjs", "./package.json": "./package.json" };
    fs.mkdirSync(join(app, name), { recursive: true });
    fs.writeFileSync(join(app, name, "package.json"), JSON.stringify({ name, version, exports }));
    fs.writeFileSync(join(app, name, "index.mjs"), "export let createTool;");
  }
  const url = `http://127.0.0.1:${(registry.address() as AddressInfo).port}`;
  const options = ["--prefix=.", "--cache=cache", `--registry=${url}`, "--no-audit", "--no-update-notifier"];
  const files = [join(packed, "witfold-1.2.3.tgz"), "./ai", "./@mastra/core"];
  await promisify(execFile)("npm", ["install", ...options, ...files], { cwd: app });
  assert.deepEqual(asked, []);

  const code = 'for (const name of ["ai", "mastra"]) await import("witfold/" + name).catch(console.log);';
  assert.match(run(code, { cwd: app }).stdout, /needs ai 7.* 6\.0\.200 is .*needs @mastra\/core 1.* 1\.9\.0 is /s);
});

it("the compiled adapters load beside their frameworks", () => {
  const app = install({ withBinary: false });
  for (const name of ["ai", "@mastra/core"]) link(join(source, "node_modules", name), join(app, "node_modules", name));
  const code =
    'for (const name of ["ai", "mastra"]) console.log(typeof (await import("witfold/" + name)).witfoldTools);';
  assert.equal(run(code, { cwd: app }).stdout, "function\nfunction\n");
});

it("the launcher passes arguments, streams and the exit code", () => {
  const input = JSON.stringify({ path: "/a b.txt", content: "it's $HOME" });
  assert.equal(spawnSync(launcher, ["call", "workspace_write_file", input], { cwd, env }).status, 0);
  assert.equal(fs.readFileSync(join(cwd, "workspaces/default/a b.txt"), "utf8"), "it's $HOME");

  const wrong = ["call", "--no-such-flag"];
  const [launched, direct] = [launcher, binary].map((file) => spawnSync(file, wrong, { cwd, env, encoding: "utf8" }));
  assert.deepEqual([launched?.status, launched?.stderr], [2, direct?.stderr]);
});

it("the launcher passes signals, even SIGKILL", async () => {
  const child = spawn(launcher, ["--json", "serve", "--listen", "127.0.0.1:0"], { cwd, env });
  const [line] = await once(createInterface(child.stdout), "line");
  child.kill("SIGKILL");
  assert.deepEqual(await once(child, "exit"), [null, "SIGKILL"]);
  await untilClosed(JSON.parse(line).url);
});

it("the launcher and the client say which package is missing", () => {
  const bare = install({ withBinary: false });
  const { status, stderr } = spawnSync(launcher, ["--version"], { cwd: bare, env, encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, new RegExp(`^[^\n]*npm install ./${platform}-1.2.3.tgz[^\n]*\n$`));
  assert.ok(run("await Witfold.start();", { cwd: bare }).stderr.includes(stderr));
});

it("a private host takes no proxy, and neither outlives its program nor keeps it alive", async () => {
  const code = `const host = await Witfold.start(); await host.files.list(); console.log(host.url);`;
  // Nothing listens there, as this host has just ended.
  const { stdout: dead } = run(code);
  await untilClosed(dead.trim());
  const proxied = {
    ...env,
    NODE_USE_ENV_PROXY: "1",
    HTTP_PROXY: dead.trim(),
    http_proxy: dead.trim(),
    NO_PROXY: "",
    no_proxy: "",
  };
  const { status, stderr } = run(code, { env: proxied });
  assert.equal(status, 0, stderr);
});

it("a private host outlasts Ctrl-C, and ends when its program is killed", async () => {
  const code = `
    const host = await Witfold.start();
    process.on("SIGINT", async () => console.log((await host.call("workspace_list")).status));
    setInterval(() => {}, 1000);
    console.log(host.url);`;
  const child = spawn("node", program(code), { cwd, env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
  const lines = createInterface(child.stdout);
  const [url] = await once(lines, "line");
  process.kill(-(child.pid as number), "SIGINT");
  assert.deepEqual(await once(lines, "line"), ["done"]);
  child.kill("SIGKILL");
  await untilClosed(url);
});

it("a host that cannot start says why", () => {
  const broken = scratch();
  fs.writeFileSync(join(broken, "witfold.toml"), "[wrokspace]\n");
  const { stdout } = run(
    `await Witfold.start(${JSON.stringify(broken)}).catch((error) => console.log(error.message));`,
  );
  assert.match(stdout, /^witfold did not start: .*wrokspace/s);
});

it("a plugin's tests run on its SDK, and every entry has types", () => {
  const app = install({ withBinary: false });
  // The frameworks' types take seconds to load, so only ./check compiles against the adapters.
  for (const name of ["ai", "mastra"]) {
    assert.match(fs.readFileSync(join(app, `node_modules/witfold/dist/${name}.d.ts`), "utf8"), /function witfoldTools/);
  }
  for (const name of ["zod", "@types/node"]) {
    link(join(source, "node_modules", name), join(app, "node_modules", name));
  }
  const template = join(source, "../../sdk/templates/typescript");
  for (const file of ["plugin.ts", "plugin.test.ts"]) fs.cpSync(join(template, file), join(app, file));
  fs.cpSync(join(template, "tsconfig.json.in"), join(app, "tsconfig.json"));
  fs.writeFileSync(join(app, "package.json"), '{"type": "module"}');
  fs.writeFileSync(join(app, "runner.ts"), 'export { Exit, runToTheEnd } from "witfold/sandbox";');
  // Types that could not be resolved would let this pass.
  fs.writeFileSync(
    join(app, "wrong.ts"),
    'import { Witfold } from "witfold/client";\n// @ts-expect-error\nnew Witfold(1, 2);',
  );

  const { NODE_TEST_CONTEXT: _, ...plain } = env;
  for (const [file, ...rest] of [[join(source, "node_modules/.bin/tsc")], ["node", "plugin.test.ts"]] as const) {
    const { status, stdout, stderr } = spawnSync(file, rest, { cwd: app, env: plain, encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  }
});
