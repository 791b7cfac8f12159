//! Tells when a file has stopped changing, so that nobody reads one that is half written.

use crate::format::files::Stamp;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

/// How long a file must stay as it is.
const QUIET: Duration = Duration::from_millis(150);

/// What is found at a path. It differs whenever the file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PathState {
    file: Option<Stamp>,
    /// The file's time or, if there is none, its folder's, so that two absences with a file between them differ.
    changed: Duration,
}

impl PathState {
    pub fn of(path: &Path) -> Self {
        let file = path.metadata().ok();
        let stamp = file.as_ref().map(Stamp::from);
        let timed = file.or_else(|| path.parent()?.metadata().ok());
        let changed = timed.map(|found| Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32));
        Self { file: stamp, changed: changed.unwrap_or_default() }
    }

    pub fn exists(self) -> bool {
        self.file.is_some()
    }
}

/// Follows one file.
pub(crate) struct Settling {
    state: PathState,
    settles_at: Instant,
}

impl Settling {
    /// A file first seen now has been quiet since its last change.
    pub fn new(state: PathState) -> Self {
        let age = (SystemTime::UNIX_EPOCH + state.changed).elapsed().unwrap_or_default();
        Self { state, settles_at: Instant::now() + QUIET.saturating_sub(age) }
    }

    /// Whether the file, which now is in this state, has been quiet for long enough.
    pub fn has_settled(&mut self, state: PathState) -> bool {
        if state != self.state {
            *self = Self { state, settles_at: Instant::now() + QUIET };
        }
        Instant::now() >= self.settles_at
    }

    /// When to look again, if the file has not settled.
    pub fn next_look(&self) -> Option<Instant> {
        Some(self.settles_at).filter(|at| *at > Instant::now())
    }
}
