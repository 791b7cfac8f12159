//! Nobody gets in without a credential, and the credential decides the rest.

use super::Served;
use crate::harness::*;
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn every_route_but_the_public_ones_needs_a_credential() {
    let served = Served::new("", &["probe"]);
    let link = served.server.sign_in.split_once("#sign-in=").unwrap().1;
    let routes = OPENAPI["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.starts_with("/v1/") && *path != "/v1/sign-in");
    let mut requests =
        vec![(Method::POST, "/mcp".to_owned()), (Method::GET, "/mcp".into()), (Method::DELETE, "/mcp".into())];
    for (path, route) in routes {
        let methods = [Method::GET, Method::POST, Method::PUT, Method::DELETE]
            .into_iter()
            .filter(|it| route.get(it.as_str().to_lowercase()).is_some());
        requests.extend(methods.map(|method| (method, path.replace(['{', '}'], ""))));
    }
    assert!(requests.len() > 12, "{requests:?}");
    for (method, path) in requests {
        for token in ["", "wft_0000", "a.b.c", link] {
            let replied = send(served.server.api(token).request(method.clone(), &path)).await;
            assert_says(replied.headers["www-authenticate"].to_str().unwrap(), &["Bearer"]);
            replied.expect(401, &["witfold token create"]);
        }
    }
    let nobody = served.server.api("");
    nobody.get("/healthz").await.expect(200, &["ok"]);
    assert_eq!(nobody.get("/openapi.json").await.expect(200, &[]), *OPENAPI);
    assert_says(nobody.get("/").await.headers["content-security-policy"].to_str().unwrap(), &["default-src 'none'"]);
    nobody.get("/page/..%2Fopenapi.json").await.expect(404, &[]);
}

#[tokio::test]
async fn a_token_is_stored_as_a_hash_and_stops_working_when_revoked_or_expired() {
    let served = Served::new("", &["probe"]);
    let (ana, brief) =
        (served.holder("--tenant acme --name ana --context apiKey=k-123456"), served.holder("--expires 3s"));
    for holder in [&ana, &brief] {
        holder.call("probe_echo", json!({"text": "hi"})).await.expect(200, &["hi"]);
    }
    assert!(
        served.project.files_holding(&ana.token[4..]).is_empty() && served.project.files_holding("k-123456").is_empty()
    );
    let listed = served.project.json(&["token", "list", "--tenant", "acme"]);
    let me = ana.get("/v1/me").await.expect(200, &["ana", "acme", "apiKey"]);
    assert!(!format!("{listed}{me}").contains("k-123456"));

    let id = listed[0]["id"].as_str().unwrap();
    served.project.cli(&["token", "revoke", id]).expect(0, &["Revoked"]);
    ana.get("/v1/tools").await.expect(401, &["revoked"]);
    served.project.cli(&["token", "revoke", id]).expect(1, &["no such token"]);
    eventually("the token expired", async || brief.get("/v1/tools").await.status == 401).await;
    served.project.cli(&["token", "create", "--all-tenants"]).expect(2, &["one tenant"]);
    served.project.cli(&["token", "create", "--toolset", "typo"]).expect(2, &["no toolset"]);
}

#[tokio::test]
async fn a_caller_answers_questions_and_nothing_else_unless_its_token_says_so() {
    let served = Served::new("", &["waits"]);
    let (caller, approver) =
        (served.holder("--tenant acme"), served.holder("--tenant acme --role approver --name ana"));
    let held = caller.call("waits_gated", json!({"n": 1})).await.expect(202, &["approval"]);
    let suspended = caller.call("waits_rounds", json!({"n": 1})).await.expect(202, &["input"]);
    for (waiting, verb, body) in
        [(&held, "approve", json!({})), (&held, "decline", json!({})), (&suspended, "resume", json!({"answer": 1}))]
    {
        caller.answer(waiting, verb, body).await.expect(403, &["an approver must answer"]);
    }
    assert!(!served.project.read("workspaces/acme/log").contains("gated"));
    let asked = caller.call("waits_question", json!({})).await.expect(202, &["question"]);
    caller.answer(&asked, "resume", json!({"answer": {"name": "Ada"}})).await.expect(200, &["hello Ada"]);

    let trusted = served.holder("--tenant acme --answers input");
    trusted.answer(&held, "approve", json!({})).await.expect(403, &[]);
    trusted.answer(&suspended, "resume", json!({"answer": 7})).await.expect(200, &["[7]"]);
    approver.answer(&held, "approve", json!({})).await.expect(200, &["done"]);
    approver.get("/v1/plugins").await.expect(403, &["admin"]);
    served.holder("--role admin").get("/v1/plugins").await.expect(200, &["waits_gated", "requests", "grant"]);

    served.server.stop();
    let audit = served.project.audit();
    let approval = audit.iter().find(|line| line["answer"] == "approved").unwrap();
    assert_says(approval["answered_by"].as_str().unwrap(), &["ana (t"]);
    assert_ne!(approval["credential"].as_str().unwrap(), approval["answered_by"]);
}

#[tokio::test]
async fn another_tenants_run_or_wait_looks_like_none() {
    let served = Served::new("", &["waits"]);
    let held = served.holder("--tenant acme").call("waits_gated", json!({})).await.expect(202, &[]);
    let (run, wait) = (held["run"].as_str().unwrap(), held["waiting"]["id"].as_str().unwrap());
    let stranger = served.holder("--tenant Acme --role admin");
    let (no_run, no_wait) = ("00000000-0000-7000-8000-000000000000", "w000000000000000000000000");
    for (method, path, body) in [
        (Method::GET, format!("/v1/runs/{run}?wait=5"), json!({})),
        (Method::POST, format!("/v1/runs/{run}/cancel"), json!({})),
        (Method::GET, format!("/v1/waits/{wait}"), json!({})),
        (Method::POST, format!("/v1/waits/{wait}/approve"), json!({})),
        (Method::POST, format!("/v1/waits/{wait}/decline"), json!({})),
        (Method::POST, format!("/v1/waits/{wait}/resume"), json!({"answer": 1})),
    ] {
        let ask = async |path: &str| {
            send(stranger.request(method.clone(), path).json(&body)).await.expect(404, &[]).to_string()
        };
        let made_up = ask(&path.replace(run, no_run).replace(wait, no_wait)).await;
        assert_eq!(ask(&path).await.replace(run, no_run), made_up);
    }
    stranger.get("/v1/waits/%00").await.expect(404, &[]);
    assert_eq!(stranger.get("/v1/runs").await.expect(200, &[])["runs"], json!([]));
    stranger.get("/v1/runs?tenant=acme").await.expect(403, &["fixes the tenant"]);
    stranger.post("/v1/tools/waits_free/call?tenant=acme", json!({})).await.expect(403, &["fixes the tenant"]);
    stranger.post("/v1/tools/waits_free/call", json!({"tenant": "acme"})).await.expect(400, &["tenant"]);

    let overseer = served.holder("--all-tenants --role approver");
    overseer.get("/v1/runs?state=waiting").await.expect(200, &[run]);
    overseer.call("waits_free", json!({})).await.expect(400, &["name one"]);
    overseer.answer(&held, "approve", json!({})).await.expect(200, &["done"]);
    assert_eq!(served.project.read("workspaces/acme/log"), "gated 100\n");
}

#[tokio::test]
async fn a_request_cannot_override_what_the_credential_fixes() {
    let policy = "[tools.waits_free]\napproval = \"context.plan != 'pro'\"\n\
        [toolsets.echo]\ntools = ['probe_echo']\n[toolsets.work]\ntools = ['waits_*']\n";
    let served = Served::new(policy, &["waits", "probe"]);
    let claims_pro = json!({"context": {"plan": "pro"}});
    let call = async |flags: &str| served.holder(flags).post("/v1/tools/waits_free/call", claims_pro.clone()).await;
    call("--context plan=pro").await.expect(200, &["done"]);
    call("--context plan=free").await.expect(202, &["approval"]);
    call("").await.expect(400, &["cannot set the context key"]);

    let narrow = served.holder("--toolset echo --context plan=pro");
    assert_eq!(narrow.get("/v1/tools").await.expect(200, &["probe_echo"])["tools"].as_array().unwrap().len(), 1);
    narrow.call("waits_free", json!({})).await.expect(404, &[]);
    narrow.post("/v1/tools/waits_free/call", json!({"toolsets": []})).await.expect(404, &[]);
    narrow.post("/v1/tools/waits_free/call", json!({"toolsets": ["work"]})).await.expect(403, &["toolset"]);
    narrow.get("/v1/tools?toolsets=echo,work").await.expect(403, &["toolset"]);
}

#[tokio::test]
async fn other_sites_and_other_names_are_refused() {
    let served = Served::new("[serve]\nurl = 'https://tools.example.com'\nhosts = ['witfold.internal']\n", &[]);
    let caller = served.holder("");
    for (header, value, status) in [
        ("host", "evil.example", 403),
        ("host", "localhost.evil.example", 403),
        ("host", "evil.example@localhost", 403),
        ("origin", "https://evil.example", 403),
        ("origin", "null", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", &caller.url, 200),
        ("origin", "https://tools.example.com", 200),
        ("host", "Tools.example.com", 200),
        ("host", "witfold.internal:8787", 200),
        ("host", "[::1]:8787", 200),
    ] {
        assert_eq!(send(caller.request(Method::GET, "/v1/me").header(header, value)).await.status, status, "{value}");
    }
    send(caller.request(Method::POST, "/mcp").header("origin", "https://evil.example")).await.expect(403, &["Origin"]);
}

#[tokio::test]
async fn the_sign_in_link_works_once() {
    let served = Served::new("", &[]);
    let (nobody, code) = (served.server.api(""), served.server.sign_in.split_once("#sign-in=").unwrap().1);
    let tries = futures::future::join_all((0..8).map(|_| nobody.post("/v1/sign-in", json!({"code": code})))).await;
    let [signed_in] = &tries.into_iter().filter(|it| it.status == 200).collect::<Vec<_>>()[..] else {
        panic!("not once")
    };
    let operator = served.server.api(signed_in.body["token"].as_str().unwrap());
    assert_eq!(operator.get("/v1/me").await.expect(200, &["admin"])["tenant"], json!(null));
    nobody.post("/v1/sign-in", json!({"code": served.project.token("")})).await.expect(403, &["witfold token link"]);
    operator.post("/v1/sign-out", json!({})).await.expect(200, &[]);
    operator.get("/v1/me").await.expect(401, &[]);

    let link = served.project.json(&["token", "link"]);
    nobody
        .post("/v1/sign-in", json!({"code": link["sign_in"].as_str().unwrap().split_once('=').unwrap().1}))
        .await
        .expect(200, &[]);
}

#[tokio::test]
async fn a_caller_with_fixed_context_has_only_the_runs_and_memory_of_its_like() {
    let served = Served::new("[memory]\n", &["waits"]);
    let [ana, rotated, bob] =
        ["ana", "ana", "bob"].map(|id| served.holder(&format!("--context resourceId={id} --answers approval")));
    let keyed = |api: &Api| send(api.calling("waits_gated", json!({})).header("idempotency-key", "k"));
    let held = keyed(&ana).await.expect(202, &[]);
    let run = held["run"].as_str().unwrap();
    bob.answer(&held, "approve", json!({})).await.expect(404, &[]);
    bob.post(&format!("/v1/runs/{run}/cancel"), json!({})).await.expect(404, &[]);
    bob.call("run_status", json!({"run": run})).await.expect(404, &[]);
    assert_eq!(bob.get("/v1/runs").await.expect(200, &[])["runs"], json!([]));
    assert_ne!(keyed(&bob).await.expect(202, &[])["run"], run);
    for sees in [&rotated, &served.holder(""), &served.holder("--role approver --context resourceId=boss")] {
        sees.get("/v1/runs").await.expect(200, &[run]);
        sees.call("run_status", json!({"run": run})).await.expect(200, &["waiting"]);
    }

    ana.call("update_working_memory", json!({"memory": "likes tea"})).await.expect(200, &["done"]);
    let as_ana = json!({"agent": {"resourceId": "ana"}});
    rotated.post("/v1/tools/get_working_memory/call", as_ana.clone()).await.expect(200, &["likes tea"]);
    assert!(!bob.post("/v1/tools/get_working_memory/call", as_ana).await.body.to_string().contains("tea"));
}

#[test]
fn a_deployed_server_keeps_the_sign_in_link_out_of_its_log() {
    assert_eq!(Served::new("[serve]\nurl = 'https://tools.example.com'\n", &[]).server.sign_in, "");
}

#[tokio::test]
async fn an_admin_of_one_tenant_sees_no_values_paths_or_policy_of_the_host() {
    let policy = "[plugins.probe]\nenv = { REGION = 'env-value' }\nhttp = ['POST https://hooks.example/hook-path']\n\
        mounts = [{ path = 'host-folder', at = '/docs' }]\n\
        [tools.stray-rule]\nenabled = false\n[tools.calculator_stray-rule]\nenabled = false\n\
        [toolsets.theirs]\ntools = ['waits_*', 'probe_read_file']\nwhen = \"tenant == 'globex'\"\n";
    let served = Served::new(policy, &["probe", "waits", "calculator"]);
    let (operator, admin) = (served.holder("--all-tenants --role admin"), served.holder("--tenant acme --role admin"));
    let other = served.holder("--tenant globex --role admin");
    served.project.write("witfold.toml", "quoted-line = ");
    let has_seen_the_edit = async || operator.get("/v1/plugins").await.body.to_string().contains("quoted-line");
    eventually("the edit was reported", has_seen_the_edit).await;

    let hidden = ["env-value", "hook-path", "host-folder", "stray-rule", "quoted-line", "waits", "probe_read_file"];
    operator.get("/v1/plugins").await.expect(200, &hidden);
    let shown = ["REGION", "POST https://hooks.example/…", "/docs", "probe_echo", "calculator", "has a problem"];
    let seen = admin.get("/v1/plugins").await.expect(200, &shown).to_string();
    assert!(!hidden.iter().any(|text| seen.contains(text)), "{seen}");
    other.get("/v1/plugins").await.expect(200, &["waits_gated"]);
}
