/** `process.env`. There is no `process` besides, as packages would take the engine for Node. */

import { getEnvironment } from "wasi:cli/environment@0.2.12";

// Read on each use, as the module's top level runs during the build.
const settings = (): Record<string, string> => Object.fromEntries(getEnvironment());

const env = /* @__PURE__ */ new Proxy(
  {},
  {
    get: (_, name) => Reflect.get(settings(), name),
    has: (_, name) => name in settings(),
    ownKeys: () => Object.keys(settings()),
    getOwnPropertyDescriptor: (_, name) => Object.getOwnPropertyDescriptor(settings(), name),
  },
);

export { env as "process.env" };
