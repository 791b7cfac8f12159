//! What a tool is: its spec and schemas, who calls it, and how a call ends.

mod changes;
mod context;
mod definition;
mod error;
pub(crate) mod json;
mod metered;
mod outcome;
mod refusals;
mod repair;
mod schema;
mod spec;
pub(crate) mod strict;
mod tenant;
pub(crate) mod text;
mod threads;
mod tls;
mod wait;

pub use changes::{ChangeKind, ChangedFile, Changes, NotShown};
pub use context::{AgentContext, Context, McpContext, WorkflowContext};
pub use definition::Format;
pub(crate) use definition::RESULT_KEY;
pub use error::{Error, ErrorKind, Result};
pub use outcome::{Content, Outcome, Output, RunId};
pub(crate) use refusals::Refusals;
pub use schema::Schema;
pub(crate) use spec::check_name;
pub use spec::{Annotations, ToolOptions, ToolSpec};
pub use tenant::TenantId;
pub(crate) use threads::{CORE, blocking, blocking_if_large, blocking_in_task, idling, lock_patiently};
#[cfg(feature = "telemetry")]
pub(crate) use tls::crypto_provider;
pub(crate) use tls::tls_settings;
pub use wait::{Answer, Wait, WaitKind};

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Call this before adding to a map of things that can be forgotten. It keeps the map's size, and
/// its own cost, in step with how many are in use.
pub(crate) fn sweep_if_full<K: Eq + std::hash::Hash, V>(
    map: &mut std::collections::HashMap<K, V>,
    is_in_use: impl Fn(&V) -> bool,
) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_in_use(value));
        map.reserve(map.len());
    }
}
