//! Scaffolds, builds and installs plugins.

mod difference;
mod download;
mod embedded;
mod install;
mod installed;
mod language;
mod mentions;
mod origin;
mod program;
#[cfg(feature = "registry")]
mod registry;
mod source;
mod toolchains;
mod watch;

pub(crate) use difference::Difference;
pub(crate) use embedded::Example;
pub(crate) use install::Candidate;
pub(crate) use installed::Installed;
pub(crate) use language::Language;
pub(crate) use mentions::mentions;
pub(crate) use origin::Origin;
pub(crate) use source::Source;
pub(crate) use watch::Watcher;

/// Tells the author what is going on.
pub(crate) type Report<'a> = &'a dyn Fn(&str);
