//! Scaffolds and builds plugins.

mod embedded;
mod install;
mod language;
mod program;
mod source;
mod toolchains;
mod watch;

pub(crate) use embedded::Example;
pub(crate) use install::Candidate;
pub(crate) use language::Language;
pub(crate) use source::Source;
pub(crate) use watch::Watcher;

/// Tells the author what is going on.
pub(crate) type Report<'a> = &'a dyn Fn(&str);
