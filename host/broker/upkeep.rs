//! What happens to runs without anyone asking: they expire, are found interrupted, are taken up,
//! and are cleared.

use super::Core;
use super::ticket::{POLL, Ticket};
use crate::files::{finish_applying, sweep_staged};
use crate::policy::Identity;
use crate::store::{RunFilter, RunState, StoredRun};
use crate::support::blocking_in_task;
use crate::tool::{ErrorKind, Outcome, Result, RunId, WaitKind};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

const INTERVAL: Duration = Duration::from_secs(1);
/// How long a host leaves a run alone that it could not go on with.
const RETRY_AFTER: Duration = Duration::from_secs(10);
const SWEEP_EVERY: Duration = Duration::from_mins(10);
/// Bounds the time of one round.
const BATCH: u32 = 256;

impl Core {
    pub fn stored_run(self: &Arc<Self>, id: RunId) -> Result<StoredRun> {
        let stored = self.store.existing()?.map(|store| store.run(id)).transpose()?.flatten();
        self.settled(stored.ok_or_else(|| no_such_run(id))?)
    }

    /// Follows a run until `result` gives something. Only a run that has changed is read again.
    pub async fn follow_run<T>(self: &Arc<Self>, id: RunId, result: impl Fn(StoredRun) -> Option<T>) -> Result<T> {
        loop {
            let run = self.stored_run(id)?;
            let revision = run.revision;
            if let Some(result) = result(run) {
                return Ok(result);
            }
            // Expiry and a host's death change nothing until someone reads the run.
            let _ =
                tokio::time::timeout(INTERVAL, until(|| Ok(self.store.open()?.revision(id)? != Some(revision)))).await;
        }
    }

    /// Another tenant's run looks like one that does not exist.
    pub fn run_for(self: &Arc<Self>, who: &Identity, id: RunId) -> Result<StoredRun> {
        Some(self.stored_run(id)?)
            .filter(|run| who.sees(&run.tenant, run.scope.as_deref()))
            .ok_or_else(|| no_such_run(id))
    }

    /// The run, ended first if it has expired or its host has died. Every read passes here.
    pub fn settled(self: &Arc<Self>, run: StoredRun) -> Result<StoredRun> {
        let error = match run.state {
            RunState::Waiting | RunState::Answered if run.due_at <= SystemTime::now() && !self.has_living_owner(&run)? => {
                ErrorKind::Expired.because("the wait expired before the run could go on; call the tool again")
            }
            RunState::Running if run.last_wait().is_some_and(|wait| wait.kind == WaitKind::Changes) && !self.has_living_owner(&run)? => {
                ErrorKind::Interrupted.because(
                    "the host died after the changes were approved; the workspace has all of them or none, so look before calling the tool anew",
                )
            }
            RunState::Running if !self.has_living_owner(&run)? => ErrorKind::Interrupted.because(
                "the host died while the run was having effects, so it is not run again; check what it did before calling the tool anew",
            ),
            _ => return Ok(run),
        };
        if run.is_brief {
            return self.stored_run(run.id);
        }
        let (id, ticket) = (run.id, Ticket::new(self, run)?);
        if ticket.end(Outcome::Failed { run: id, error }, None)? { Ok(ticket.run()) } else { self.stored_run(id) }
    }

    /// A run of this host's own that nothing here is working on was left by a failure of the store.
    pub fn has_living_owner(&self, run: &StoredRun) -> Result<bool> {
        let store = self.store.open()?;
        Ok(run.owner.as_ref().is_some_and(|owner| {
            if owner == store.host_id() { self.held.lock().contains_key(&run.id) } else { store.is_alive(owner) }
        }))
    }

    /// One round of everything but taking up runs.
    pub fn tidy_runs(self: &Arc<Self>) -> Result<()> {
        let Some(store) = self.store.existing()? else { return Ok(()) };
        let (ended, open): (Vec<_>, Vec<_>) =
            store.due_runs(SystemTime::now(), BATCH)?.into_iter().partition(|run| run.state.has_ended());
        for run in open.into_iter().chain(store.briefs(&in_state(RunState::Running), None)?) {
            self.settled(run)?;
        }
        if !ended.is_empty() {
            store.clear_runs(&ended)?;
        }
        let catalog = self.catalog();
        let current: HashSet<_> = catalog.digests().collect();
        store.clear_plugins(|digest| current.contains(digest) || !catalog.loading.is_empty())
    }

    /// Removes the drafts of runs that ended with their host.
    pub fn sweep_drafts(&self) {
        let is_open = |id| match self.store.existing().and_then(|store| store.map(|store| store.run(id)).transpose()) {
            Ok(run) => run.flatten().is_some_and(|run| !run.state.has_ended()),
            Err(_) => true,
        };
        sweep_staged(&self.policy(), is_open);
    }

    /// Finishes the changes that a host was applying when it died.
    pub fn finish_applying(&self) -> Result<()> {
        finish_applying(&self.policy().layout).map_err(|error| ErrorKind::Busy.because(error.to_string()))
    }

    pub async fn keep_up(self: Arc<Self>) {
        let (mut last_error, mut tried, mut next_sweep) = (None, HashMap::new(), Instant::now());
        loop {
            tokio::time::sleep(INTERVAL).await;
            let round = || {
                if Instant::now() >= next_sweep {
                    next_sweep = Instant::now() + SWEEP_EVERY;
                    self.sweep_drafts();
                }
                self.finish_applying().and(self.tidy_runs()).and_then(|()| self.take_up_abandoned_runs(&mut tried))
            };
            let error = blocking_in_task(round).await.err();
            if let Some(error) = error.as_ref().filter(|error| last_error.as_ref() != Some(*error)) {
                tracing::error!("{error}");
            }
            last_error = error;
        }
    }

    fn take_up_abandoned_runs(self: &Arc<Self>, tried: &mut HashMap<RunId, Instant>) -> Result<()> {
        tried.retain(|_, at| at.elapsed() < RETRY_AFTER);
        let Some(store) = self.store.existing()? else { return Ok(()) };
        let catalog = self.catalog();
        for run in store.briefs(&in_state(RunState::Answered), None)? {
            let tools = [run.tool.as_str(), run.last_wait().map_or(&run.tool, |wait| &wait.tool)];
            let is_served_here = tools.iter().all(|tool| catalog.tools.contains_key(*tool) || catalog.is_dynamic(tool));

            let may_be_ours = is_served_here || !run.plugins.is_empty();
            if may_be_ours && !tried.contains_key(&run.id) && self.is_abandoned(&run)? {
                tried.insert(run.id, Instant::now());
                let core = self.clone();
                self.background.spawn(async move { core.carry_on(core.stored_run(run.id)?).await });
            }
        }
        Ok(())
    }
}

/// Looks often at first, and then twice a second.
pub(super) async fn until(holds: impl Fn() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::ZERO;
    while !holds()? {
        pause = (pause + POLL / 4).min(5 * POLL);
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

fn in_state(state: RunState) -> RunFilter {
    RunFilter { state: Some(state), limit: BATCH, ..RunFilter::default() }
}

pub(super) fn no_such_run(id: RunId) -> crate::tool::Error {
    ErrorKind::NotFound.because(format!(
        "there is no stored run {id}; a run is stored only once it waits, and is cleared some time after it ends"
    ))
}
