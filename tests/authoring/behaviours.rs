//! One suite for all four SDKs. Each language's fixture has the same tools, and is served as `sdk`.

use super::built::{call, failure, output, project_with, resume, wait_id};
use crate::harness::{Client, Project, assert_says, guest, repository};
use serde_json::{Value, json};

macro_rules! in_every_language {
    ($($behaviour:ident),* $(,)?) => {
        in_every_language!(rust, "rs", "src/lib.rs"; $($behaviour),*);
        in_every_language!(python, "py", "plugin.py"; $($behaviour),*);
        in_every_language!(typescript, "ts", "plugin.ts"; $($behaviour),*);
        in_every_language!(c, "c", "plugin.c"; $($behaviour),*);
    };
    ($language:ident, $suffix:literal, $file:literal; $($behaviour:ident),*) => {
        mod $language {
            $(#[test]
            fn $behaviour() {
                super::$behaviour(super::Sdk { suffix: $suffix, file: $file });
            })*
        }
    };
}

in_every_language!(
    declarations_give_the_same_schemas,
    any_text_comes_back_whole,
    input_is_filled_in_and_both_ends_are_validated,
    context_holds_only_what_is_requested_and_granted,
    workflow_state_is_merged,
    files_need_a_grant_and_stay_with_their_tenant,
    storage_lasts_and_stays_with_its_tenant,
    time_and_memory_are_limited,
    a_run_resumes_exactly_once_in_a_new_process,
    random_numbers_differ_between_calls_and_repeat_on_replay,
    a_question_is_answered_or_declined,
    a_nested_call_waits_or_fails_with_its_kind,
    logs_progress_and_model_output_get_out,
    a_bug_is_reported_with_the_authors_line,
);

struct Sdk {
    suffix: &'static str,
    file: &'static str,
}

const WRITES: &str = "[plugins.sdk]\nworkspace = 'write'";

impl Sdk {
    fn project(&self, policy: &str) -> Project {
        project_with(policy, &[("sdk", &format!("behaviours-{}", self.suffix))])
    }
}

fn declarations_give_the_same_schemas(sdk: Sdk) {
    let plugin = sdk.project("").json(&["inspect", "sdk"]);
    let mut order = plugin["tools"].as_array().unwrap().iter().find(|it| it["name"] == "sdk_order").unwrap().clone();
    // Rust adds the width of its integer.
    order["inputSchema"]["properties"]["count"].as_object_mut().unwrap().remove("format");
    let properties = json!({
        "item": {"type": "string", "minLength": 1, "description": "What to order."},
        "count": {"type": "integer", "minimum": 1, "maximum": 10, "default": 1, "description": "How many."},
        "speed": {"type": "string", "enum": ["slow", "fast"]},
        "tags": {"type": "array", "items": {"type": "string"}, "default": []},
    });
    assert_eq!(
        order["inputSchema"],
        json!({"type": "object", "properties": properties, "required": ["item", "speed"]})
    );
    assert_eq!(order["description"], "Places an order.");
    assert_eq!(order["options"]["annotations"], json!({"title": "Order", "idempotentHint": true}));
    assert_eq!(plugin["requests"]["workspace"], "write");
    assert_eq!(plugin["requests"]["context"], json!(["userId"]));
    assert_eq!(plugin["requests"]["calls"], json!(["expenses_*"]));
}

fn any_text_comes_back_whole(sdk: Sdk) {
    let text = "\"quoted\" \\ / \n\t\u{1}\u{7f} é 語 🦀 {[,:]} %s";
    assert_eq!(output(call(&sdk.project(""), "sdk_echo", json!({"other": [{"text": 1}], "text": text}), &[])), text);
}

fn input_is_filled_in_and_both_ends_are_validated(sdk: Sdk) {
    let project = sdk.project("");
    let order = |input| call(&project, "sdk_order", input, &[]);
    assert_eq!(output(order(json!({"item": "pen", "speed": "fast"}))), json!({"summary": "pen fast", "count": 1}));
    let full = json!({"item": "ink", "speed": "slow", "count": 5, "tags": ["red", "dry"]});
    assert_eq!(output(order(full)), json!({"summary": "ink slow red dry", "count": 5}));
    assert_says(&failure(order(json!({"item": "", "speed": "warp"})), "invalid_input"), &["item", "speed"]);
    assert_says(&failure(order(json!({"item": "pen", "speed": "fast", "count": 6})), "invalid_output"), &["count"]);
}

