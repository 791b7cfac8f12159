//! A plain component, built without the SDK.

#![cfg(target_arch = "wasm32")]

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

wit_bindgen::generate!({ path: "wit/probe.wit" });

const HEAP_WORDS: usize = 3 << 20;
static GLOBAL: AtomicU64 = AtomicU64::new(0);

struct Probe;

impl Guest for Probe {
    fn echo(text: String) -> String {
        text
    }

    fn read_file(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn write_file(path: String, text: String) -> Result<(), String> {
        std::fs::write(path, text).map_err(|error| error.to_string())
    }

    fn leave_marker(marker: u64) {
        GLOBAL.store(marker, Ordering::Relaxed);
        black_box((&GLOBAL, &[marker; 4096]));
        black_box(vec![marker; HEAP_WORDS].leak());
    }

    fn find_marker(marker: u64) -> u32 {
        black_box(Vec::<u64>::with_capacity(HEAP_WORDS).leak());
        let words = (1..std::arch::wasm32::memory_size(0) * 65536 / 8).map(|index| index * 8);
        // SAFETY: every address below the memory's size can be read in WebAssembly.
        words.filter(|address| unsafe { (*address as *const u64).read_volatile() } == marker).count() as u32
    }

    fn surroundings() -> Vec<String> {
        let variables = std::env::vars().map(|(name, _)| name);
        std::env::args().chain(variables).chain(std::io::stdin().lines().map_while(Result::ok)).collect()
    }
}

export!(Probe);
