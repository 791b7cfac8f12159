/** Runs before the plugin's own code. */

// Zod would compile a parser on first use, which in a fresh instance is on every call.
Object.assign(globalThis, { __zod_globalConfig: { jitless: true } });
