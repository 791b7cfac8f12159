//! What happens to runs without anyone asking: they expire, are found interrupted, are taken up,
//! and are cleared.

use super::Runner;
use crate::files::{finish_applying, sweep_staged, sweep_tmp};
use crate::format::run::{Run, RunState};
use crate::notices;
use crate::store::{Detail, RunFilter};
use crate::support::blocking_in_task;
use crate::tool::{ErrorKind, Result, RunId};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

const INTERVAL: Duration = Duration::from_secs(1);
/// How long a host leaves a run alone that it could not go on with. The pause doubles from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(2);
const UNREADABLE_PAUSE: Duration = Duration::from_hours(1);
const SWEEP_EVERY: Duration = Duration::from_mins(10);
/// Bounds the time of one round.
const BATCH: u32 = 256;

/// What a host remembers from one round to the next.
#[derive(Default)]
struct Rounds {
    /// Where the pages of running and of answered runs go on.
    running: Option<RunId>,
    answered: Option<RunId>,
    tries: Tries,
}

/// By the run and the number of its wait: the last try, and the pause after it.
#[derive(Default)]
struct Tries(HashMap<(RunId, u32), (Instant, Duration)>);

impl Tries {
    /// Counts a try, if one is due.
    fn take(&mut self, wait: (RunId, u32), now: Instant) -> bool {
        let pause = match self.0.get(&wait) {
            Some((tried_at, pause)) if now < *tried_at + *pause => return false,
            Some((_, pause)) => LONGEST_PAUSE.min(2 * *pause),
            None => FIRST_PAUSE,
        };
        self.0.insert(wait, (now, pause));
        true
    }

    fn forget_old(&mut self, now: Instant) {
        self.0.retain(|_, (tried_at, _)| now < *tried_at + 4 * LONGEST_PAUSE);
    }
}

impl Runner {
    /// For a host that does not stay up: one round of everything but taking up runs.
    pub fn tidy(&self) -> Result<()> {
        self.give_up_old_notices().and(self.end_and_clear(&mut None))
    }

    /// Removes the staged files of runs that ended with their host.
    pub fn sweep_staged(&self) {
        sweep_tmp(&self.broker.policy().layout);
        let read = |id| self.broker.store.existing()?.map_or(Ok(None), |store| store.run(id));
        sweep_staged(&self.broker.policy(), |id| read(id).map_or(true, |run| run.is_some_and(|run| !run.has_ended())));
    }

    /// Finishes the changes that a host was applying when it died.
    pub fn finish_applying(&self) -> Result<()> {
        finish_applying(&self.broker.policy().layout).map_err(|error| ErrorKind::Busy.because(error.to_string()))
    }

    pub async fn keep_up(self: Arc<Self>) {
        let (mut last_error, mut rounds, mut next_sweep) = (None, Rounds::default(), Instant::now());
        loop {
            tokio::time::sleep(INTERVAL).await;
            let round = || {
                let mut swept = Ok(());
                if Instant::now() >= next_sweep {
                    next_sweep = Instant::now() + SWEEP_EVERY;
                    self.sweep_staged();
                    swept = self.give_up_old_notices();
                }
                let kept = self.finish_applying().and(self.end_and_clear(&mut rounds.running));
                kept.and(self.take_up(&mut rounds)).and(self.send_notices()).and(swept)
            };
            let error = blocking_in_task(round).await.err();
            if let Some(error) = error.as_ref().filter(|error| last_error.as_ref() != Some(*error)) {
                tracing::error!("{error}");
            }
            last_error = error;
        }
    }

    /// Those that are due again, or that other hosts have left.
    fn send_notices(&self) -> Result<()> {
        let store = self.broker.store.existing()?;
        store.inspect(|store| self.broker.courier.wake(store, &self.broker.policy()));
        Ok(())
    }

    fn give_up_old_notices(&self) -> Result<()> {
        self.broker.store.existing()?.map_or(Ok(()), |store| notices::give_up_old(&store))
    }

    fn end_and_clear(&self, running: &mut Option<RunId>) -> Result<()> {
        let (Some(store), now) = (self.broker.store.existing()?, SystemTime::now()) else { return Ok(()) };
        for id in store.clear_due_runs(now, BATCH)? {
            match self.find(id) {
                Err(error) if error.kind == ErrorKind::HostError => {
                    self.name_unreadable(id);
                    store.look_again_at(id, now + UNREADABLE_PAUSE)?;
                }
                found => drop(found?),
            }
        }
        self.next_page(RunState::Running, running)?;
        store.note_tools_of_old_runs(BATCH)?;
        let catalog = self.broker.catalog();
        let current: HashSet<_> = catalog.digests().collect();
        store.clear_plugins(|digest| current.contains(digest) || !catalog.loading.is_empty())
    }

    fn take_up(self: &Arc<Self>, rounds: &mut Rounds) -> Result<()> {
        let now = Instant::now();
        rounds.tries.forget_old(now);
        for run in self.next_page(RunState::Answered, &mut rounds.answered)? {
            if self.may_be_ours(&run)
                && self.is_abandoned(&run)?
                && rounds.tries.take((run.id, run.timeline.waits), now)
            {
                let runner = self.clone();
                self.background.spawn(async move { runner.take_over(runner.get(run.id)?).await });
            }
        }
        Ok(())
    }

    /// Goes round all the runs in a state, a page at a time.
    fn next_page(&self, state: RunState, before: &mut Option<RunId>) -> Result<Vec<Run>> {
        let filter = RunFilter { state: Some(state), before: *before, limit: BATCH, ..RunFilter::default() };
        let page = self.page(&filter, None, Detail::Brief)?;
        *before = page.next;
        Ok(page.runs)
    }

    /// Only the program that has a native tool can resume it.
    fn may_be_ours(&self, run: &Run) -> bool {
        let (catalog, waits_in) = (self.broker.catalog(), run.latest_wait().map_or(&run.tool, |wait| &wait.tool));
        let is_served = |tool: &String| catalog.tools.contains_key(tool) || catalog.is_dynamic(tool);
        !run.plugins.is_empty() || is_served(&run.tool) && is_served(waits_in)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_cannot_go_on_is_tried_after_growing_pauses() {
        let (mut tries, run, began) = (Tries::default(), RunId::starting_at(SystemTime::now()), Instant::now());
        let mut is_tried = |wait, second| {
            tries.forget_old(began + Duration::from_secs(second));
            tries.take((run, wait), began + Duration::from_secs(second))
        };
        assert_eq!(
            Vec::from_iter((0..400).filter(|second| is_tried(1, *second))),
            [0, 2, 6, 14, 30, 62, 126, 246, 366]
        );
        assert!(is_tried(2, 400));
    }
}
