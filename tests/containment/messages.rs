//! What the host holds of a guest's HTTP messages is charged, and the guest never sees the host run short.

use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::OutOfMemory;

#[tokio::test]
async fn a_body_counts_towards_the_hosts_memory_until_it_is_sent() {
    let project = Project::new("host.memory = '32MiB'", &["hoards"]);
    let host = project.host().await;
    host.try_call("hoards_bodies", json!({"mib": [24]})).await.failed(OutOfMemory, &["`memory` under [host]"]);
    host.try_call("hoards_bodies", json!({"mib": [8, 8, 8]})).await.done();
}

#[tokio::test]
async fn headers_count_for_each_request_that_was_handed_a_copy() {
    let project = Project::new("limits.memory = '8MiB'", &["hoards"]);
    let host = project.host().await;
    host.try_call("hoards_shared_headers", json!({"times": 20})).await.done();
    host.try_call("hoards_shared_headers", json!({"times": 200})).await.failed(OutOfMemory, &["HTTP requests"]);
}

#[tokio::test]
async fn a_response_that_the_host_has_no_memory_for_ends_the_call() {
    let mock = Mock::start(async |_| vec![0u8; 24 << 20]).await;
    let policy =
        format!("host.memory = '32MiB'\nplugins.steps.http = ['{0}']\nplugins.hoards.http = ['{0}']", mock.url);
    let (project, authority) = (Project::new(&policy, &["steps", "hoards"]), format!("127.0.0.1:{}", mock.port));
    let host = project.host().await;
    for (tool, input) in [
        ("steps_run", json!({"steps": [["try", [["get", authority]]]]})),
        ("hoards_in_flight", json!({"authority": authority, "path": "/", "count": 1})),
    ] {
        host.try_call(tool, input).await.failed(OutOfMemory, &["`memory` under [host]"]);
    }
}
