/** Runs before the plugin's own code. */

import { fetch } from "./fetch.ts";

Object.assign(globalThis, { fetch });

// Zod would compile a parser on first use, which in a fresh instance is on every call.
Object.assign(globalThis, { __zod_globalConfig: { jitless: true } });
