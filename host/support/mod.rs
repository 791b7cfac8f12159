//! Plumbing that knows nothing of tools.

pub(crate) mod case;
mod maps;
pub(crate) mod names;
pub(crate) mod paths;
pub(crate) mod text;
mod threads;
mod tls;

pub(crate) use maps::{shared_entry, sweep_if_full};
pub(crate) use threads::{CORE, blocking, blocking_if_large, blocking_in_task, idling, lock_patiently};
pub(crate) use tls::tls_settings;
#[cfg(feature = "postgres")]
pub(crate) use tls::{system_roots, tls_builder};
