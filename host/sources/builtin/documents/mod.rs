//! The text of PDFs, Office files and web pages. The host parses none of them: a plugin does, in the sandbox.

mod cache;
mod document;
mod format;
mod omissions;

pub(super) use document::{Document, Section, Sections};
pub(super) use format::Format;
pub(crate) use omissions::Omissions;

use super::tree::MAX_FILE_SIZE;
use crate::call::{BoundTool, Call, Frame, Gateway};
use crate::files::LentFile;
use crate::policy::Policy;
use crate::share::Activity;
use crate::tool::{Error, ErrorKind, Output, Result};
use bytes::Bytes;
use cache::Cache;
use document::as_reason;
use sha2::{Digest, Sha256};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;

/// The cache may take this share of the tenant's disk limit, on top of it.
const SHARE_OF_DISK: u64 = 10;
/// Rises when a [`Reading`] changes its form.
const VERSION: u32 = 1;

/// A document, or why this reader made none of these bytes.
pub(super) type Reading = Result<Document, String>;

/// Whether a reading stands.
#[cfg_attr(not(feature = "search"), expect(dead_code))]
pub(super) enum Standing {
    /// With its key in the cache, unless there is no reader.
    Final(Option<String>),
    /// The reader ran out of time, which a host that was stalled can cause too.
    FirstTimeout,
}

/// One call's use of the reader. Its methods block, so they are for threads outside the runtime.
pub(super) struct Documents {
    call: Weak<Frame>,
    policy: Arc<Policy>,
    gateway: Option<Arc<dyn Gateway>>,
    runtime: Handle,
    /// Looked for only when it is needed, as its plugin may still be compiling.
    reader: OnceLock<Result<Arc<BoundTool>>>,
    /// A reading that began later might not end within the call.
    last_start: Instant,
    cache: Cache,
    /// A reading can be cached after its call has ended.
    _activity: Arc<Activity>,
}

/// The longest that reading one file can take.
pub(super) fn reading_time(policy: &Policy) -> Duration {
    let Some(reader) = reader_name(policy) else { return Duration::ZERO };
    let plugins = policy.plugin_names().filter(|plugin| reader.starts_with(&policy.prefix(plugin)));
    plugins.map(|plugin| policy.limits(Some(plugin)).time).fold(policy.limits(None).time, Duration::max)
}

fn reader_name(policy: &Policy) -> Option<&str> {
    policy.workspace.as_ref()?.reader.as_deref()
}

pub(super) fn too_large() -> String {
    format!("it is over {MAX_FILE_SIZE}")
}

impl Documents {
    pub fn of(Call { frame }: &Call) -> Self {
        let (policy, limits) = (frame.tool.policy.clone(), &frame.limits);
        Self {
            call: Arc::downgrade(frame),
            gateway: frame.attempt.gateway.clone(),
            runtime: Handle::current(),
            reader: OnceLock::new(),
            last_start: Instant::now() + limits.time.saturating_sub(reading_time(&policy)).mul_f32(0.8),
            cache: Cache {
                folder: policy.layout.documents(&frame.attempt.context.tenant),
                max_bytes: limits.disk.as_u64() / SHARE_OF_DISK,
            },
            _activity: frame.attempt.activity.clone(),
            policy,
        }
    }

    pub fn has_reader(&self) -> bool {
        reader_name(&self.policy).is_some()
    }

    /// Differs whenever the same bytes might give another reading.
    pub fn version(&self) -> String {
        match self.reader() {
            Ok(tool) => {
                let (limits, host_memory) = (&tool.limits, self.policy.host.memory);
                let bounds = [limits.memory, limits.output, host_memory.unwrap_or_default()].map(|size| size.as_u64());
                format!("{VERSION} {} {} {} {bounds:?}", tool.digest(), tool.tool.spec().name, limits.time.as_millis())
            }
            Err(error) => error.message.clone(),
        }
    }

    /// Fails only where a later try may work. Without a reader, the file is not loaded.
    pub fn read(&self, format: Format, load: impl FnOnce() -> Result<Bytes>) -> Result<(Reading, Standing)> {
        let reader = match self.reader() {
            Ok(reader) => reader.clone(),
            Err(error) if is_passing(error) => return Err(error.clone()),
            Err(error) => return Ok((Err(as_reason(&error.message)), Standing::Final(None))),
        };
        let file = LentFile { name: format!("document.{}", format.0), bytes: load()? };
        let hasher = Sha256::new().chain_update(format!("{} {}\0", self.version(), file.name));
        let key = hex::encode(hasher.chain_update(&file.bytes).finalize());
        if let Some(known) = self.cached(&key) {
            return Ok((known, Standing::Final(Some(key))));
        }
        // Looked for first, so that two readings which one stall overtakes count as one try.
        let timeout_key = format!("{key}-timeout");
        let has_timed_out = self.cached(&timeout_key).is_some();
        let reading = match self.read_anew(reader, file) {
            Ok(output) => Document::from_output(output.value),
            Err(error) if is_passing(&error) => return Err(error),
            Err(error) if error.kind == ErrorKind::ToolError => Err(as_reason(&error.message)),
            Err(error) if error.kind == ErrorKind::Timeout && !has_timed_out => {
                let reading = Err(as_reason(&format!("the reader failed, and gets one more try: {error}")));
                self.keep(&timeout_key, &reading);
                return Ok((reading, Standing::FirstTimeout));
            }
            Err(error) => Err(as_reason(&format!("the reader failed: {error}"))),
        };
        self.keep(&key, &reading);
        Ok((reading, Standing::Final(Some(key))))
    }

    pub fn cached(&self, key: &str) -> Option<Reading> {
        self.cache.get(key)
    }

    fn keep(&self, key: &str, reading: &Reading) {
        if let Err(error) = self.cache.keep(key, reading) {
            tracing::warn!("a document will be read again, as its text cannot be cached: {error}");
        }
    }

    fn read_anew(&self, reader: Arc<BoundTool>, file: LentFile) -> Result<Output> {
        if Instant::now() > self.last_start {
            return Err(ErrorKind::Busy.because(
                "there are more new documents than one call has time for; those that were read are kept, so call again, or call workspace_index",
            ));
        }
        let (call, gateway) = self.call.upgrade().zip(self.gateway.clone()).ok_or_else(ended)?;
        let reading = gateway.read(&call, reader, file);
        drop(call);
        self.wait_for(reading)
    }

    fn reader(&self) -> &Result<Arc<BoundTool>> {
        self.reader.get_or_init(|| {
            let Some((name, gateway)) = reader_name(&self.policy).map(String::from).zip(self.gateway.clone()) else {
                return Err(
                    ErrorKind::NotFound.because("no reader is set; the operator can set `reader` under [workspace]")
                );
            };
            let found = self.wait_for(async move { gateway.reader(&name).await });
            found.map_err(|error| error.about("`reader` under [workspace]"))
        })
    }

    /// As a task, which a runtime that shuts down drops. Polled from here, it would panic at its next timer.
    fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.runtime.block_on(self.runtime.spawn(work)).unwrap_or_else(|_| Err(ended()))
    }
}

fn is_passing(error: &Error) -> bool {
    error.is_the_hosts() || error.kind == ErrorKind::Cancelled
}

fn ended() -> Error {
    ErrorKind::Cancelled.because("the call has ended")
}
