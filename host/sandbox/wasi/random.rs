//! Randomness, all drawn from the call's seed so that it repeats on replay.

use super::Guest;
use crate::tool::ErrorKind;
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use wasmtime::Result;
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

const MAX_BYTES_AT_ONCE: u64 = 16 << 20;

impl Guest {
    fn generator(&mut self) -> &mut ChaCha20Rng {
        self.wasi.random.get_or_insert_with(|| ChaCha20Rng::from_seed(self.call.frame.seed).into())
    }
}

impl random::Host for Guest {
    fn get_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        if len > MAX_BYTES_AT_ONCE {
            let reason = format!(
                "the tool asked for over {} MiB of random bytes at once; ask for less",
                MAX_BYTES_AT_ONCE >> 20
            );
            return Err(ErrorKind::Limit.because(reason).into());
        }
        let mut bytes = vec![0; len as usize];
        self.generator().fill_bytes(&mut bytes);
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.generator().next_u64())
    }
}

impl insecure::Host for Guest {
    fn get_insecure_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, len)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Guest {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((self.generator().next_u64(), self.generator().next_u64()))
    }
}
