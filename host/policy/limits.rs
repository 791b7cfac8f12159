//! What one call may use.

use bytesize::ByteSize;
use serde::Deserialize;
use std::num::NonZeroU32;
use std::time::Duration;

macro_rules! limits {
    ($($(#[doc = $doc:literal])* $(#[serde($($serde:tt)*)])? $name:ident: $type:ty = $default:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct Limits {
            $($(#[doc = $doc])* pub $name: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        /// A `[limits]` table.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct LimitSettings {
            $($(#[serde($($serde)*)])? $name: Option<$type>,)*
        }

        impl Limits {
            pub(super) fn with(self, settings: &LimitSettings) -> Self {
                Self { $($name: settings.$name.unwrap_or(self.$name),)* }
            }
        }
    };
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

fn some_duration<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration(from).map(Some)
}
