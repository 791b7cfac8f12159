//! What one call may use.

use crate::tool::{ErrorKind, Result};
use bytesize::ByteSize;
use serde::Deserialize;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

/// One limit, and where the operator changes it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limit<T> {
    pub value: T,
    pub setting: Setting,
}

/// Reads as "`time` under [plugins.notes.limits]".
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setting {
    key: &'static str,
    /// `None` unless a plugin's or a server's own table sets the key.
    table: Option<Arc<OwnTable>>,
}

#[derive(Debug, PartialEq)]
struct OwnTable {
    /// Such as `plugins.notes`.
    owner: String,
    settings: LimitSettings,
}

impl fmt::Display for Setting {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match &self.table {
            Some(table) => write!(to, "`{}` under [{}.limits]", self.key, table.owner),
            None => write!(to, "`{}` under [limits]", self.key),
        }
    }
}

impl Limit<ByteSize> {
    pub fn check(&self, bytes: u64, what: &str) -> Result<()> {
        let Self { value: limit, setting } = self;
        if bytes <= limit.as_u64() {
            return Ok(());
        }
        let why =
            format!("{what} has {}, over the limit of {limit}; make it smaller, or raise {setting}", ByteSize(bytes));
        Err(ErrorKind::Limit.because(why))
    }
}

macro_rules! limits {
    ($($(#[doc = $doc:literal])* $(#[serde($($serde:tt)*)])? $name:ident: $type:ty = $default:expr,)*) => {
        /// Each field has a method of its name, which tells where it is set too.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct Limits {
            $($(#[doc = $doc])* pub $name: $type,)*
            own: Option<Arc<OwnTable>>,
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* own: None }
            }
        }

        /// A `[limits]` table.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct LimitSettings {
            $($(#[serde($($serde)*)])? $name: Option<$type>,)*
        }

        impl Limits {
            pub(super) fn with(&self, settings: &LimitSettings) -> Self {
                Self { $($name: settings.$name.unwrap_or(self.$name),)* own: None }
            }

            $(pub fn $name(&self) -> Limit<$type> {
                let table = self.own.as_ref().filter(|own| own.settings.$name.is_some()).cloned();
                Limit { value: self.$name, setting: Setting { key: stringify!($name), table } }
            })*
        }
    };
}

impl Limits {
    /// With the table of a plugin or a server. `kind` is `plugins` or `servers`.
    pub(super) fn with_own(&self, kind: &str, name: &str, settings: &LimitSettings) -> Self {
        let own = || OwnTable { owner: format!("{kind}.{name}"), settings: settings.clone() }.into();
        Self { own: (*settings != LimitSettings::default()).then(own), ..self.with(settings) }
    }
}

limits! {
    /// Running time, with sleeps and host calls but without time spent waiting for a person.
    #[serde(deserialize_with = "some_duration")]
    time: Duration = Duration::from_secs(30),
    /// All of a call's memories, tables and open folder listings together.
    memory: ByteSize = ByteSize::mib(256),
    /// For all of a tenant's writable folders together.
    disk: ByteSize = ByteSize::gib(10),
    /// An open file takes up to four handles.
    handles: u32 = 2048,
    open_files: u32 = 128,
    logs: ByteSize = ByteSize::kib(64),
    input: ByteSize = ByteSize::mib(8),
    output: ByteSize = ByteSize::mib(8),
    http_requests: u32 = 100,
    /// For one request. Less than `time`, so that the tool lives to see the error.
    #[serde(deserialize_with = "some_duration")]
    http_time: Duration = Duration::from_secs(20),
    /// For all that a call sends, and again for all that it receives.
    http_size: ByteSize = ByteSize::mib(32),
    /// What a call may have read before it waits.
    journal: ByteSize = ByteSize::mib(16),
    /// These three are for a whole run, and its outermost tool's count.
    nested_calls: u32 = 10_000,
    waits: u32 = 1000,
    /// After this many in a row, nobody is asked again.
    declines: NonZeroU32 = const { NonZeroU32::new(10).unwrap() },
}

/// A duration such as `"30s"`, short enough to add to any clock reading.
pub(super) fn duration<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    const TEN_YEARS: Duration = Duration::from_hours(24 * 3653);
    match humantime_serde::deserialize(from)? {
        duration if duration <= TEN_YEARS => Ok(duration),
        _ => Err(serde::de::Error::custom("a duration can be ten years at most")),
    }
}

pub(super) fn some_duration<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration(from).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_table_is_named_only_for_the_keys_that_it_sets() {
        let limits = Limits::default().with_own("servers", "git", &toml::from_str("time = '1s'").unwrap());
        assert_eq!(limits.time().setting.to_string(), "`time` under [servers.git.limits]");
        assert_eq!(limits.output().setting.to_string(), "`output` under [limits]");
    }
}
