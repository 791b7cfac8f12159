//! Write witfold tools in Rust. Build the crate as a `cdylib` for `wasm32-wasip2`.
//!
//! ```
//! use witfold_sdk::{Result, tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Person {
//!     /// What to call them.
//!     name: String,
//! }
//!
//! /// Greet someone.
//! #[tool(read_only)]
//! fn greet(input: Person) -> Result<String> {
//!     Ok(format!("Hello, {}", input.name))
//! }
//! ```

#![warn(missing_docs)]

mod bindings;
mod context;
mod declaration;
mod dynamic;
#[cfg(feature = "http")]
pub mod http;
mod link;
mod output;
mod provider;
mod storage;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use anyhow::{Error, Result, anyhow, bail, ensure};
pub use bindings::types::Level;
pub use context::{Agent, Client, Context, Failure, Mcp, Reply, Workflow};
pub use declaration::Declaration;
pub use dynamic::DynamicTool;
pub use output::{Output, Returned};
pub use serde_json::{Value, json};
pub use storage::Storage;
pub use witfold_sdk_macros::{dynamic_tools, tool};

#[doc(hidden)]
pub use {
    bindings::dynamic as dynamic_bindings,
    dynamic::{DynamicProvider, DynamicRegistration},
    inventory,
    provider::{NoInput, Registration, run},
};
