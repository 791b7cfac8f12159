//! Every notice arrives, whatever becomes of the host or the receiver.

use super::*;
use axum::http::StatusCode;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

const PENDING: &str = "SELECT COUNT(*) FROM notices";

fn ids(requests: &[Received]) -> BTreeSet<&str> {
    requests.iter().map(|request| request.header("webhook-id")).collect()
}

async fn until_empty(project: &Project) {
    eventually("the outbox was empty", async || project.sql(PENDING) == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_receiver_down_and_the_host_killed_two_other_hosts_send_each_in_order() {
    let project = Project::new(&format!("{GRANT}{}", table("{env.HOOK}", "")), &["waits"]);
    let start = |url: &str| Server::with(&project, |command| _ = command.env("HOOK", url));
    // It is ours, and takes no connection.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let killed = start(&format!("http://{}/MARKER", closed.local_addr().unwrap()));
    let approver = killed.api(&project.token("--role approver"));
    for n in 0..12 {
        let held = approver.call("waits_gated", json!({"n": n})).await.expect(202, &[]);
        approver.answer(&held, "approve", json!({})).await.expect(200, &[]);
    }
    eventually("it was logged", async || killed.log().contains("[[notify]] table 1: a notice was not delivered")).await;
    assert!(!killed.log().contains("MARKER"));
    drop(killed);
    let (runs, queued) = ("SELECT SUM(bytes) FROM runs", "SELECT SUM(bytes) FROM notices");
    assert_eq!(project.sql("SELECT bytes FROM tenants"), project.sql(runs) + project.sql(queued));

    let mock = Mock::start(async |_| "").await;
    let _hosts = [start(&mock.url), start(&mock.url)];
    until_empty(&project).await;
    let (received, mut by_run) = (mock.received(), BTreeMap::<_, Vec<_>>::new());
    for notice in received.iter().map(Received::json) {
        by_run.entry(notice["data"]["run"].to_string()).or_default().push(notice["type"].clone());
    }
    assert!(by_run.values().all(|told| told == &["wait.opened", "wait.closed", "run.ended"]), "{by_run:?}");
    assert_eq!((by_run.len(), ids(&received).len()), (12, 36));
    assert!(libraries_take(&received, SECRET));
    assert_eq!(project.sql("SELECT bytes FROM tenants"), project.sql(runs));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_was_on_its_way_when_the_host_died_is_sent_again_with_its_id() {
    let hangs = Arc::new(AtomicBool::new(true));
    let mock = Mock::start(move |_| {
        let hangs = hangs.swap(false, SeqCst);
        async move { if hangs { std::future::pending().await } else { "" } }
    })
    .await;
    let project = Project::new(&format!("{GRANT}{}", table(&mock.url, "")), &["waits"]);
    let killed = Server::start(&project);
    killed.api(&project.token("")).call("waits_gated", json!({})).await.expect(202, &[]);
    until_received(&mock, 1).await;
    drop(killed);
    let _host = Server::start(&project);
    assert_eq!(ids(&until_received(&mock, 2).await).len(), 1);
    until_empty(&project).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_sends_its_own_and_leaves_what_it_cannot_to_a_host() {
    let mock = Mock::start(async |_| "").await;
    let policy = format!("{GRANT}[[notify]]\nurl = '{}'\nsecret = '{{env.HOOK_SECRET}}'\n", mock.url);
    let project = Project::new(&policy, &["waits"]);
    let call = |n: &str, secret: Option<&str>| {
        let mut command = project.command(&["call", "waits_gated", &format!("{{\"n\":{n}}}")]);
        tokio::task::block_in_place(|| Ran::of(command.envs(secret.map(|it| ("HOOK_SECRET", it))), ""))
    };
    call("1", Some(SECRET)).expect(3, &[]);
    assert_eq!((mock.received().len(), project.sql(PENDING)), (1, 0));
    call("2", None).expect(3, &["is kept to try again", "HOOK_SECRET is not set"]);
    project.cli(&["list"]).expect(0, &["problem: [[notify]] table 1", "HOOK_SECRET"]);
    let _host = Server::with(&project, |command| _ = command.env("HOOK_SECRET", SECRET));
    assert!(libraries_take(&until_received(&mock, 2).await, SECRET));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_notice_a_redirect_or_a_hanging_receiver_holds_up_no_other() {
    let mock = Mock::start(async |request: Received| match &*request.path {
        "/hangs" => std::future::pending().await,
        "/moved" => (StatusCode::TEMPORARY_REDIRECT, [("location", "/elsewhere")]),
        _ if request.body.contains("refused") => (StatusCode::BAD_REQUEST, [("x", "")]),
        _ => (StatusCode::NO_CONTENT, [("x", "")]),
    })
    .await;
    let tables = ["hangs", "moved", "good"].map(|path| table(&format!("{}/{path}", mock.url), ""));
    let project = Project::new(&format!("{GRANT}{}", tables.concat()), &["waits"]);
    let host = project.host().await;
    for id in ["refused", "taken"] {
        host.try_as(tenant(id), "waits_gated", json!({})).await.waiting();
    }
    let count = |path, text| mock.received().iter().filter(|it| it.path == path && it.body.contains(text)).count();
    eventually("both were tried again", async || count("/good", "refused") > 1 && count("/moved", "taken") > 1).await;
    assert_eq!([count("/good", "taken"), count("/elsewhere", ""), project.sql(PENDING) as usize], [1, 0, 5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receiver_gets_the_pause_that_it_asks_for_and_tenants_then_take_turns() {
    let (is_full, times) = (Arc::new(AtomicBool::new(true)), Arc::new(std::sync::Mutex::new(Vec::new())));
    let (full, noted, refusals) = (is_full.clone(), times.clone(), Arc::new(AtomicUsize::new(0)));
    let counted = refusals.clone();
    let mock = Mock::start(move |_| {
        noted.lock().unwrap().push(Instant::now());
        let is_full = full.load(SeqCst);
        counted.fetch_add(is_full.into(), SeqCst);
        async move { if is_full { Err((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")])) } else { Ok("") } }
    })
    .await;
    let project = Project::new(&format!("{GRANT}{}", table(&mock.url, "")), &["waits"]);
    let host = project.host().await;
    for (id, n) in (0..40).map(|n| ("flood", n)).chain([("quiet", 0)]) {
        host.try_as(tenant(id), "waits_gated", json!({"n": n})).await.waiting();
    }
    until_received(&mock, 1).await;
    is_full.store(false, SeqCst);
    until_empty(&project).await;
    let (received, times) = (mock.received(), times.lock().unwrap());
    let taken = &received[refusals.load(SeqCst)..];
    assert_eq!(ids(taken).len(), 41);
    assert!(times.windows(2).any(|pair| (pair[1] - pair[0]).as_secs() >= 3));
    assert!(taken.iter().position(|it| it.body.contains("quiet")).unwrap() <= 16);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_seven_days_one_is_given_up_and_counted_even_if_its_table_has_gone() {
    let project = Project::new(&format!("{GRANT}{}", table("{env.NO_SUCH_HOOK}", "")), &["waits"]);
    project.cli(&["call", "waits_gated"]).expect(3, &[]);
    project.write("witfold.toml", GRANT);
    project.cli(&["runs"]).expect(0, &[]);
    assert_eq!(project.sql("UPDATE notices SET made_at = made_at - 7 * 86400000 RETURNING tries"), 0);
    project.cli(&["runs"]).expect(0, &["1 notices have not arrived"]);
    assert_eq!(project.sql("SELECT bytes FROM tenants"), project.sql("SELECT bytes FROM runs"));
}

#[tokio::test(flavor = "multi_thread")]
async fn those_that_a_table_no_longer_asks_for_are_not_sent() {
    let mock = Mock::start(async |_| "").await;
    // A command that lacks the variable only queues them.
    let project = Project::new(&format!("{GRANT}{}", table("{env.HOOK}", "")), &["waits"]);
    for tenant in ["acme", "other"] {
        project.cli(&["call", "waits_gated", "{}", "--tenant", tenant]).expect(3, &[]);
    }
    assert_eq!(project.sql(PENDING), 2);
    project.write("witfold.toml", format!("{GRANT}{}", table("{env.HOOK}", "tenants = ['acme']")));
    let _host = Server::with(&project, |command| _ = command.env("HOOK", &mock.url));
    until_empty(&project).await;
    assert_eq!(Vec::from_iter(mock.received().iter().map(|it| it.json()["data"]["tenant"].take())), ["acme"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_a_table_has_just_begun_to_ask_for_is_not_dropped_by_a_host_that_is_still_sending() {
    let mock = Mock::start(async |_| tokio::time::sleep(std::time::Duration::from_secs(3)).await).await;
    let policy = |tenants| format!("{GRANT}{}", table("{env.HOOK}", &format!("tenants = {tenants}")));
    let project = Project::new(&policy("['acme']"), &["waits"]);
    let _host = Server::with(&project, |command| _ = command.env("HOOK", &mock.url));
    project.cli(&["call", "waits_gated", "{}", "--tenant", "acme"]).expect(3, &[]);
    eventually("the first was being sent", async || mock.received().len() == 1).await;
    project.write("witfold.toml", policy("['acme', 'beta']"));
    project.cli(&["call", "waits_gated", "{}", "--tenant", "beta"]).expect(3, &[]);
    until_empty(&project).await;
    assert_eq!(Vec::from_iter(mock.received().iter().map(|it| it.json()["data"]["tenant"].take())), ["acme", "beta"]);
}
