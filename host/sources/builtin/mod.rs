//! The host's own tools: workspace files, search and working memory.

mod documents;
mod files;
mod memory;
pub(crate) mod page;
#[cfg(feature = "search")]
pub(crate) mod search;
mod text;
mod tree;
mod typed;

#[cfg(feature = "server")]
pub(crate) use files::transfer;

use crate::call::{BoundTool, Tool};
use crate::files::{ChooseRoot, Volumes};
use crate::policy::{Access, Authority, BUILT_IN, Condition, Grant, Policy, Project};
use crate::store::LazyStore;
use crate::tool::TenantId;
use std::sync::Arc;

/// What a library user chooses before the host opens.
#[derive(Default)]
pub(crate) struct BuiltinOptions {
    pub choose_root: Option<ChooseRoot>,
    #[cfg(feature = "search")]
    pub embedder: Option<Arc<dyn search::Embedder>>,
}

pub(crate) struct Builtins {
    pub volumes: Arc<Volumes>,
    store: Arc<LazyStore>,
    #[cfg(feature = "search")]
    search: Arc<search::Search>,
}

impl Builtins {
    pub fn new(
        #[cfg_attr(not(feature = "search"), expect(unused_variables))] (project, policy): (&Project, &Policy),
        store: Arc<LazyStore>,
        options: BuiltinOptions,
    ) -> Arc<Self> {
        Arc::new(Self {
            volumes: Volumes::new(options.choose_root, &store).into(),
            #[cfg(feature = "search")]
            search: search::Search::new(project, policy, store.clone(), options.embedder),
            store,
        })
    }

    pub fn forget(&self, tenant: &TenantId) {
        self.volumes.forget(tenant);
        #[cfg(feature = "search")]
        self.search.close_indexes_of(tenant);
    }

    /// The table that would switch on a built-in tool of this name.
    pub fn missing_table(tool: &str, policy: &Policy) -> Option<&'static str> {
        let (table, is_there) = match tool.strip_prefix("workspace_") {
            Some("search" | "index" | "index_content") => ("search", policy.search.is_some()),
            Some(_) => ("workspace", policy.workspace.is_some()),
            None => ("memory", policy.memory.is_some() || !tool.ends_with("_working_memory")),
        };
        (!is_there).then_some(table)
    }

    /// The tools that this policy switches on. Called whenever the catalog is rebuilt.
    pub fn tools(self: &Arc<Self>, policy: &Arc<Policy>) -> Vec<BoundTool> {
        let mut tools = Vec::new();
        tools.extend(policy.workspace.iter().flat_map(|settings| files::tools(settings, policy)));
        tools.extend(policy.memory.iter().flat_map(|settings| memory::tools(settings, &self.store)));
        #[cfg(feature = "search")]
        tools.extend(policy.search.iter().flat_map(|_| self.search.tools()));
        tools.into_iter().map(|tool| serve(tool, policy)).collect()
    }
}

fn authority(workspace: Access) -> Arc<Authority> {
    let grant = Grant { workspace: Some(workspace), ..Grant::default() };
    Authority { plugin: BUILT_IN.into(), grant, ..Authority::default() }.into()
}

fn serve(tool: Arc<dyn Tool>, policy: &Arc<Policy>) -> BoundTool {
    let mut served = BoundTool::new(tool, None, policy);
    let is_reviewed = policy.workspace.as_ref().is_some_and(|workspace| workspace.review);
    served.authority = Some(authority(if is_reviewed { Access::Review } else { Access::Write }));
    let always_asks =
        is_reviewed && policy.workspace.as_ref().is_some_and(|it| matches!(it.auto_apply, Condition::Never));
    match served.spec.name.as_str() {
        files::DELETE
            if !always_asks && policy.tools.get(files::DELETE).is_none_or(|settings| settings.approval.is_none()) =>
        {
            served.approval = Condition::Always;
        }
        #[cfg(feature = "search")]
        search::INDEX => served.limits.time = served.limits.time.max(search::INDEXING_TIME),
        // With time for a reader to reach its own limit, a file that makes it loop is found out, and then left alone.
        files::GREP | files::READ_FILE => served.limits.time += documents::reading_time(policy),
        #[cfg(feature = "search")]
        search::SEARCH => served.limits.time += documents::reading_time(policy),
        _ => {}
    }
    served
}
