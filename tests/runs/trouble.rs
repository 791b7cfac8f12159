//! One run's trouble is its own.

use super::*;

#[tokio::test]
async fn an_unreadable_run_is_named_and_skipped() {
    let project = gated("runs.expire = '3s'");
    let [(bad, wait), (good, _)] = ["bad", "good"].map(|tenant| hold(&project, tenant));
    project.sql(&format!("UPDATE runs SET sealed = substr(sealed, 2) WHERE id = '{bad}' RETURNING 1"));
    let listed = project.cli(&["runs"]);
    assert!(listed.stdout.contains(&good) && listed.stderr.matches(&bad).count() == 1, "{listed:?}");
    project.cli(&["approve", &wait]).expect(1, &["host_error", &bad, "damaged"]);

    let server = Server::start(&project);
    let (own, other) = (server.api(&project.token("--tenant bad")), server.api(&project.token("--tenant good")));
    assert_eq!(own.get("/v1/runs").await.expect(200, &[])["unreadable"], json!([bad]));
    own.get(&format!("/v1/runs/{bad}")).await.expect(500, &["host_error"]);
    assert_eq!(other.get("/v1/runs").await.expect(200, &[&good])["unreadable"], json!([]));
    other.get(&format!("/v1/runs/{bad}")).await.expect(404, &[]);
    // Its call can be made anew.
    own.call("p_get", json!({})).await.expect(202, &[]);
    let has_expired = format!("runs WHERE id = '{good}' AND state = 'failed'");
    eventually("the other expires unread", async || count(&project, &has_expired) == 1).await;
    assert_eq!(server.stop().matches(&bad).count(), 1);
}

#[test]
fn a_run_whose_timeline_is_damaged_can_be_cancelled() {
    let project = gated("");
    let (run, wait) = hold(&project, "a");
    project.sql("UPDATE moments SET sealed = substr(sealed, 2) WHERE number = 0 RETURNING 1");
    project.cli(&["runs", "show", &run]).expect(1, &["damaged"]);
    project.cli(&["runs", "cancel", &wait]).expect(0, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_that_waits_for_the_database_holds_up_no_other_call() {
    let project = gated("");
    if project.postgres_url().is_some() {
        // It has no lock on the whole database.
        return;
    }
    project.write("plugins/free.wasm", wat::constant("get", 2));
    let (server, (run, _)) = (Server::start(&project), hold(&project, "b"));
    let [a, b] = ["a", "b"].map(|tenant| server.api(&project.token(&format!("--tenant {tenant}"))));
    let other_process = rusqlite::Connection::open(project.path(".witfold/witfold.db")).unwrap();
    other_process.execute_batch("BEGIN IMMEDIATE").unwrap();
    let writing = tokio::spawn(async move { a.call("p_get", json!({})).await });
    for _ in 0..20 {
        b.call("free_get", json!({})).await.expect(200, &[]);
        b.get(&format!("/v1/runs/{run}")).await.expect(200, &["waiting"]);
    }
    assert!(!writing.is_finished());
    drop(other_process);
    writing.await.unwrap().expect(202, &[]);
}
