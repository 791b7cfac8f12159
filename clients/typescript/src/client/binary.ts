import { createRequire } from "node:module";
import { WitfoldError } from "./errors.ts";

/** The path of the binary in this platform's package. */
export function packagedBinary(): string {
  // Not at the top, as a bundle in CommonJS has no `import.meta` and may still connect to a server.
  const require = createRequire(import.meta.url);
  const name = `witfold-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/witfold`);
  } catch (cause) {
    const { version, peerDependenciesMeta } = require("../../package.json");
    const why =
      name in peerDependenciesMeta
        ? `witfold's binary is in the package ${name}, which is not installed; run \`npm install ./${name}-${version}.tgz\``
        : `witfold has no binary for ${process.platform} on ${process.arch}; use Linux, macOS or WSL, on x64 or arm64`;
    throw new WitfoldError("host_error", why, { cause });
  }
}
