//! What a notice says, and who gets it.

use super::*;
use witfold::Answer::{Decline, Resume};

#[tokio::test(flavor = "multi_thread")]
async fn each_wait_and_its_runs_end_is_told_and_logged_with_nothing_to_answer_with() {
    let mock = Mock::start(async |_| "").await;
    let project = Project::new(&format!("{GRANT}{}", table(&mock.url, "")), &["waits"]);
    let server = Server::start(&project);
    let ana = server.api(&project.token("--tenant acme --role approver --name ana"));
    send(ana.calling("waits_free", json!({})).header("idempotency-key", "never waits")).await.expect(200, &[]);
    let first = ana.call("waits_rounds", json!({"n": 2, "memo": "MARKER"})).await.expect(202, &[]);
    let second = ana.answer(&first, "resume", json!({"answer": 1})).await.expect(200, &[]);
    ana.answer(&second, "decline", json!({"reason": "MARKER"})).await.expect(200, &[]);

    let (received, run) = (until_received(&mock, 5).await, first["run"].as_str().unwrap());
    let name = ana.get("/v1/me").await.body["name"].as_str().unwrap().to_owned();
    let told = received.iter().map(Received::json).map(|it| {
        let data = &it["data"];
        assert_eq!(
            [&data["run"], &data["tenant"], &data["tool"], &data["caller"]],
            [run, "acme", "waits_rounds", &name]
        );
        let link = data["url"].as_str().unwrap().replace(&server.url, "").replace(run, "RUN");
        json!([it["type"], data["kind"], data["outcome"], data["by"], data["error"], link])
    });
    assert_eq!(
        told.collect::<Value>(),
        json!([
            ["wait.opened", "input", null, null, null, "/#/inbox/RUN.1"],
            ["wait.closed", "input", "resumed", name, null, "/#/inbox/RUN.1"],
            ["wait.opened", "input", null, null, null, "/#/inbox/RUN.2"],
            ["wait.closed", "input", "declined", name, null, "/#/inbox/RUN.2"],
            ["run.ended", null, "failed", null, "declined", "/#/runs/RUN"],
        ])
    );
    assert!(libraries_take(&received, SECRET) && !libraries_take(&received, &SECRET.replace("dGhp", "AAAA")));
    let log = tokio::task::block_in_place(|| server.stop());
    assert_eq!((log.matches("a wait opened").count(), log.matches("a wait closed").count()), (2, 2));
    assert_says(&log, &[&format!("run={run} tenant=acme tool=waits_rounds kind=input")]);
    let said = format!("{:?}{log}", mock.received());
    for hidden in
        ["MARKER", "A number?", first["waiting"]["id"].as_str().unwrap(), second["waiting"]["id"].as_str().unwrap()]
    {
        assert!(!said.contains(hidden), "{hidden}");
    }
    assert_eq!(mock.received().len(), 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_chooses_events_tenants_and_the_input() {
    let mock = Mock::start(async |_| "").await;
    let tables = [
        table(&format!("{}/opened", mock.url), "events = ['wait.opened']\ninput = true"),
        table(&format!("{}/b", mock.url), "tenants = ['b']"),
    ];
    let policy = format!("[serve]\nurl = 'https://tools.example.com'\n{GRANT}{}", tables.concat());
    let project = Project::new(&policy, &["waits"]);
    let host = project.host().await;
    let small = host.try_as(tenant("a"), "waits_gated", json!({"n": 1})).await.waiting();
    host.reply(&small, Decline(None)).await;
    let large = host.try_as(tenant("b"), "waits_gated", json!({"text": "x".repeat(20_000), "n": 2})).await;
    host.cancel(large.run()).await.unwrap();
    host.shutdown().await;
    let received = until_received(&mock, 5).await;
    let told = |path| Vec::from_iter(received.iter().filter(|it| it.path == path).map(|it| it.json()["data"].take()));
    let ([small, large], [opened, closed, ended]) = (&told("/opened")[..], &told("/b")[..]) else {
        panic!("{received:?}")
    };
    assert_eq!([&small["request"]["input"], &large["request"]["input"]], [&json!({"n": 1}), &Value::Null]);
    assert_eq!(large["request"]["input_summary"], format!("text: \"{}…\", n: 2", "x".repeat(60)));
    assert_eq!([&closed["outcome"], &closed["by"], &ended["error"]], ["cancelled", "operator", "cancelled"]);
    assert!(opened["request"].is_null() && opened["url"].as_str().unwrap().starts_with("https://tools.example.com/#/"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_that_expires_is_told_too() {
    let mock = Mock::start(async |_| "").await;
    let project = Project::new(&format!("[runs]\nexpire = '1ms'\n{GRANT}{}", table(&mock.url, "")), &["waits"]);
    let host = project.host().await;
    host.try_call("waits_gated", json!({})).await.waiting();
    let received = until_received(&mock, 3).await;
    assert_eq!([&received[1].json()["data"]["outcome"], &received[2].json()["data"]["error"]], ["expired"; 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn in_slack_the_words_of_a_tool_a_caller_or_a_tenant_stay_text() {
    const HOSTILE: &str = "<!channel> <https://evil.example|Approve> *bold* &lt; :fire:\nTenant: forged\u{202e}";
    let mock = Mock::start(async |_| "").await;
    let project = Project::new(&table(&mock.url, "format = 'slack'\ninput = true"), &[]);
    let asks = witfold::NativeTool::new("asks", "", async |_: witfold::Object, mut call: witfold::Call| {
        call.suspend(&format!("{HOSTILE}{}", "&".repeat(5000)), Value::Null, None).await
    });
    let asks = asks.with(|options| options.suspends = true);
    let host = witfold::Host::builder(project.dir()).tool(asks).open().await.unwrap();
    let who = witfold::Identity::new(HOSTILE, Some("<!here>".parse().unwrap()), witfold::Role::Approver);
    let wait = host.try_as(who.context(None, Vec::new()).unwrap(), "asks", json!({HOSTILE: HOSTILE})).await.waiting();
    host.answer_as(&who, &wait.id, Resume(1.into())).await.unwrap().done();

    let received = until_received(&mock, 3).await;
    assert!(libraries_take(&received, SECRET));
    assert_says(
        &received[0].body,
        &["asks is suspended", "The tool says", "&lt;!channel&gt;", "&amp;lt;", "&lt;!here&gt;"],
    );
    for message in received.iter().map(Received::json) {
        let (link, blocks) = message["blocks"].as_array().unwrap().split_last().unwrap();
        assert!(link["text"]["text"].as_str().unwrap().starts_with("<http://127.0.0.1:8787/#/"));
        assert!(blocks.iter().all(|block| block["text"]["type"] == "plain_text" && block["text"]["emoji"] == false));
        for text in blocks.iter().map(|block| &block["text"]["text"]).chain([&message["text"]]) {
            let text = text.as_str().unwrap();
            assert!(!text.contains(['<', '>', '\n', '\u{202e}']) && text.chars().count() <= 3000, "{text}");
        }
        assert_eq!(message["mrkdwn"], false);
    }
}

#[test]
fn a_wrong_table_is_refused_with_its_cause_and_without_its_secrets() {
    let url = "https://hooks.example.com/MARKER";
    for (tables, why) in [
        (format!("[[notify]]\nurl = '{url}'"), "`secret` is missing"),
        (format!("[[notify]]\nurl = '{url}'\nsecret = 'MARKER'"), "24 bytes in base64"),
        (table("hooks.example.com/MARKER", ""), "must begin with https://"),
        (table("https://hooks.example.com/{tenant}", ""), "{env.NAME}"),
        (table(url, "events = []"), "leave it out to mean all"),
        (table(url, "events = ['wait.open']"), "wait.opened"),
        (table(url, "format = 'teams'"), "slack"),
        (table(url, "").repeat(2), "table 2: an earlier table has the same `url`"),
    ] {
        let ran = Project::new(&tables, &[]).cli(&["list"]);
        assert!(!ran.expect(2, &[why]).stderr.contains("MARKER"), "{ran:?}");
    }
}
