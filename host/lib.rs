//! witfold runs untrusted agent tools as WebAssembly components.
//!
//! A [`Host`] serves the plugins of one project folder. Every call gets a fresh instance, sees only
//! what the operator granted for its tenant, and can wait for a person across restarts.
//!
//! ```
//! use serde_json::json;
//! use witfold::{Call, Context, Host, NativeTool, Outcome, Request};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greeting {
//!     name: String,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let greet = NativeTool::new("greet", "Greet someone.", async |input: Greeting, call: Call| {
//!     Ok(format!("Hello {} of {}", input.name, call.context().tenant))
//! });
//! let host = Host::builder(folder.path()).tool(greet).open().await?;
//!
//! let request = Request::new("greet", json!({"name": "Ada"})).context(Context::new("acme".parse()?));
//! let Outcome::Done { output, .. } = host.call(request).await else { panic!("no output") };
//! assert_eq!(output.value, "Hello Ada of acme");
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

// Each module uses only those above it.
mod support;

mod platform;

mod tool;

mod policy;

mod format;

mod share;

mod store;

mod journal;

mod files;

mod network;

mod call;

mod sandbox;

mod sources;

mod notices;

mod broker;

mod runs;

mod library;

mod authoring;

pub mod mcp;

#[cfg(feature = "server")]
pub mod http;

#[doc(hidden)]
pub mod cli;

pub use async_trait::async_trait;
pub use broker::{PluginInfo, Problem, ServerInfo};
pub use call::{Call, Level, NativeTool, Progress, Reply, Tool};
pub use files::Omission;
pub use format::run::RunState;
pub use format::timeline::{Event, Moment};
pub use library::{Exported, Host, HostBuilder, workspace};
pub use policy::{
    Access, Capabilities, FileAccess, Grant, HttpRule, Identity, KeptFolder, Mount, MountRequest, Requests, Role,
};
pub use runs::{ApprovalOptions, Request, Runs, StoredRun};
pub use sandbox::outline::Skipped;
pub use store::{RunFilter, TenantInfo, TokenInfo, TokenPurpose};
pub use tool::{
    AgentContext, Annotations, Answer, Approval, ChangeKind, ChangedFile, Changes, Content, Context, Error, ErrorKind,
    Format, McpContext, NotShown, Object, Outcome, Output, Remember, Remembered, Result, RunId, Schema, TenantId,
    ToolOptions, ToolSpec, Wait, WaitKind, WorkflowContext,
};
