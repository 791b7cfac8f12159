//! A run keeps what was asked and what was decided, for those who may see it.

use super::*;
use witfold::Answer::{Decline, Resume};
use witfold::{Identity, Role, RunFilter};

#[test]
fn what_was_approved_stays_on_record_and_is_sealed() {
    let project = Project::new("plugins.steps.workspace = 'review'\ntools.steps_wait.approval = true", &["steps"]);
    let input = steps(json!([["suspend"], ["write", "/workspace/plan", "the quick fox\n"]]));
    let held = project.json(&["call", "steps_wait", &input.to_string()]);
    let asked = project.json(&["approve", id_of(&held)]);
    let staged = project.json(&["resume", id_of(&asked), r#""sesame\u001b[2J""#]);
    project.cli(&["decline", id_of(&staged), "--reason", "too lazy a dog"]).expect(1, &["declined"]);

    let timeline = project.json(&["runs", "show", id_of(&held)])["timeline"].take();
    let column = |key: &str| Value::from_iter(timeline.as_array().unwrap().iter().map(|moment| moment[key].clone()));
    assert_eq!(column("input"), json!([null, input, null, null, null, null, null, null]));
    assert_eq!(column("answer"), json!([null, null, "approved", null, "resumed", null, "declined", null]));
    assert_eq!((&timeline[4]["value"], &timeline[6]["reason"]), (&json!("sesame\u{1b}[2J"), &json!("too lazy a dog")));
    assert_eq!(timeline[5]["payload"], staged["waiting"]["payload"]);

    let shown = project.cli(&["runs", "show", id_of(&held)]);
    shown.expect(
        0,
        &["approved by operator", "Input: {\"steps\"", "> Go on?", "Answer: \"sesame", "+the quick fox", "too lazy"],
    );
    assert!(!shown.stdout.contains('\u{1b}'));
    for secret in ["quick fox", "sesame", "too lazy"] {
        assert_eq!(project.files_holding(secret), Vec::<std::path::PathBuf>::new());
        assert!(!project.json(&["runs"])[0]["timeline"].to_string().contains(secret));
    }
}

#[tokio::test]
async fn a_handle_has_only_its_identitys_runs_and_answers() {
    let project = Project::new("", &["steps"]);
    let host = project.host().await;
    let outcome = host.try_as(tenant("acme"), "steps_wait", steps(json!([["suspend"], ["echo", 0]]))).await;
    let (run, wait) = (outcome.run(), outcome.waiting());
    let holder = |name: &str, role| host.runs_for(Identity::new("someone", Some(name.parse().unwrap()), role));
    let (caller, approver, stranger) =
        (holder("acme", Role::Caller), holder("acme", Role::Approver), holder("globex", Role::Admin));

    let refusals = [
        stranger.get(run).await.err(),
        stranger.of_wait(&wait.id).await.err(),
        stranger.answer(&wait.id, Decline(None)).await.err(),
        stranger.cancel(run).await.err(),
        stranger.carry_on(run).await.err(),
    ];
    assert!(refusals.iter().all(|error| error.as_ref().is_some_and(|it| it.kind == NotFound)), "{refusals:?}");
    assert!(stranger.list(&RunFilter::default()).await.unwrap().is_empty());
    assert!(stranger.list(&RunFilter { tenant: Some("acme".parse().unwrap()), ..RunFilter::default() }).await.is_err());
    assert_eq!(caller.answer(&wait.id, Resume(json!(1))).await.unwrap_err().kind, witfold::ErrorKind::Denied);

    approver.answer(&wait.id, Resume(json!("for the tool alone"))).await.unwrap().done();
    assert_eq!(approver.get(run).await.unwrap().answer, Some(Resume(json!("for the tool alone"))));
    assert!(!format!("{:?}", caller.get(run).await.unwrap()).contains("for the tool alone"));
    assert_eq!(caller.list(&RunFilter::default()).await.unwrap()[0].id, run);
}

#[test]
fn a_cancellation_and_an_expiry_each_leave_one_audit_line() {
    let project = gated("");
    let (cancelled, _) = hold(&project, "a");
    project.cli(&["runs", "cancel", &cancelled]).expect(0, &[]);
    project.write("witfold.toml", format!("{GATED}runs.expire = '1ms'"));
    let (expired, _) = hold(&project, "b");
    (0..2).for_each(|_| assert_eq!(project.json(&["runs", "show", &expired])["error"]["kind"], "expired"));
    let ends = project.audit().into_iter().filter(|line| line["outcome"] == "failed");
    assert_eq!(
        Value::from_iter(ends.map(|line| json!([line["run"], line["tenant"], line["error"], line["cancelled_by"]]))),
        json!([[cancelled, "a", "cancelled", "operator"], [expired, "b", "expired", null]])
    );
}

#[tokio::test]
async fn a_timeline_is_bounded_by_what_it_takes_in_memory() {
    let project = Project::new("", &["steps"]);
    let host = project.host().await;
    let mut outcome = host.try_call("steps_wait", steps(json!([["repeat", 20, [["suspend"]]]]))).await;
    while let witfold::Outcome::Waiting { waiting, .. } = &outcome {
        outcome = host.reply(waiting, Resume(json!(vec![0; 200_000]))).await;
    }
    outcome.failed(Limit, &["timeline has reached 64"]);
}

#[tokio::test]
async fn a_journal_is_added_to_and_not_written_again() {
    let project = Project::new(WRITES, &["steps"]);
    project.write("workspaces/default/large", vec![b'x'; 1 << 20]);
    let host = project.host().await;
    let program = steps(json!([["size", "/workspace/large"], ["repeat", 20, [["suspend"]]]]));
    let mut outcome = host.try_call("steps_wait", program).await;
    for _ in 1..20 {
        outcome = host.reply(&outcome.waiting(), Resume(json!(1))).await;
    }
    let larger_than = |table: &str| count(&project, &format!("{table} WHERE length(sealed) > 2000"));
    assert_eq!((count(&project, "journal_parts"), larger_than("journal_parts")), (20, 1));
    assert_eq!(["checkpoints", "runs", "moments"].map(larger_than), [0; 3]);
    assert_eq!(host.reply(&outcome.waiting(), Resume(json!(7))).await.done(), 7);
    assert_eq!(count(&project, "journal_parts"), 0);
}
