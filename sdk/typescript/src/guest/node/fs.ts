/** Stands in for `node:fs`. */

import * as promises from "./async.ts";
import * as sync from "./sync.ts";

export * from "./sync.ts";
export { promises };
export default { ...sync, promises };
