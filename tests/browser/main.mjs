// All tests share one server and one browser, and keep apart by tenant.

import { after } from "node:test";
import { server } from "./server.mjs";
import { browser } from "./tab.mjs";
import "./signing-in.mjs";
import "./inbox.mjs";
import "./forms.mjs";
import "./changes.mjs";
import "./answering.mjs";
import "./slips.mjs";
import "./tools.mjs";

after(() => Promise.all([browser.close(), server.stop()]));
