//! No plugin or tenant can hurt another.

mod audit;
mod caches;
mod compiler;
mod cores;
mod folders;
mod imports;
mod listeners;
mod memory;
mod messages;
mod recompiling;
mod refusals;
mod requests;
mod turns;
mod watched;

use crate::harness::*;
use serde_json::{Value, json};
use witfold::{Host, Outcome};

/// A project with the `steps` guest, also under the name `other`.
fn project_of_steps(policy: &str) -> Project {
    let project = Project::new(policy, &["steps"]);
    project.install("other", &guest("steps"));
    project
}

async fn run_steps(host: &Host, tool: &str, steps: Value) -> Outcome {
    host.try_call(tool, json!({"steps": steps})).await
}

/// A server that answers `parties` requests together, so none ends unless that many calls overlap.
async fn meeting_point(parties: usize) -> (Mock, String) {
    let barrier = std::sync::Arc::new(tokio::sync::Barrier::new(parties));
    let mock = Mock::start(move |_| {
        let barrier = barrier.clone();
        async move { barrier.wait().await.is_leader().to_string() }
    })
    .await;
    let authority = format!("127.0.0.1:{}", mock.port);
    (mock, authority)
}
