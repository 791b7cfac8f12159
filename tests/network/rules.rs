//! Only what the grant allows goes out.

use super::{SEND, site};
use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::{Denied, ToolError};

#[tokio::test]
async fn a_server_that_is_not_granted_gets_no_request_by_any_route() {
    let (a, b) = (site().await, site().await);
    let policy = format!(
        "plugins.fetch.http = ['{0}']\nplugins.uses_network.http = ['{0}']\nplugins.calls_tools.calls = ['fetch_get']",
        a.url
    );
    let project = Project::new(&policy, &["fetch", "uses_network", "calls_tools"]);
    let host = project.host().await;
    assert_eq!(host.try_call("fetch_get", json!({"url": a.url})).await.done(), json!({"status": 200, "body": "hello"}));
    for url in [
        b.url.clone(),
        format!("{}/redirect?to={}", a.url, b.url),
        format!("{}/redirect?as=307&to=//127.0.0.1:{}", a.url, b.port),
        format!("{}@127.0.0.1:{}", a.url, b.port),
        format!("http://127.1:{}", b.port),
        format!("http://localhost:{}", b.port),
    ] {
        host.try_call("fetch_get", json!({"url": url})).await.failed(Denied, &["The host refused"]);
    }
    let authority = format!("127.0.0.1:{}@127.0.0.1:{}", a.port, b.port);
    host.try_call("uses_network_raw", json!({"authority": authority})).await.failed(Denied, &["no user or password"]);
    let nested = host.try_call("calls_tools_call", json!({"tool": "fetch_get", "input": {"url": b.url}})).await;
    assert_says(&format!("{nested:?}"), &["witfold grant fetch --http"]);
    assert_eq!(b.lines(), [""; 0]);
}

#[tokio::test]
async fn a_method_and_a_path_hold_however_the_guest_spells_them() {
    let a = site().await;
    let project = Project::new(&format!("plugins.uses_network.http = ['GET {}/open']", a.url), &["uses_network"]);
    let (host, authority) = (project.host().await, format!("127.0.0.1:{}", a.port));
    for path in ["/shut", "/opened", "/open/../shut", "/open/%2e%2E/shut", "/open/..%2fshut", "/open/%252e%252e/shut"] {
        host.try_call("uses_network_raw", json!({"authority": authority, "path": path})).await.failed(Denied, &[]);
    }
    let url = format!("{}/open/x", a.url);
    host.try_call(SEND, json!({"url": url, "method": "POST"})).await.failed(Denied, &["POST", "/open\", under `http`"]);
    host.try_call(SEND, json!({"url": url, "headers": {"X-HTTP-Method-Override": "DELETE"}})).await.done();
    assert_eq!(a.lines(), ["GET /open/x"]);
    assert_eq!(a.received()[0].header("x-http-method-override"), "");
}

#[tokio::test]
async fn a_name_that_leads_to_this_machine_needs_a_private_rule() {
    let a = site().await;
    let url = format!("http://localhost:{}", a.port);
    let policy = format!("plugins.fetch.http = ['{url}']\nplugins.uses_network.http = ['{url} private']");
    let project = Project::new(&policy, &["fetch", "uses_network"]);
    let host = project.host().await;
    // First, so that there is a pooled connection which the other plugin must not get.
    host.try_call(SEND, json!({"url": url})).await.done();
    host.try_call("fetch_get", json!({"url": url})).await.failed(Denied, &["loopback", "`private`"]);
    assert_eq!(a.lines(), ["GET /"]);
}

#[tokio::test]
async fn the_client_follows_redirects_as_browsers_do() {
    let a = site().await;
    let project = Project::new(&format!("plugins.uses_network.http = ['{}']", a.url), &["uses_network"]);
    let host = project.host().await;
    let large = "é".repeat(1 << 19);
    for (status, arrives) in [(307, large.as_str()), (303, "")] {
        let input = json!({"url": format!("{}/redirect?as={status}&to=body", a.url), "method": "POST", "body": large});
        assert!(host.try_call(SEND, input).await.done()["body"] == arrives);
    }
    assert_eq!(a.lines(), ["POST /redirect", "POST /body", "POST /redirect", "GET /body"]);
    host.try_call(SEND, json!({"url": format!("{}/loop", a.url)})).await.failed(ToolError, &["10 redirects"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_names_the_command_that_grants_it() {
    let a = site().await;
    let (project, input) = (Project::new("", &["fetch"]), json!({"url": a.url}).to_string());
    project.cli(&["call", "fetch_get", &input]).expect(1, &["witfold grant fetch --http", &a.url]);
    project.cli(&["grant", "fetch", "--http", &a.url, "--yes"]).expect(0, &[]);
    project.cli(&["call", "fetch_get", &input]).expect(0, &["hello"]);
}

#[tokio::test]
async fn a_guest_gets_the_settings_that_are_both_requested_and_granted() {
    let project = Project::new("plugins.uses_network.env = { UNITS = 'metric', OTHER = 'x' }", &["uses_network"]);
    let settings = project.host().await.try_call("uses_network_settings", json!({})).await.done();
    assert_eq!(settings, json!({"UNITS": "metric"}));
}
