//! The workspace from Rust: its root, its search, and embedding providers.

#[cfg(feature = "search")]
pub use crate::sources::builtin::search::{Embedder, Hit, LineRange, Mode, Purpose, ScoreDetails, SearchOptions};
#[cfg(feature = "search")]
pub use direct::Workspace;

use super::HostBuilder;
use crate::tool::{Context, Result};
use std::path::PathBuf;

impl HostBuilder {
    /// Chooses each call's workspace root, in place of `root` under `[workspace]`. A relative path
    /// starts in the project folder. The root holds for the file tools, for search and for plugins.
    ///
    /// Keeping these roots apart is up to `choose`: build them from
    /// [`TenantId::folder_name`](crate::TenantId::folder_name) and from `context.request`, never from
    /// `context.claimed`, which the caller writes.
    pub fn workspace_root(mut self, choose: impl Fn(&Context) -> Result<PathBuf> + Send + Sync + 'static) -> Self {
        self.setup.builtins.choose_root = Some(Box::new(choose));
        self
    }

    /// Embeds with this provider, in place of `embedding` under `[search]`.
    #[cfg(feature = "search")]
    pub fn embedder(mut self, embedder: impl Embedder) -> Self {
        self.setup.builtins.embedder = Some(std::sync::Arc::new(embedder));
        self
    }
}

#[cfg(feature = "search")]
mod direct {
    use super::{Hit, SearchOptions};
    use crate::library::Host;
    use crate::runs::Request;
    use crate::sources::builtin::search::{INDEX_CONTENT, Results, SEARCH};
    use crate::tool::{Context, ErrorKind, Object, Outcome, Result};
    use serde_json::{Value, json};

    /// One caller's search index. Its methods call the search tools, so `enabled`, `approval` and
    /// the audit log apply. They need `allow_direct_access` under `[search]`.
    #[derive(Clone)]
    pub struct Workspace {
        host: Host,
        context: Context,
    }

    impl Host {
        /// Direct access to the search index of this context's workspace.
        pub fn workspace(&self, context: Context) -> Workspace {
            Workspace { host: self.clone(), context }
        }
    }

    impl Workspace {
        /// Makes `content` searchable under `path`, as `workspace_index_content` does.
        pub async fn index(&self, path: &str, content: &str, metadata: Option<Object>) -> Result<()> {
            self.call(INDEX_CONTENT, json!({"path": path, "content": content, "metadata": metadata})).await.map(drop)
        }

        /// The results of `workspace_search`, best first.
        pub async fn search(&self, query: &str, options: SearchOptions) -> Result<Vec<Hit>> {
            let mut input = json!(options);
            input["query"] = query.into();
            let found = serde_json::from_value::<Results>(self.call(SEARCH, input).await?);
            found.map(|found| found.results).map_err(|error| ErrorKind::InvalidOutput.because(error.to_string()))
        }

        async fn call(&self, tool: &str, input: Value) -> Result<Value> {
            if !self.host.policy().search.as_ref().is_some_and(|settings| settings.allow_direct_access) {
                return Err(ErrorKind::Denied.because(
                    "direct access is off; the operator can set `allow_direct_access = true` under [search]",
                ));
            }
            match self.host.call(Request::new(tool, input).context(self.context.clone())).await {
                Outcome::Done { output, .. } => Ok(output.value),
                Outcome::Failed { error, .. } => Err(error),
                Outcome::Waiting { run, .. } => Err(ErrorKind::Denied.because(format!(
                    "{tool} needs approval, so the call waits as run {run}; answer it, and read its outcome from the run"
                ))),
            }
        }
    }
}
