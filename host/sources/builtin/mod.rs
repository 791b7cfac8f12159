//! The host's own tools: workspace files, search and working memory.

use crate::call::Served;
use crate::files::Volumes;
use crate::policy::{Policy, Project};
use crate::store::LazyStore;
use std::sync::Arc;

/// What a library user chooses before the host opens.
#[derive(Default)]
pub(crate) struct BuiltinOptions {}

pub(crate) struct Builtins {
    pub volumes: Arc<Volumes>,
}

impl Builtins {
    pub fn new(_: &Project, _: Arc<LazyStore>, _: BuiltinOptions) -> Arc<Self> {
        Arc::new(Self { volumes: Arc::default() })
    }

    /// The tools that this policy switches on. Called whenever the catalog is rebuilt.
    pub fn tools(self: &Arc<Self>, _: &Arc<Policy>) -> Vec<Served> {
        Vec::new()
    }
}
