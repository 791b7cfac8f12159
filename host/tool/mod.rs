//! What a tool is: its spec and schemas, who calls it, and how a call ends.

mod changes;
mod context;
mod definition;
mod error;
pub(crate) mod json;
mod outcome;
mod refusals;
mod repair;
mod schema;
mod spec;
pub(crate) mod strict;
mod tenant;
pub(crate) mod text;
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
#[cfg(feature = "telemetry")]
pub(crate) use tls::crypto_provider;
pub(crate) use tls::tls_settings;
pub use wait::{Answer, Wait, WaitKind};

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Runs slow synchronous work without stalling the other tasks of this worker thread.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// As [`blocking`], for a background task. Its runtime may have shut down meanwhile, and a task that
/// went on to use a timer then would panic. Yielding lets it be dropped instead.
pub(crate) async fn blocking_in_task<T>(work: impl FnOnce() -> T) -> T {
    let result = blocking(work);
    tokio::task::yield_now().await;
    result
}

/// Locks a mutex that another thread may hold through slow work.
pub(crate) fn lock_patiently<T>(mutex: &parking_lot::Mutex<T>) -> parking_lot::MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|| blocking(|| mutex.lock()))
}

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
