//! Keeps the catalog in step with `witfold.toml` and `plugins/`.
//!
//! It polls, which works on every file system, and through links.

use super::Broker;
use crate::policy::{Policy, Project};
use crate::sources::plugins::Folder;
use crate::sources::{PathState, Settling};
use crate::support::blocking;
use crate::tool::{ErrorKind, Result};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;

const INTERVAL: Duration = Duration::from_millis(200);
const CACHE_TIDYING: Duration = Duration::from_hours(1);

pub(super) struct PolicyFile {
    project: Project,
    settling: Settling,
    read: Option<PathState>,
}

impl PolicyFile {
    /// Reads the policy for the first time, once it has settled.
    pub async fn open(project: &Project) -> Result<(Self, Policy)> {
        let settling = Settling::new(PathState::of(&project.config()));
        let mut file = Self { project: project.clone(), settling, read: None };
        // A folder that is never still would keep a missing policy from ever settling.
        let patience = Instant::now() + INTERVAL;
        loop {
            if Instant::now() > patience && !PathState::of(&project.config()).exists() {
                return Ok((file, Policy::parse(&project.read_config()?, project)?));
            }
            if let Some(policy) = file.read_if_changed() {
                return Ok((file, policy?));
            }
            tokio::time::sleep_until(file.settling.next_look().unwrap_or_else(Instant::now).into()).await;
        }
    }

    fn read_if_changed(&mut self) -> Option<Result<Policy>> {
        let path = self.project.config();
        let stamp = PathState::of(&path);
        if !self.settling.has_settled(stamp) || self.read == Some(stamp) {
            return None;
        }
        let text = self.project.read_config();
        if PathState::of(&path) != stamp {
            return None;
        }
        // The edit may be a revocation, so it is read again until the host can.
        if let Some(error) = text.as_ref().err().filter(|error| error.kind == ErrorKind::Busy) {
            return Some(Err(error.clone()));
        }
        // The stamp of a missing file changes with its folder, and that is no edit.
        let was_missing = self.read.replace(stamp).is_some_and(|read| !read.exists());
        (stamp.exists() || !was_missing).then(|| text.and_then(|text| Policy::parse(&text, &self.project)))
    }
}

/// Runs that are under way could not follow their store to another place.
fn keeping_the_store(new: Policy, old: &Policy) -> Result<Policy> {
    if new.store == old.store {
        return Ok(new);
    }
    Err(ErrorKind::InvalidInput.because(format!("{}: a change of [store] needs a restart", Project::CONFIG)))
}

pub(super) async fn follow(
    broker: Arc<Broker>,
    mut policy_file: PolicyFile,
    mut folder: Folder,
    upstream_changed: Arc<Notify>,
) {
    let mut next_tidying = Instant::now() + CACHE_TIDYING;
    let mut next_poll = Instant::now() + INTERVAL;
    let mut publishing_time = Duration::ZERO;
    loop {
        // Lets the task be dropped if the runtime shut down while it blocked.
        tokio::task::yield_now().await;
        let next_look =
            [folder.next_look(), policy_file.settling.next_look()].into_iter().flatten().fold(next_poll, Instant::min);
        tokio::select! {
            () = upstream_changed.notified() => broker.update(|_| ()),
            () = folder.loaded() => {
                // Building the catalog after each of a thousand loads would take a thousand times as long.
                let gathering = async { while folder.is_loading() { folder.loaded().await } };
                let _ = tokio::time::timeout(4 * publishing_time, gathering).await;
                let began = Instant::now();
                folder.note_digests();
                broker.update(|sources| sources.slots = folder.slots());
                (publishing_time, next_tidying) = (began.elapsed().min(INTERVAL), Instant::now());
            }
            () = tokio::time::sleep_until(next_look.into()) => {
                next_poll = Instant::now() + INTERVAL;
                broker.sandbox.give_back_memory();
                match policy_file.read_if_changed().map(|read| keeping_the_store(read?, &broker.policy())) {
                    Some(Ok(policy)) => {
                        // A new pin and the version that it names take effect together.
                        let policy = Arc::new(policy);
                        folder.scan(&policy);
                        broker.update(|it| (it.policy, it.policy_error, it.slots) = (policy, None, folder.slots()));
                    }
                    Some(Err(error)) => broker.update(|sources| sources.policy_error = Some(error)),
                    None => {}
                }
                if folder.scan(&broker.policy()) {
                    broker.update(|sources| sources.slots = folder.slots());
                }
            }
        }
        let catalog = broker.catalog();
        if Instant::now() >= next_tidying && catalog.loading.is_empty() {
            next_tidying = Instant::now() + CACHE_TIDYING;
            blocking(|| broker.sandbox.cache.tidy(&catalog.digests().collect()));
        }
    }
}
