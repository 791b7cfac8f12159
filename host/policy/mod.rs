//! The operator's policy: `witfold.toml`, and what follows from it. Plain types, no wasm.

mod areas;
mod authority;
mod config;
pub(crate) mod edit;
mod grant;
mod limits;
mod project;
mod rule;
pub(crate) mod workspace;

pub(crate) use areas::{Area, Areas};
pub(crate) use authority::Authority;
pub(crate) use config::{Approval, HostSettings, Policy};
pub use grant::{Access, Capabilities, Grant, Mount, MountRequest, Requests};
pub(crate) use grant::{DATA, Need, WORKSPACE};
pub(crate) use limits::Limits;
pub(crate) use project::Project;
