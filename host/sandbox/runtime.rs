//! An engine with its pool of instances. The pool keeps the pages that calls have dirtied, which makes
//! the next call quick, and it can give them back only by being replaced.

use super::spares::{self, Spares};
use super::ticker::Ticker;
use super::{Guest, engine, imports, preview1, wasi};
use crate::tool::{ErrorKind, Result};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use wasmtime::Engine;
use wasmtime::component::Linker;

pub(super) struct Runtime {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    pub ticker: Ticker,
    pub spares: Spares,
    /// Whether a call has begun since the last look.
    pub was_used: AtomicBool,
}

impl Runtime {
    pub fn start(slots: u32) -> Result<Arc<Self>> {
        let start = || {
            let engine = engine::for_running(slots.saturating_add(spares::MAX_INSTANCES))?;
            let mut linker = Linker::new(&engine);
            wasi::add_to_linker(&mut linker)?;
            imports::add_to_linker(&mut linker)?;
            preview1::add_to_linker(&mut linker)?;
            let ticker = Ticker::start(engine.clone())?;
            wasmtime::Result::<_>::Ok(
                Self { engine, linker, ticker, spares: Spares::default(), was_used: false.into() }.into(),
            )
        };
        start().map_err(|error| ErrorKind::Busy.because(format!("the sandbox cannot start: {error:#}")))
    }

    /// What the pool holds in slots that no instance is using.
    pub fn unused_bytes(&self) -> u64 {
        let pool = self.engine.pooling_allocator_metrics();
        pool.map_or(0, |pool| pool.unused_memory_bytes_resident() + pool.unused_table_bytes_resident()) as u64
    }
}
