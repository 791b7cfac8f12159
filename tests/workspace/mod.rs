//! The built-in tools: workspace files, search and working memory.

#[cfg(feature = "search")]
mod commands;
#[cfg(feature = "search")]
mod documents;
#[cfg(feature = "search")]
mod endpoint;
mod file_tools;
mod finding;
#[cfg(feature = "search")]
mod freshness;
#[cfg(feature = "local-embeddings")]
mod local_model;
mod memory;
#[cfg(feature = "search")]
mod names;
#[cfg(feature = "search")]
mod ranking;
#[cfg(feature = "search")]
mod tenants;

use crate::harness::*;
use serde_json::Value;

/// A project whose default tenant has these files.
fn with_files(policy: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(policy, &[]);
    for (path, text) in files {
        project.write(&own(path), text);
    }
    project
}

fn own(path: &str) -> String {
    format!("workspaces/default/{path}")
}

fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap()).collect()
}

#[cfg(feature = "search")]
const INDEX_ALL: &str = "[workspace]\n[search]\nauto_index = ['/']\n";

#[cfg(feature = "search")]
trait Searches: Calls {
    async fn search(&self, input: Value) -> Value {
        self.try_call("workspace_search", input).await.done()["results"].take()
    }

    /// The paths that a search with default options finds, with spaces between them.
    async fn found(&self, query: &str) -> String {
        paths(&self.search(serde_json::json!({"query": query})).await).join(" ")
    }
}

#[cfg(feature = "search")]
impl Searches for witfold::Host {}
