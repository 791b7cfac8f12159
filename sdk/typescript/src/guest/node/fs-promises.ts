/** Stands in for `node:fs/promises`. */

export * from "./async.ts";
export * as default from "./async.ts";
