//! What a tool is: its spec and schemas, who calls it, and how a call ends.

mod approval;
mod changes;
mod context;
mod definition;
mod error;
pub(crate) mod foreign;
pub(crate) mod json;
mod leaving_out;
mod outcome;
mod schema;
mod spec;
pub(crate) mod strict;
mod tenant;
mod wait;

pub(crate) use approval::Amendment;
pub use approval::{Approval, Remember, Remembered};
pub use changes::{ChangeKind, ChangedFile, Changes, NotShown};
pub use context::{AgentContext, Context, McpContext, WorkflowContext};
pub use definition::Format;
pub(crate) use definition::{AMENDED_KEY, RESULT_KEY, ResultForm, WAITING_KEY, without_gemini_prefix};
pub use error::{Error, ErrorKind, Result};
pub use outcome::{Content, Outcome, Output, RunId};
pub use schema::Schema;
pub(crate) use spec::check_name;
pub use spec::{Annotations, ToolOptions, ToolSpec};
pub use tenant::TenantId;
pub use wait::{Answer, Wait, WaitKind};

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
