// All tests share one server and one browser, and keep apart by tenant.

import { after } from "node:test";
import { server } from "./server.mjs";
import { browser } from "./tab.mjs";
import "./signing-in.mjs";
import "./inbox.mjs";
import "./lists.mjs";
import "./forms.mjs";
import "./changes.mjs";
import "./answering.mjs";
import "./slips.mjs";
import "./remembered.mjs";
import "./tools.mjs";
import "./plugins.mjs";
import "./files.mjs";
import "./firefox.mjs";

after(() => Promise.all([browser.close(), server.stop()]));
