//! Clocks, timers and polling. On replay, what was ready comes from the journal, so nothing sleeps.

use super::Guest;
use crate::call::Attempt;
use crate::format::journal::Event;
use async_trait::async_trait;
use futures::future::poll_immediate;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::io::poll;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.frame().journal.record(Event::WallClock, SystemTime::now)?))
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: 1 })
    }
}

pub(super) fn datetime(time: SystemTime) -> wall_clock::Datetime {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    wall_clock::Datetime { seconds: since.as_secs(), nanoseconds: since.subsec_nanos() }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> Result<u64> {
        let call = self.frame();
        Ok(call.journal.record(Event::MonotonicClock, || call.attempt.clock().as_nanos() as u64)?)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let timer =
            self.table.push(Timer { attempt: self.call.frame.attempt.clone(), due: Duration::from_nanos(when) })?;
        subscribe(&mut self.table, timer)
    }

    fn subscribe_duration(&mut self, duration: u64) -> Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_instant(now.saturating_add(duration))
    }
}

struct Timer {
    attempt: Arc<Attempt>,
    due: Duration,
}

#[async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        if let Some(left) = self.due.checked_sub(self.attempt.clock()) {
            tokio::time::sleep(left).await;
        }
    }
}

impl Guest {
    /// Which of the pollables are ready, after waiting for one if `waits`.
    async fn record_readiness(&mut self, pollables: Vec<Resource<DynPollable>>, waits: bool) -> Result<Vec<u32>> {
        let reps: Vec<_> = pollables.iter().map(Resource::rep).collect();
        let (journal, mut trap) = (&self.call.frame.journal, None);
        let is_replay = journal.is_replaying();
        let live = async {
            let polling = poll::Host::poll(&mut self.table, pollables);
            let ready = if waits { polling.await } else { poll_immediate(polling).await.unwrap_or(Ok(Vec::new())) };
            // A misused pollable traps, and so ends the call.
            ready.map_err(|error| trap = Some(error)).unwrap_or_default()
        };
        let ready: Vec<u32> = journal.record_async(Event::Poll { pollables: reps.len(), waits }, live).await?;
        // Some of wasmtime's resources only move on by being polled.
        for rep in ready.iter().filter(|_| is_replay).filter_map(|index| reps.get(*index as usize)) {
            poll::HostPollable::ready(&mut self.table, Resource::new_borrow(*rep)).await?;
        }
        trap.map_or(Ok(ready), Err)
    }
}

impl poll::Host for Guest {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        self.record_readiness(pollables, true).await
    }
}

impl poll::HostPollable for Guest {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        Ok(!self.record_readiness(vec![pollable], false).await?.is_empty())
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.record_readiness(vec![pollable], true).await.map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::HostPollable::drop(&mut self.table, pollable)
    }
}
