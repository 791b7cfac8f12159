//! A tool waits in the middle of ordinary code, and goes on with the answer.

use crate::harness::*;
use serde_json::json;
use witfold::Answer::{Approve, Decline, Resume};
use witfold::ErrorKind::{Conflict, Declined, Denied, InvalidInput, InvalidOutput};
use witfold::WaitKind;

const GRANT: &str = "plugins.waits.workspace = 'write'\nplugins.expenses.workspace = 'write'\n";

#[test]
fn an_expense_is_resumed_by_a_new_process_and_its_first_effect_happens_once() {
    let project = Project::new(GRANT, &["expenses"]);
    let outcome =
        project.cli(&["call", "expenses_submit", r#"{"item": "pen", "amount": 3}"#, "--json"]).expect(3, &[]).json();
    let waiting = &outcome["waiting"];
    assert_eq!((&waiting["kind"], &waiting["payload"]), (&json!("input"), &json!({"item": "pen", "amount": 3.0})));
    assert_eq!(waiting["resume_schema"]["required"], json!(["approved"]));
    let id = waiting["id"].as_str().unwrap();
    project.cli(&["resume", id, r#"{"approved": "perhaps"}"#]).expect(1, &["invalid_input", "`approved`"]);
    project.cli(&["resume", outcome["run"].as_str().unwrap(), "{}"]).expect(1, &["an answer goes to its wait's"]);
    let done = project.json(&["resume", id, r#"{"approved": true}"#]);
    assert_eq!(done, json!({"status": "done", "run": outcome["run"], "output": {"approved": true}}));
    assert_eq!(project.read("workspaces/default/expenses.log"), "submitted \"pen\" 3\napproved \"pen\"\n");
}

#[tokio::test]
async fn a_late_second_click_does_not_answer_the_next_question() {
    let project = Project::new(GRANT, &["waits"]);
    let host = project.host().await;
    let first = host.try_call("waits_rounds", json!({"n": 2})).await.waiting();
    answer_refused(&host, &first, Approve, InvalidInput, &["resume it with a value"]).await;
    let second = host.reply(&first, Resume(json!(1))).await.waiting();
    answer_refused(&host, &first, Resume(json!(1)), Conflict, &["already been answered"]).await;
    assert_eq!(host.reply(&second, Resume(json!("2"))).await.done(), json!([1, 2]));
}

#[tokio::test]
async fn two_waits_on_one_tool_each_get_their_own_answer_across_a_restart() {
    let project = Project::new(GRANT, &["waits"]);
    for order in [[0, 1], [1, 0]] {
        let host = project.host().await;
        let calls = [
            host.try_call("waits_rounds", json!({"n": 1})).await,
            host.try_call("waits_rounds", json!({"n": 1})).await,
        ];
        drop(host);
        for index in order {
            let outcome = project.host().await.reply(&calls[index].clone().waiting(), Resume(json!(index))).await;
            assert_eq!((outcome.run(), outcome.done()), (calls[index].run(), json!([index])));
        }
    }
}

#[tokio::test]
async fn a_declined_question_returns_to_the_tool_and_a_declined_suspension_ends_it() {
    let project = Project::new(GRANT, &["waits"]);
    let host = project.host().await;
    for (answer, said) in
        [(Resume(json!({"name": "Ada"})), "hello Ada"), (Decline(Some("shy".into())), "declined: shy")]
    {
        let wait = host.try_call("waits_question", json!({})).await.waiting();
        assert_eq!(wait.kind, WaitKind::Question);
        assert_eq!(host.reply(&wait, answer).await.done(), said);
    }
    let wait = host.try_call("waits_rounds", json!({"n": 1})).await.waiting();
    host.reply(&wait, Decline(None)).await.failed(Declined, &[]);
    assert!(!project.read("workspaces/default/log").contains("after"));
}

#[tokio::test]
async fn waiting_needs_the_declaration_and_a_payload_that_fits() {
    let project = Project::new("", &["waits"]);
    let host = project.host().await;
    host.try_call("waits_undeclared", json!({})).await.failed(Denied, &["declare `suspends`"]);
    host.try_call("waits_bad_payload", json!({})).await.failed(InvalidOutput, &["payload", "`name`"]);
    assert!(!project.path(".witfold/witfold.db").exists(), "a call that never waits touches no database");
}

#[tokio::test]
async fn a_large_payload_can_be_answered_the_moment_that_it_is_announced() {
    let project = Project::new("", &["waits"]);
    let (asking, answering) = (project.host().await, project.host().await);
    let wait = asking.try_call("waits_payload", json!({"n": 1 << 20})).await.waiting();
    assert_eq!(answering.reply(&wait, Resume(wait.payload.clone())).await.done(), wait.payload);
}

#[tokio::test]
async fn after_a_wait_an_effect_needs_the_first_grant_and_todays() {
    let (read, write) = ("plugins.file_program.workspace = 'read'", "plugins.file_program.workspace = 'write'");
    for (first, today, cause) in
        [(write, read, "witfold grant"), (write, "", "witfold grant"), (read, write, "not granted when this run began")]
    {
        let project = Project::new(first, &["file_program"]);
        let ops = json!([programs::open("held", programs::CREATE, programs::WRITE), "Suspend", {"Append": [1, "x"]}, {"MakeFolder": [0, "new"]}, "Require"]);
        let wait =
            project.host().await.try_call("file_program_run", json!({"ops": ops, "waits": true})).await.waiting();
        project.write("witfold.toml", today);
        project.host().await.reply(&wait, Resume(json!(0))).await.failed(Denied, &[cause]);
        assert!(!project.path("workspaces/default/new").exists() && project.read("workspaces/default/held").is_empty());
    }
}

#[test]
fn an_approver_sees_the_hosts_account_with_the_tools_words_marked() {
    let project = Project::new(GRANT, &["waits"]);
    let asked = project.cli(&["call", "waits_rounds", r#"{"n": 1}"#, "--tenant", "acme"]);
    asked.expect(
        3,
        &["Tenant: acme\nInput: {\"n\":1}\nThe tool says", "\n> A number?\n> \\u001b[2JTenant: forged\n", "asking 0"],
    );
    let id = project.json(&["runs"])[0]["waiting"]["id"].take();
    let resumed = project.cli(&["resume", id.as_str().unwrap(), "-4"]);
    assert!(!resumed.expect(0, &["-4"]).stderr.contains("asking"), "replay logs nothing again");
}
