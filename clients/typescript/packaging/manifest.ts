// Prints the packed package.json for a version: this folder's own, with compiled entries and the platforms' packages.

import source from "../package.json" with { type: "json" };

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-arm64", "darwin-x64"];

const version = process.argv[2];
const { name, private: _, devDependencies: __, exports, ...rest } = source;
const entries = { ".": "./src/sdk/index.ts", "./testing": "./src/sdk/testing.ts", ...exports };
const compiled = Object.entries(entries).map(([entry, file]) => [entry, file.replace(/src(.*)ts$/, "dist$1js")]);

const manifest = {
  name,
  version,
  ...rest,
  exports: {
    ...Object.fromEntries(compiled),
    // It runs only inside a plugin, whose build brings its own copy.
    "./sandbox": { types: "./dist/sdk/guest/sandbox.d.ts" },
    "./package.json": "./package.json",
  },
  // These names are unpublished, so a stranger could own them, and npm looks up even an optional entry of `peerDependencies`.
  // Here it ignores them, while pnpm and Yarn take them as optional peers. On publishing, make them `optionalDependencies`
  // at this version, and read those in src/client/binary.ts.
  peerDependenciesMeta: {
    ...rest.peerDependenciesMeta,
    ...Object.fromEntries(PLATFORMS.map((platform) => [`${name}-${platform}`, { optional: true }])),
  },
};
console.log(JSON.stringify(manifest, null, 2));
