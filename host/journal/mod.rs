//! Record and replay.
//!
//! Everything that enters a tool that may wait goes through [`Journal::record`]. When its run is
//! resumed, the tool runs from the top and is fed the same results without touching the world,
//! until it reaches the event that it waited in.
//!
//! Events and results are stored in MessagePack, by name, so they are part of the store's format.

use crate::share::Charge;
use crate::tool::{Error, ErrorKind, Result};
use bytes::Bytes;
use bytesize::ByteSize;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// Is told before each effect, and forbids it if another host has taken the run over.
pub(crate) trait EffectGate: Send + Sync {
    fn before_effect(&self) -> Result<()>;

    fn has_had_effect(&self) -> bool;

    /// Forbids every effect, and leaves the run to a later try.
    fn put_off(&self, why: Error);
}

/// A journal at the moment that its tool began to wait.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recording {
    /// For each event, its fingerprint and then its result.
    entries: Bytes,
    /// The fingerprint of the event that has not returned.
    pending: u64,
}

pub(crate) struct Journal {
    /// `None` for a tool that cannot wait, which so pays nothing.
    tape: Option<Mutex<Tape>>,
    gate: Option<Arc<dyn EffectGate>>,
    /// Once set, every event fails with it.
    halted: Mutex<Option<Error>>,
}

struct Tape {
    entries: Vec<u8>,
    /// Where replay stands in `entries`, until it has ended.
    replayed: Option<usize>,
    pending: u64,
    limit: ByteSize,
    /// A call that outgrows its journal goes on, but can no longer wait.
    overflowed: bool,
    charge: Charge,
}

impl Journal {
    /// Records up to `limit` if one is given, after replaying `earlier`.
    pub fn new(
        limit: Option<(ByteSize, Charge)>,
        earlier: Option<Recording>,
        gate: Option<Arc<dyn EffectGate>>,
    ) -> Self {
        let tape = limit.map(|(limit, charge)| Tape {
            charge,
            replayed: earlier.as_ref().map(|_| 0),
            pending: earlier.as_ref().map_or(0, |recording| recording.pending),
            entries: earlier.map(|recording| recording.entries.into()).unwrap_or_default(),
            limit,
            overflowed: false,
        });
        Self { tape: tape.map(Mutex::new), gate, halted: Mutex::new(None) }
    }

    /// The recorded result of `event` during replay, and otherwise that of `live`.
    pub fn record<T: Serialize + DeserializeOwned>(
        &self,
        event: impl Serialize,
        live: impl FnOnce() -> T,
    ) -> Result<T> {
        match self.recall(event)? {
            Some(recorded) => Ok(recorded),
            None => self.keep(live()),
        }
    }

    /// As [`Self::record`]. If `live` never ends, `event` is the one that the tool waits in.
    pub async fn record_async<T: Serialize + DeserializeOwned>(
        &self,
        event: impl Serialize,
        live: impl Future<Output = T>,
    ) -> Result<T> {
        match self.recall(event)? {
            Some(recorded) => Ok(recorded),
            None => self.keep(live.await),
        }
    }

    /// Must be called before anything that changes the world.
    pub fn before_effect(&self) -> Result<()> {
        self.gate.as_ref().map_or(Ok(()), |gate| gate.before_effect().map_err(|error| self.halt(error)))
    }

    /// Present between the end of replay and the run's first new effect.
    pub fn unspent_answer(&self) -> Option<&Arc<dyn EffectGate>> {
        self.gate.as_ref().filter(|gate| !gate.has_had_effect() && !self.is_replaying())
    }

    pub fn has_unspent_answer(&self) -> bool {
        self.unspent_answer().is_some()
    }

    pub fn put_off(&self, why: Error) {
        self.gate.iter().for_each(|gate| gate.put_off(self.halt(why.clone())));
    }

    /// Ends the call: every later event fails with the first error given here.
    pub fn halt(&self, error: Error) -> Error {
        self.halted.lock().get_or_insert(error).clone()
    }

    pub fn check_running(&self) -> Result<()> {
        self.halted.lock().clone().map_or(Ok(()), Err)
    }

    pub fn is_recording(&self) -> bool {
        self.tape.is_some()
    }

    pub fn is_replaying(&self) -> bool {
        self.tape.as_ref().is_some_and(|tape| tape.lock().replayed.is_some())
    }

    /// What a resumed run needs, taken while the tool waits in an event.
    pub fn recording(&self) -> Result<Recording> {
        let Some(tape) = &self.tape else {
            return Err(ErrorKind::Denied.because("this tool cannot wait, as it keeps no journal"));
        };
        let mut tape = tape.lock();
        if tape.overflowed {
            return Err(too_long(tape.limit));
        }
        Ok(Recording { entries: std::mem::take(&mut tape.entries).into(), pending: tape.pending })
    }

    fn recall<T: DeserializeOwned>(&self, event: impl Serialize) -> Result<Option<T>> {
        self.check_running()?;
        let Some(tape) = &self.tape else { return Ok(None) };
        let fingerprint = xxh3_64(&rmp_serde::to_vec(&event).map_err(|error| self.unrecordable(error))?);
        let mut tape = tape.lock();
        match tape.replayed {
            None => tape.pending = fingerprint,
            Some(at) if at == tape.entries.len() && fingerprint == tape.pending => tape.replayed = None,
            Some(at) => {
                let rest = tape.entries[at..].strip_prefix(&fingerprint.to_le_bytes());
                let mut rest = rest.ok_or_else(|| self.halt(departed()))?;
                let result = rmp_serde::from_read(&mut rest).map_err(|_| self.halt(departed()))?;
                tape.replayed = Some(tape.entries.len() - rest.len());
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn keep<T: Serialize>(&self, result: T) -> Result<T> {
        self.check_running()?;
        if let Some(mut tape) = self.tape.as_ref().map(Mutex::lock)
            && !tape.overflowed
        {
            let fingerprint = tape.pending;
            tape.entries.extend(fingerprint.to_le_bytes());
            rmp_serde::encode::write_named(&mut tape.entries, &result).map_err(|error| self.unrecordable(error))?;
            if tape.entries.len() as u64 > tape.limit.as_u64() {
                tape.entries = Vec::new();
                tape.overflowed = true;
            }
            let held = tape.entries.capacity() as u64;
            tape.charge.grow_to(held).map_err(|error| self.halt(error))?;
        }
        Ok(result)
    }

    fn unrecordable(&self, error: rmp_serde::encode::Error) -> Error {
        self.halt(ErrorKind::Crashed.because(format!("a step's result cannot be recorded: {error}")))
    }
}

pub(crate) fn too_long(limit: ByteSize) -> Error {
    ErrorKind::Limit.because(format!(
        "the call cannot wait, as what it has read is over the journal's limit of {limit}; read less before waiting, or raise `journal` under [limits]"
    ))
}

pub(crate) fn departed() -> Error {
    ErrorKind::Crashed.because(
        "on resume the tool did not repeat what it had done before it waited, so it was stopped before any new effect; a native tool must wrap whatever varies in a step",
    )
}
