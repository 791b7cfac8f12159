//! Where tools come from.

pub(crate) mod builtin;
mod fair_cache;
pub(crate) mod parallel;
pub(crate) mod plugins;
mod settled;
pub(crate) mod upstream;

pub(crate) use settled::{PathState, Settling};
