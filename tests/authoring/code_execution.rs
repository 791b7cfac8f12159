//! The example plugins that run a model's code.

use super::built::{call, failure, output, project_with};
use crate::harness::{Project, assert_says};
use serde_json::{Value, json};

struct Runner {
    project: Project,
    language: &'static str,
}

impl Runner {
    fn new(language: &'static str, limits: &str) -> Self {
        let policy = format!("[plugins.{language}]\nworkspace = 'write'\n[limits]\n{limits}");
        Self { project: project_with(&policy, &[(language, language)]), language }
    }

    fn run(&self, code: &str) -> Value {
        call(&self.project, &format!("{}_run", self.language), json!({"code": code}), &[])
    }

    #[track_caller]
    fn prints(&self, code: &str, expected: &str) {
        assert_eq!(output(self.run(code)), json!({"stdout": expected, "stderr": "", "exit_code": 0}));
    }

    #[track_caller]
    fn fails(&self, code: &str, printed_first: &str, texts: &[&str]) {
        let printed = output(self.run(code));
        assert_eq!((&printed["stdout"], &printed["exit_code"]), (&json!(printed_first), &json!(1)));
        assert_says(printed["stderr"].as_str().unwrap(), texts);
    }
}

#[test]
fn python_works_on_the_workspace_with_its_standard_library() {
    let python = Runner::new("python", "");
    python.project.write("workspaces/default/sales.csv", "day,total\n3 May 2020,1.10\n4 May 2020,2.30\n");
    python.project.write("workspaces/default/helper.py", "def double(x): return 2 * x");
    let code = r#"
import csv, datetime, decimal, json, pathlib, re, statistics, helper
rows = list(csv.DictReader(open("sales.csv")))
mean = statistics.mean(decimal.Decimal(row["total"]) for row in rows)
day = datetime.datetime.strptime(rows[0]["day"], "%d %B %Y").date()
open("left-open.json", "w").write(json.dumps(str(helper.double(mean))))
kept = open("kept-open.txt", "w")
kept.write("flushed")
if __name__ == "__main__":
    print(mean, day, re.sub("s", "S", next(pathlib.Path().glob("*.csv")).stem))
"#;
    python.prints(code, "1.7 2020-05-03 SaleS\n");
    assert_eq!(python.project.read("workspaces/default/left-open.json"), "\"3.4\"");
    assert_eq!(python.project.read("workspaces/default/kept-open.txt"), "flushed");
    let not_preloaded = "import ipaddress, email.utils, graphlib; print(ipaddress.ip_address(1), 'é'.encode('cp1252'))";
    python.prints(not_preloaded, "0.0.0.1 b'\\xe9'\n");
}

#[test]
fn python_reports_errors_and_exits_as_an_interpreter_does() {
    let python = Runner::new("python", "");
    python.fails("print('before')\n1 / 0", "before\n", &["File \"<code>\", line 2", "1 / 0", "ZeroDivisionError"]);
    python.fails("open('/out.md')", "", &["FileNotFoundError", "is /workspace/out.md here"]);
    python.fails("print(", "", &["line 1", "SyntaxError"]);
    python.fails("import sys; sys.exit('gave up')", "", &["gave up"]);
    python.fails("def f(): f()\nf()", "", &["RecursionError"]);
    assert_eq!(output(python.run("raise SystemExit(4)"))["exit_code"], 4);
}

#[test]
fn javascript_works_on_the_workspace() {
    let javascript = Runner::new("javascript", "");
    javascript.project.write("workspaces/default/sales.json", "[1, 2]");
    let code = r#"
const sales = JSON.parse(await require("node:fs/promises").readFile("sales.json", "utf8"));
await new Promise((resolve) => setTimeout(resolve, 1));
require("fs").writeFileSync("total.txt", String(sales[0] + sales[1]));
console.log("sales", {sales}, new Set([1n]), null); // a last comment"#;
    javascript.prints(code, "sales { sales: [ 1, 2 ] } Set(1) { 1n } null\n");
    assert_eq!(javascript.project.read("workspaces/default/total.txt"), "3");
}

#[test]
fn javascript_reports_errors_with_their_line() {
    let javascript = Runner::new("javascript", "");
    javascript.fails("console.log('before');\nnull.field;", "before\n", &["TypeError", "at line 2"]);
    javascript.fails("1;\n2;\nlet let;", "", &["SyntaxError", "at line 3"]);
    javascript.fails("require('fs').readFileSync('/out.md')", "", &["ENOENT", "is /workspace/out.md here"]);
    javascript.fails("require('net')", "", &["no module net", "at line 1"]);
    javascript.fails("1;\nPromise.reject(new Error('stray')); console.log('on')", "on\n", &["stray", "at line 2"]);
    javascript.fails("setTimeout(() => null.field, 1); setInterval(() => {}, 1000)", "", &["TypeError"]);
    javascript.fails("(1).toLocaleString('de-CH')", "", &["RangeError", "locale de-CH"]);
    javascript.fails("const f = () => f(); f()", "", &["RangeError"]);
    assert_eq!(output(javascript.run("process.exit(4)"))["exit_code"], 4);
}

#[test]
fn javascript_has_intl_and_the_modules_of_node_and_finishes_its_timers() {
    let code = r#"
setTimeout(() => console.log(require("crypto").createHash("md5").update("a").digest("hex")), 5);
console.log((1234.5).toLocaleString("de-DE"), new Date(0).toLocaleString("en-GB", {timeZone: "Asia/Tokyo"}));
console.log(["z", "é", "a"].sort((a, b) => a.localeCompare(b)), "é1".normalize("NFD").replace(/[\p{M}\d]/gu, ""));"#;
    let printed = "1.234,5 01/01/1970, 09:00:00\n[ 'a', 'é', 'z' ] e\n0cc175b9c0f1b6a831c399e269772661\n";
    Runner::new("javascript", "").prints(code, printed);
}

#[test]
fn code_keeps_nothing_in_memory_and_is_limited() {
    let programs = [
        ("python", "import json; print(hasattr(json, 'seen')); json.seen = 1", "False\n", "while True: pass"),
        ("javascript", "console.log('seen' in JSON); JSON.seen = 1", "false\n", "for (;;);"),
    ];
    for (language, marks, unmarked, spins) in programs {
        let runner = Runner::new(language, "");
        let mut client = crate::harness::Client::start(&runner.project, &[], "2025-06-18", json!({}));
        for _ in 0..2 {
            let result = client.call(&format!("{language}_run"), json!({"code": marks}));
            assert_eq!(result["structuredContent"]["stdout"], unmarked);
        }
        failure(Runner::new(language, "time = '200ms'").run(spins), "timeout");
    }
}
