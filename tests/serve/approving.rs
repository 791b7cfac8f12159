//! The terms of a yes, over the JSON API.

use super::Served;
use crate::harness::*;
use serde_json::{Value, json};

#[tokio::test]
async fn an_edit_is_remembered_listed_and_revoked() {
    let served = Served::new("[tools.waits_gated]\nremember = '8h'\n", &["waits"]);
    let (ana, caller) = (served.holder("--role approver --name ana"), served.holder(""));
    let held = caller.call("waits_gated", json!({"n": 80})).await.expect(202, &[]);
    let options = format!("/v1/waits/{}/options", held["waiting"]["id"].as_str().unwrap());
    caller.get(&options).await.expect(403, &["an approver"]);
    let offered = ana.get(&options).await.expect(200, &[]);
    assert_eq!(offered["input_schema"]["properties"]["n"]["type"], "integer");
    assert_eq!([&offered["remember_up_to"], &offered["remember_up_to_seconds"]], [&json!("8h"), &json!(28_800)]);
    for (body, why) in [
        (json!({"input": null}), "JSON object"),
        (json!({"input": {"n": "many"}}), "`n`"),
        (json!({"inputs": {"n": 1}}), "unknown field"),
        (json!({"remember": true}), "expected a string"),
        (json!({"remember": ""}), "a duration"),
        (json!({"remember": "9h"}), "up to 8h"),
    ] {
        ana.answer(&held, "approve", body).await.expect(400, &[why]);
    }
    let done = ana.answer(&held, "approve", json!({"input": {"n": 50}, "remember": "1h"})).await;
    assert_eq!(done.expect(200, &["`n` is now 50"])["output"], json!({"n": 50}));
    ana.get(&options).await.expect(409, &[]);
    let run = caller.get(&format!("/v1/runs/{}", held["run"].as_str().unwrap())).await.expect(200, &["`n` is now 50"]);
    let [asked, answered] = [1, 2].map(|index| &run["timeline"][index]);
    assert_eq!(json!([asked["input"], answered["input"], answered["remember"]]), json!([{"n": 80}, {"n": 50}, "1h"]));

    caller.call("waits_gated", json!({})).await.expect(200, &["done"]);
    caller.get("/v1/remembered").await.expect(403, &[]);
    let listed: Value = ana.get("/v1/remembered").await.expect(200, &["ana"])["remembered"][0].take();
    let revoke = format!("/v1/remembered/{}/revoke", listed["id"].as_str().unwrap());
    assert_eq!(ana.post(&revoke, json!({})).await.expect(200, &[]), listed);
    ana.post(&revoke, json!({})).await.expect(404, &[]);
    caller.call("waits_gated", json!({})).await.expect(202, &[]);
}

#[tokio::test]
async fn a_plugin_that_lacks_what_it_requests_comes_with_the_command_that_grants_it() {
    let served = Served::new("", &["waits", "expenses"]);
    let admin = served.holder("--role admin --all-tenants");
    let missing = async || {
        let plugins = admin.get("/v1/plugins").await.expect(200, &[])["plugins"].take();
        Vec::from_iter(plugins.as_array().unwrap().iter().flat_map(|it| it["missing"].as_array().unwrap().clone()))
    };
    let lacking = missing().await;
    assert_eq!(
        lacking[0],
        json!({"need": "write in /workspace", "command": "witfold grant expenses --workspace write"})
    );
    for need in lacking {
        let words = shlex::split(need["command"].as_str().unwrap()).unwrap();
        served.project.cli(&Vec::from_iter(words[1..].iter().map(|it| &**it).chain(["--yes"]))).expect(0, &[]);
    }
    eventually("nothing was missing", async || missing().await.is_empty()).await;
}
