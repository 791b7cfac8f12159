//! Reads and follows stored runs. Whoever reads a run first ends it, if it has expired or lost its host.

use super::Runner;
use super::ending::kept_for_later;
use super::lease::{Lease, POLL};
use super::state::Trigger;
use crate::files::{Applied, was_applied};
use crate::format::run::{Phase, Run};
use crate::policy::Reach;
use crate::store::{Detail, RunFilter, RunPage};
use crate::tool::{Error, ErrorKind, Outcome, Result, RunId};
use std::time::{Duration, Instant, SystemTime};

/// Expiry and a host's death change nothing until someone reads the run.
const READ_AGAIN: Duration = Duration::from_secs(1);
/// Long enough for a host that stays up to take over an answered run.
const TAKE_OVER_TIME: Duration = Duration::from_secs(5);

impl Runner {
    pub(super) fn find(&self, id: RunId) -> Result<Option<Run>> {
        let Some(store) = self.broker.store.existing()? else { return Ok(None) };
        store.run(id)?.map(|run| self.settled(run)).transpose()
    }

    pub(super) fn get(&self, id: RunId) -> Result<Run> {
        self.find(id)?.ok_or_else(|| no_such_run(id))
    }

    /// A run beyond `reach` looks like one that does not exist, even if it cannot be read.
    pub(super) fn find_within(&self, reach: &Reach, id: RunId) -> Result<Option<Run>> {
        let Some(store) = self.broker.store.existing()? else { return Ok(None) };
        let run = if store.is_within(reach, id)? { self.find(id)? } else { None };
        // The open columns are not sealed, and whoever can write to the database could change them.
        Ok(run.filter(|run| reach.covers(&run.tenant, run.scope.as_deref())))
    }

    /// Runs that have just left the filter's state are left out.
    pub(super) fn page(&self, filter: &RunFilter, scope: Option<&str>, detail: Detail) -> Result<RunPage> {
        let Some(store) = self.broker.store.existing()? else { return Ok(RunPage::default()) };
        let mut page = store.runs(filter, scope, detail)?;
        for run in std::mem::take(&mut page.runs) {
            match (run.id, self.settled(run)) {
                (_, Ok(run)) if filter.state.is_none_or(|state| state == run.phase().as_shown()) => page.runs.push(run),
                (_, Ok(_)) => {}
                (id, Err(error)) if error.kind == ErrorKind::HostError => page.unreadable.push(id),
                (_, Err(error)) => return Err(error),
            }
        }
        page.unreadable.iter().for_each(|id| self.name_unreadable(*id));
        Ok(page)
    }

    pub(super) fn name_unreadable(&self, id: RunId) {
        if self.named.lock().insert(id) {
            tracing::error!("{}. The run is skipped", crate::store::unreadable(id));
        }
    }

    /// The run's outcome once no host is working on it, and the wait `after` is no longer open.
    pub(super) async fn next_outcome(&self, id: RunId, after: Option<&str>) -> Result<Outcome> {
        let mut abandoned_since = None;
        loop {
            let run = match self.get(id) {
                // Someone is being asked meanwhile, which a store that is away for a moment must not end.
                Err(error) if error.kind == ErrorKind::Busy && after.is_some() => {
                    tokio::time::sleep(READ_AGAIN).await;
                    continue;
                }
                run => run?,
            };
            if self.is_abandoned(&run)? && abandoned_since.get_or_insert_with(Instant::now).elapsed() > TAKE_OVER_TIME {
                let why = ErrorKind::Busy.because("no host is working on it");
                return Ok(Outcome::Failed { run: id, error: kept_for_later(id, &why) });
            }
            let (revision, is_unanswered) =
                (run.row.revision, run.open_wait().is_some_and(|it| Some(&*it.id) == after));
            match run.into_outcome() {
                Some(outcome) if !is_unanswered => return Ok(outcome),
                // Reading the run again tells of any failure.
                _ => drop(self.until_changed(id, revision).await),
            }
        }
    }

    /// Returns after a second at the latest.
    pub(super) async fn until_changed(&self, id: RunId, revision: i64) -> Result<()> {
        let changed = until(|| Ok(self.broker.store.open()?.revision(id)? != Some(revision)));
        tokio::time::timeout(READ_AGAIN, changed).await.unwrap_or(Ok(()))
    }

    pub(super) fn is_abandoned(&self, run: &Run) -> Result<bool> {
        Ok(matches!(run.phase(), Phase::Answered { .. }) && !self.has_living_host(run)?)
    }

    fn settled(&self, run: Run) -> Result<Run> {
        let trigger = match run.phase() {
            Phase::Waiting { .. } | Phase::Answered { .. } if run.due_at > SystemTime::now() => return Ok(run),
            _ if run.has_ended() || self.has_living_host(&run)? => return Ok(run),
            Phase::Waiting { .. } | Phase::Answered { .. } => Trigger::Expire,
            Phase::Applying { stage, .. } => {
                match was_applied(&self.broker.policy().layout, &run.tenant, run.id, stage) {
                    Applied::No => Trigger::HostGone(None),
                    Applied::Yes(result) => Trigger::HostGone(Some(result)),
                    Applied::NotYetKnown => return Ok(run),
                }
            }
            _ => Trigger::HostGone(None),
        };
        if run.row.is_brief {
            return self.get(run.id);
        }
        let (id, lease) = (run.id, Lease::new(&self.broker, run)?);
        if lease.step(trigger)? { Ok(lease.into_run()) } else { self.get(id) }
    }

    fn has_living_host(&self, run: &Run) -> Result<bool> {
        let (Some(host), store) = (run.phase().host(), self.broker.store.open()?) else { return Ok(false) };
        Ok(if host == store.host_id() { self.held.lock().contains_key(&run.id) } else { store.is_alive(host) })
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

pub(super) fn no_such_run(id: RunId) -> Error {
    ErrorKind::NotFound.because(format!(
        "there is no stored run {id}; a run is stored only once it waits, and is cleared some time after it ends"
    ))
}
