//! Clocks, timers and polling. On replay, what was ready comes from the journal, so nothing sleeps.

use super::Guest;
use crate::call::Run;
use async_trait::async_trait;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::io::poll;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.frame().journal.record("wall clock", SystemTime::now)?))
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
        Ok(call.journal.record("monotonic clock", || call.run.clock().as_nanos() as u64)?)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let timer = self.table.push(Timer { run: self.call.0.run.clone(), due: Duration::from_nanos(when) })?;
        subscribe(&mut self.table, timer)
    }

    fn subscribe_duration(&mut self, duration: u64) -> Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_instant(now.saturating_add(duration))
    }
}

struct Timer {
    run: Arc<Run>,
    due: Duration,
}

#[async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        if let Some(left) = self.due.checked_sub(self.run.clock()) {
            tokio::time::sleep(left).await;
        }
    }
}

impl Guest {
    /// Records what wasmtime-wasi says of pollables. A misused pollable traps, and so ends the call.
    async fn record_poll<T>(
        journal: &crate::journal::Journal,
        event: &str,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T>
    where
        T: serde::Serialize + serde::de::DeserializeOwned + Default,
    {
        let mut trap = None;
        let live = async { live.await.map_err(|error| trap = Some(error)).unwrap_or_default() };
        let ready = journal.record_async(event, live).await?;
        trap.map_or(Ok(ready), Err)
    }
}

impl poll::Host for Guest {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        Self::record_poll(&self.call.0.journal, "poll", poll::Host::poll(&mut self.table, pollables)).await
    }
}

impl poll::HostPollable for Guest {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        Self::record_poll(&self.call.0.journal, "ready", poll::HostPollable::ready(&mut self.table, pollable)).await
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        Self::record_poll(&self.call.0.journal, "block", poll::HostPollable::block(&mut self.table, pollable)).await
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::HostPollable::drop(&mut self.table, pollable)
    }
}
