//! Generated from `wit/`.

#![allow(missing_docs)]

wit_bindgen::generate!({ path: "wit", world: "plugin" });

pub use self::exports::witfold::tool::provider::Guest;
pub use self::witfold::tool::{host, types};

#[cfg(target_arch = "wasm32")]
use crate::provider::Provider;
#[cfg(target_arch = "wasm32")]
export!(Provider);

/// Exported only by a plugin that has dynamic tools, so that no other is asked for them.
pub mod dynamic {
    wit_bindgen::generate!({
        path: "wit",
        world: "dynamic-tools",
        with: { "witfold:tool/types@0.1.0": crate::bindings::types },
        pub_export_macro: true,
        export_macro_name: "export_dynamic",
    });
}
