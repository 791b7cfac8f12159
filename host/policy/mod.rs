//! The operator's policy: `witfold.toml`, and what follows from it. Plain types, no wasm.

mod authority;
mod circles;
mod config;
mod credential;
mod deployment;
pub(crate) mod edit;
mod grant;
mod http;
mod identity;
mod layout;
mod limits;
mod notify;
mod project;
mod refusals;
mod roots;
mod rule;
mod rule_syntax;
mod secrecy;
mod servers;
mod toolsets;
pub(crate) mod workspace;

pub use self::http::HttpRule;
pub(crate) use self::http::is_public;
pub(crate) use authority::{Authority, BUILT_IN};
pub(crate) use config::{HostSettings, Policy, RunSettings};
pub(crate) use credential::{Piece, Template};
pub(crate) use deployment::{DEFAULT_ADDRESS, is_loopback};
#[cfg(feature = "server")]
pub(crate) use deployment::{JwtSettings, ServeSettings};
use grant::names_tool;
pub use grant::{Access, Capabilities, Grant, Mount, MountRequest, Requests};
pub(crate) use grant::{DATA, Need, TMP, WORKSPACE};
pub(crate) use identity::Reach;
pub use identity::{FileAccess, Identity, Role};
pub(crate) use layout::{HostFolder, Layout};
pub(crate) use limits::{Limit, Limits};
pub(crate) use notify::{Endpoint, NoticeFormat, NoticeKind, Receiver, receiver_name};
pub(crate) use project::Project;
pub(crate) use project::user_cache;
pub(crate) use refusals::Refusals;
pub use roots::KeptFolder;
use roots::Roots;
pub(crate) use rule::{Condition, Unevaluated};
pub(crate) use secrecy::{MIN_SECRET_BYTES, Marked, ORDINARY_VARIABLES, Place, secrets_in_url};
pub(crate) use servers::ServerSettings;
pub(crate) use toolsets::Visibility;
