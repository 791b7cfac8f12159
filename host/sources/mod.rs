//! Where tools come from.

pub(crate) mod builtin;
pub(crate) mod parallel;
pub(crate) mod plugins;
mod settled;
pub(crate) mod upstream;

pub(crate) use settled::{Settling, Stamp};
