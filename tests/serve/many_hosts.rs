//! Hosts that share one PostgreSQL and one project folder, each with a local folder of its own.

use super::POLICY;
use crate::harness::*;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

fn project(database: &Postgres, policy: &str, guests: &[&str]) -> Project {
    Project::new(&format!("{POLICY}{policy}\n[store]\nurl = '{}'\n", database.url), guests)
}

fn host(project: &Project, machine: &str) -> Server {
    Server::with(project, |command| {
        command.env("XDG_CACHE_HOME", project.path(machine));
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_runs_memory_files_and_staged_changes_are_shared() {
    let database = Postgres::start();
    let policy = "[workspace]\nreview = true\n[memory]\n[search]\nauto_index = [{ path = '/', glob = '**/*' }]\n";
    let project = project(&database, policy, &["waits"]);
    // Both find an empty database, and only one may set it up.
    let [a, b] = std::thread::scope(|scope| {
        ["a", "b"].map(|it| scope.spawn(|| host(&project, it))).map(|it| it.join().unwrap())
    });
    let token = project.token("--tenant acme --role approver");
    let (on_a, on_b) = (a.api(&token), b.api(&token));

    let suspended = on_a.call("waits_rounds", json!({"n": 1})).await.expect(202, &[]);
    on_b.answer(&suspended, "resume", json!({"answer": 5})).await.expect(200, &["[5]"]);
    on_a.call("update_working_memory", json!({"memory": "likes tea"})).await.expect(200, &["done"]);
    on_b.call("get_working_memory", json!({})).await.expect(200, &["likes tea"]);

    let finds = async |api: &Api| {
        api.call("workspace_search", json!({"query": "zeppelin"})).await.expect(200, &[])["output"]["total"] == 1
    };
    let staged =
        on_b.call("workspace_write_file", json!({"path": "/a.md", "content": "a zeppelin"})).await.expect(202, &[]);
    assert!(!finds(&on_a).await && !finds(&on_b).await);
    on_a.answer(&staged, "approve", json!({})).await.expect(200, &["done"]);
    assert!(finds(&on_a).await);
    let is_log_of_b =
        |path: &std::path::PathBuf| path.starts_with(project.path("b")) && path.to_string_lossy().contains(".changes");
    eventually("the change was announced", async || project.files_holding("a.md\0").iter().any(is_log_of_b)).await;
    assert!(finds(&on_b).await);
    assert!(!project.path(".witfold/search").exists() && !project.path(".witfold/witfold.db").exists());

    project.cli(&["token", "revoke", &token]).expect(0, &[]);
    for api in [on_a, on_b] {
        api.get("/v1/me").await.expect(401, &[]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_is_away_is_named_and_a_host_recovers_with_it() {
    let mut database = Postgres::start();
    let project = project(&database, "", &["waits"]);
    let (server, token) = (host(&project, "a"), project.token("--role approver"));
    let api = server.api(&token);
    let waiting = api.call("waits_dawdle", json!({"n": 1000})).await.expect(202, &[]);
    let answering = tokio::spawn({
        let api = api.clone();
        async move { api.answer(&waiting, "resume", json!({"answer": 1})).await }
    });
    eventually("the run had its effect", async || project.read("workspaces/default/log") == "effect\n").await;
    block_in_place(|| database.crash());
    api.get("/readyz").await.expect(503, &["store"]);
    api.get("/healthz").await.expect(200, &[]);
    project.cli(&["runs"]).expect(1, &["PostgreSQL", "refused"]);
    tokio::time::sleep(Duration::from_secs(1)).await;
    block_in_place(|| database.start_again());
    answering.await.unwrap().expect(200, &["done"]);
    api.get("/v1/runs").await.expect(200, &["done"]);

    let wrong = |url: &str| Project::new(&format!("[store]\nurl = '{url}'\nlocal = 'local'\n"), &[]).cli(&["runs"]);
    wrong("{env.NO_SUCH_DATABASE}").expect(1, &["NO_SUCH_DATABASE is not set"]);
    assert!(!wrong("mysql://ana:hunter2@localhost").expect(1, &["postgres://USER"]).stderr.contains("hunter2"));
    wrong(&database.url).expect(1, &["key", "WITFOLD_KEY"]);
}

/// What the clients were told.
#[derive(Default)]
struct Told {
    waits: Mutex<Vec<Value>>,
    /// By run, the answers that were said to have counted.
    answers: Mutex<HashMap<String, Vec<i64>>>,
    rounds: AtomicUsize,
}

async fn call_and_answer_twice(hosts: [Api; 2], told: Arc<Told>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let round = told.rounds.fetch_add(1, SeqCst);
        let called = try_send(hosts[round % 2].calling("waits_rounds", json!({"n": 1}))).await;
        let Some(waiting) = called.ok().filter(|it| it.status == 202).map(|it| it.body) else {
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        told.waits.lock().unwrap().push(waiting.clone());
        let path = format!("/v1/waits/{}/resume", waiting["waiting"]["id"].as_str().unwrap());
        let answer = async |index: usize| {
            let sent =
                try_send(hosts[index].request(reqwest::Method::POST, &path).json(&json!({"answer": index}))).await;
            if sent.is_ok_and(|replied| replied.status == 200) {
                told.answers.lock().unwrap().entry(waiting["run"].to_string()).or_default().push(index as i64);
            }
        };
        if !round.is_multiple_of(5) {
            tokio::join!(answer(0), answer(1));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_wait_is_lost_and_no_answer_doubled_when_a_host_is_killed_and_the_database_crashes() {
    const CLIENTS: usize = 8;
    let mut database = Postgres::start();
    let project = project(&database, "concurrent = true\n", &["waits"]);
    let (mut a, b, token) = (Some(host(&project, "a")), host(&project, "b"), project.token("--role approver"));
    let (told, stop, hosts) =
        (Arc::new(Told::default()), CancellationToken::new(), [a.as_ref().unwrap().api(&token), b.api(&token)]);
    let clients: Vec<_> =
        (0..CLIENTS).map(|_| tokio::spawn(call_and_answer_twice(hosts.clone(), told.clone(), stop.clone()))).collect();
    let under_load = async || {
        let enough = told.waits.lock().unwrap().len() + 60;
        eventually("calls went on", async || told.waits.lock().unwrap().len() > enough).await;
    };
    let upheavals = rounds(1, 10) as usize;
    for _ in 0..upheavals {
        under_load().await;
        drop(a.take());
        under_load().await;
        a = Some(Server::with(&project, |command| {
            command.env("XDG_CACHE_HOME", project.path("a")).env("WITFOLD_LISTEN", &hosts[0].url["http://".len()..]);
        }));
        under_load().await;
        block_in_place(|| (database.crash(), database.start_again()));
    }
    under_load().await;
    stop.cancel();
    futures::future::try_join_all(clients).await.unwrap();

    let (waits, answers, mut interrupted) =
        (told.waits.lock().unwrap().clone(), told.answers.lock().unwrap().clone(), 0);
    for waiting in &waits {
        let (id, counted) =
            (waiting["run"].as_str().unwrap(), answers.get(&waiting["run"].to_string()).cloned().unwrap_or_default());
        let mut run = Value::Null;
        eventually("the run came to rest", async || {
            run = hosts[1].get(&format!("/v1/runs/{id}")).await.expect(200, &[]);
            run["status"] != "answered" && run["status"] != "running"
        })
        .await;
        if run["status"] == "waiting" {
            assert!(counted.is_empty(), "an answer was lost: {run}");
            run = hosts[0].answer(waiting, "resume", json!({"answer": 9})).await.expect(200, &["[9]"]);
        }
        let effects = project.read("workspaces/default/log").matches(&format!("{id} after")).count();
        assert!(counted.len() <= 1 && effects <= 1, "{counted:?} counted, with {effects} effects: {run}");
        if run["status"] == "done" {
            assert!(
                effects == 1 && counted.iter().all(|answer| run["output"] == json!([answer])),
                "{counted:?}: {run}"
            );
        } else {
            assert_eq!(run["error"]["kind"], "interrupted", "{run}");
            interrupted += 1;
        }
    }
    // Only a run that the killed host was in the middle of.
    assert!(interrupted <= CLIENTS * upheavals, "{interrupted} of {} were interrupted", waits.len());
}
