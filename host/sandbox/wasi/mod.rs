//! WASI 0.2. wasmtime-wasi supplies the interfaces that give a guest nothing; whatever can vary or
//! reach the world is the host's own, and goes through the journal.

mod filesystem;
mod network;
mod random;
mod stdio;
mod streams;
mod time;

use super::Guest;
use rand::rngs::ChaCha20Rng;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::{cli, clocks, filesystem as fs, io, random as rng};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

/// Each part is made at its first use, as most calls need none.
#[derive(Default)]
pub(super) struct Wasi {
    /// No arguments, environment, input or sockets.
    stock: Option<Box<WasiCtx>>,
    random: Option<Box<ChaCha20Rng>>,
    http: network::Http,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.stock.get_or_insert_with(|| {
            WasiCtx::builder().allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build().into()
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

type Own = HasSelf<Guest>;

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    fs::types::add_to_linker::<_, Own>(linker, |guest| guest)?;
    fs::preopens::add_to_linker::<_, Own>(linker, |guest| guest)?;
    io::poll::add_to_linker::<_, Own>(linker, |guest| guest)?;
    clocks::wall_clock::add_to_linker::<_, Own>(linker, |guest| guest)?;
    clocks::monotonic_clock::add_to_linker::<_, Own>(linker, |guest| guest)?;
    rng::random::add_to_linker::<_, Own>(linker, |guest| guest)?;
    rng::insecure::add_to_linker::<_, Own>(linker, |guest| guest)?;
    rng::insecure_seed::add_to_linker::<_, Own>(linker, |guest| guest)?;
    cli::stdout::add_to_linker::<_, Own>(linker, |guest| guest)?;
    cli::stderr::add_to_linker::<_, Own>(linker, |guest| guest)?;
    network::add_to_linker(linker)
}
