//! Lists of runs: totals, orders, search and what a row says.

use super::Served;
use serde_json::{Value, json};

fn ids(page: &Value) -> Vec<&str> {
    page["runs"].as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn pages_in_either_order_have_each_run_once_and_the_total() {
    let served = Served::new("", &["waits"]);
    let (caller, mut all) = (served.holder("--name app"), Vec::new());
    for n in 0..7 {
        all.push(
            caller.call("waits_gated", json!({"n": n})).await.expect(202, &[])["run"].as_str().unwrap().to_owned(),
        );
    }
    served.holder("--tenant other").call("waits_gated", json!({})).await.expect(202, &[]);
    all.sort();
    for (order, cursor) in [("oldest", "since"), ("newest", "before")] {
        let (mut query, mut listed) = (String::new(), Vec::<String>::new());
        loop {
            let page =
                caller.get(&format!("/v1/runs?state=waiting&limit=3&order={order}{query}")).await.expect(200, &[]);
            assert_eq!(page["total"], 7);
            listed.extend(ids(&page).into_iter().map(String::from));
            let Some(next) = page[format!("next_{cursor}")].as_str() else { break };
            query = format!("&{cursor}={next}");
        }
        assert_eq!(listed, all);
        all.reverse();
    }
    let first = "/v1/runs?state=waiting&limit=1&order=oldest";
    let version = caller.get(first).await.body["version"].take();
    caller.call("waits_gated", json!({})).await.expect(202, &[]);
    assert_ne!(caller.get(first).await.body["version"], version);
}

#[tokio::test]
async fn a_search_finds_a_part_of_an_id_or_a_tool_within_the_tenant_and_a_row_says_who_asks_what() {
    let served = Served::new("[plugins.calls_tools]\ncalls = ['waits_*']\n", &["waits", "calls_tools"]);
    let (caller, other) = (served.holder("--tenant acme --name app"), served.holder("--tenant Acme_2"));
    let input = json!({"text": "é".repeat(40_000), "n": 5, "l": [1, 2]});
    let nested = caller.call("calls_tools_call", json!({"tool": "waits_gated", "input": input})).await.expect(202, &[]);
    let asking = caller.call("waits_question", json!({})).await.expect(202, &[]);
    other.call("waits_gated", json!({})).await.expect(202, &[]);
    let [nested, asking] = [&nested, &asking].map(|outcome| outcome["run"].as_str().unwrap());
    for (search, found) in [
        ("GATED", &[nested][..]),
        ("calls_t", &[nested]),
        (&asking[24..], &[asking]),
        (&format!("%20{}", asking.to_uppercase()), &[asking]),
        ("waits_", &[asking, nested]),
        ("waits%25", &[]),
        ("w_its", &[]),
        ("'!%00", &[]),
    ] {
        let page = caller.get(&format!("/v1/runs?search={search}")).await.expect(200, &[]);
        assert_eq!((&ids(&page)[..], &page["total"]), (found, &json!(found.len())), "{search}");
    }
    assert_eq!(other.get(&format!("/v1/runs?search={nested}")).await.body["total"], 0);
    caller.get(&format!("/v1/runs?search={}", "x".repeat(300))).await.expect(400, &["256 bytes"]);
    served.project.cli(&["runs", "--search", "question"]).expect(0, &[asking]);

    let row = caller.get("/v1/runs?search=gated").await.body["runs"][0].take();
    let summary = format!("text: \"{}…\", n: 5, l: [2 items]", "é".repeat(30));
    assert_eq!([&row["caller"], &row["input_summary"]], [&caller.get("/v1/me").await.body["name"], &json!(summary)]);

    let everyone = served.holder("--all-tenants --role approver");
    for (api, search, tenants) in [
        (&everyone, "ACME", json!(["acme", "Acme_2"])),
        (&everyone, "acm_", json!([])),
        (&other, "", json!(["Acme_2"])),
    ] {
        assert_eq!(api.get(&format!("/v1/tenants?search={search}")).await.expect(200, &[])["tenants"], tenants);
    }
}
