//! Generated from `wit/`.

#![allow(missing_docs)]

wit_bindgen::generate!({ path: "wit", world: "plugin" });

pub use self::exports::witfold::tool::provider::Guest;
pub use self::witfold::tool::{host, types};

#[cfg(target_arch = "wasm32")]
use crate::provider::Provider;
#[cfg(target_arch = "wasm32")]
export!(Provider);