fn context_holds_only_what_is_requested_and_granted(sdk: Sdk) {
    let project = sdk.project("[plugins.sdk]\ncontext = ['userId', 'secret']");
    let flags = ["--tenant=acme", "--context=userId=ana", "--context=secret=x", r#"--agent={"threadId":"t1"}"#];
    let outcome = call(&project, "sdk_whoami", json!({}), &flags);
    let expected = json!({"tenant": "acme", "run": outcome["run"], "user": "ana", "secret": null, "thread": "t1"});
    assert_eq!(output(outcome), expected);
    assert_says(&failure(call(&project, "sdk_whoami", json!({}), &[]), "invalid_context"), &["userId"]);
}

fn workflow_state_is_merged(sdk: Sdk) {
    let outcome = call(&sdk.project(""), "sdk_step", json!({}), &[r#"--workflow={"state":{"count":4,"kept":true}}"#]);
    assert_eq!(outcome["state"], json!({"count": 5, "kept": true}));
    assert_eq!(output(outcome), 5);
}

fn files_need_a_grant_and_stay_with_their_tenant(sdk: Sdk) {
    let (project, file) = (sdk.project(WRITES), json!({"path": "/workspace/é.txt", "text": "naïve"}));
    output(call(&project, "sdk_write", file.clone(), &["--tenant=acme"]));
    assert_eq!(project.read("workspaces/acme/é.txt"), "naïve");
    assert_eq!(output(call(&project, "sdk_read", file.clone(), &["--tenant=acme"])), "naïve");
    for path in ["/workspace/é.txt", "/workspace/../acme/é.txt"] {
        assert_eq!(call(&project, "sdk_read", json!({"path": path}), &["--tenant=other"])["status"], "failed");
    }
    for policy in ["", "[plugins.sdk]\nworkspace = 'read'"] {
        project.write("witfold.toml", policy);
        let outcome = call(&project, "sdk_write", json!({"path": file["path"], "text": "lost"}), &["--tenant=acme"]);
        assert_says(outcome["error"]["message"].as_str().unwrap(), &["witfold grant sdk"]);
    }
    assert_eq!(project.read("workspaces/acme/é.txt"), "naïve");
}

fn storage_lasts_and_stays_with_its_tenant(sdk: Sdk) {
    let project = sdk.project("");
    let swap = |key: &str, value, flags| call(&project, "sdk_swap", json!({"key": key, "value": value}), flags);
    let (odd, longest) = ("../É \"", &"k".repeat(120));
    assert_eq!(output(swap(odd, json!({"a": [1]}), &[])), json!({"old": null, "keys": [odd]}));
    assert_eq!(output(swap(longest, json!("é"), &[])), json!({"old": null, "keys": [odd, longest]}));
    assert_eq!(output(swap(odd, Value::Null, &["--tenant=other"])), json!({"old": null, "keys": []}));
    assert_eq!(output(swap(odd, Value::Null, &[])), json!({"old": {"a": [1]}, "keys": [longest]}));
    for key in ["", &"k".repeat(121)] {
        assert_says(&failure(swap(key, json!(1), &[]), "tool_error"), &["1 to 120 bytes"]);
    }

    // A plugin that is rewritten in another language keeps its values.
    let in_c = project_with("", &[("sdk", "behaviours-c")]);
    std::fs::rename(project.path(".witfold/data"), in_c.path(".witfold/data")).unwrap();
    assert_eq!(output(call(&in_c, "sdk_swap", json!({"key": longest, "value": 1}), &[]))["old"], "é");
}

fn time_and_memory_are_limited(sdk: Sdk) {
    let project = sdk.project("[limits]\nmemory = '64MiB'");
    assert_says(&failure(call(&project, "sdk_hoard", json!({}), &[]), "out_of_memory"), &["64"]);
    project.write("witfold.toml", "[limits]\ntime = '200ms'");
    assert_says(&failure(call(&project, "sdk_spin", json!({}), &[]), "timeout"), &["200ms"]);
}

fn a_run_resumes_exactly_once_in_a_new_process(sdk: Sdk) {
    let project = match sdk.suffix {
        "rs" => Project::new(WRITES, &[]),
        suffix => project_with(WRITES, &[("sdk", &format!("expenses-{suffix}"))]),
    };
    if sdk.suffix == "rs" {
        project.install("sdk", &guest("expenses"));
    }
    let expense = json!({"item": "train", "amount": 12.5});
    failure(call(&project, "sdk_submit", json!({"item": "train", "amount": -1}), &[]), "invalid_input");
    let waiting = call(&project, "sdk_submit", expense.clone(), &[]);
    assert_eq!(
        (&waiting["waiting"]["message"], &waiting["waiting"]["payload"]),
        (&json!("Approve this expense?"), &expense)
    );
    assert_eq!(project.read("workspaces/default/expenses.log"), "submitted \"train\" 12.5\n");

    failure(resume(&project, &waiting, json!({"comment": "no decision"})), "invalid_input");
    let receipt = output(resume(&project, &waiting, json!({"approved": true, "comment": "fine"})));
    assert_eq!(receipt, json!({"approved": true}));
    assert_eq!(resume(&project, &waiting, json!({"approved": false}))["status"], "failed");
    assert_eq!(
        project.read("workspaces/default/expenses.log"),
        "submitted \"train\" 12.5\napproved \"train\" \"fine\"\n"
    );
}

fn random_numbers_differ_between_calls_and_repeat_on_replay(sdk: Sdk) {
    let project = sdk.project("");
    let [first, second] = [(); 2].map(|()| call(&project, "sdk_draw", json!({}), &[]));
    let numbers = |outcome: &Value| outcome["waiting"]["payload"].as_str().unwrap().to_owned();
    for (one, other) in numbers(&first).split(' ').zip(numbers(&second).split(' ')) {
        assert_ne!(one, other);
    }
    assert_eq!(output(resume(&project, &first, json!({}))), numbers(&first));
}

fn a_question_is_answered_or_declined(sdk: Sdk) {
    let project = sdk.project("");
    let asked = call(&project, "sdk_greet", json!({}), &[]);
    assert_eq!(asked["waiting"]["kind"], "question");
    assert_eq!(asked["waiting"]["resume_schema"]["required"], json!(["text"]));
    assert_eq!(output(resume(&project, &asked, json!({"text": "Ana"}))), "hello Ana");
    let asked = call(&project, "sdk_greet", json!({}), &[]);
    assert_eq!(output(project.json(&["decline", wait_id(&asked), "--reason=shy"])), "declined: shy");
}

fn a_nested_call_waits_or_fails_with_its_kind(sdk: Sdk) {
    let project = sdk.project("[plugins.sdk]\ncalls = ['expenses_*']\n[plugins.expenses]\nworkspace = 'write'");
    project.install("expenses", &guest("expenses"));
    let waiting = call(&project, "sdk_relay", json!({"tool": "expenses_submit"}), &[]);
    assert_eq!(output(resume(&project, &waiting, json!({"approved": true}))), json!({"approved": true}));
    assert_eq!(output(call(&project, "sdk_relay", json!({"tool": "sdk_echo"}), &[])), "denied");
}

fn logs_progress_and_model_output_get_out(sdk: Sdk) {
    let project = sdk.project("");
    let ran = project.cli(&["call", "sdk_chart", "--json"]);
    assert_says(&ran.stderr, &["INFO printed line", "WARN logged line"]);
    let content = json!([
        {"type": "text", "text": "caption"},
        {"type": "image", "data": "UE5H", "mimeType": "image/png"},
        {"type": "resource_link", "uri": "file:///chart.png", "name": "chart"},
    ]);
    assert_eq!((&ran.json()["model_output"], &ran.json()["content"]), (&json!("a chart"), &content));
    assert_eq!(output(ran.json()), json!({"points": 3}));

    let mut client = Client::start(&project, &[], "2025-06-18", json!({}));
    client.send("tools/call", json!({"name": "sdk_chart", "_meta": {"progressToken": 7}}));
    let report = client.receive(|message| message["method"] == "notifications/progress")["params"].take();
    assert_eq!(report, json!({"progressToken": 7, "progress": 1.0, "total": 2.0, "message": "drawing"}));
}

fn a_bug_is_reported_with_the_authors_line(sdk: Sdk) {
    let project = sdk.project("");
    assert_eq!(failure(call(&project, "sdk_refuse", json!({}), &[]), "tool_error"), "no such order");
    let source = repository().join(format!("tests/authoring/fixtures/behaviours-{}/{}", sdk.suffix, sdk.file));
    let line = std::fs::read_to_string(source).unwrap().lines().position(|it| it.contains("\"the bug\"")).unwrap() + 1;
    let (kind, place) = match sdk.suffix {
        "rs" => ("crashed", format!("src/lib.rs:{line}:")),
        "py" => ("tool_error", format!("File \"plugin.py\", line {line}, in crash\n    raise ValueError")),
        "ts" => ("tool_error", format!("(plugin.ts:{line})")),
        _ => ("crashed", format!("plugin.c: witfold_run_crash: {line})")),
    };
    assert_says(&failure(call(&project, "sdk_crash", json!({}), &[]), kind), &["the bug", &place]);
}
