//! A host in a process of its own, whose peak memory is measured.

use crate::harness::*;

pub const MIB: usize = 1 << 20;

pub struct Watched {
    pub api: Api,
    server: Server,
}

impl Watched {
    pub fn start(project: &Project) -> Self {
        // Otherwise the allocator keeps what one call has freed, and that hides what the next one takes.
        let server = Server::with(project, |command| _ = command.env("MIMALLOC_PURGE_DELAY", "0"));
        Self { api: server.api(&project.token("--role admin")), server }
    }

    /// Starts a new measurement, and returns the bytes held now.
    pub fn reset_peak(&self) -> usize {
        std::fs::write(format!("/proc/{}/clear_refs", self.server.child.id()), "5").unwrap();
        self.growth_since(0)
    }

    /// How far the peak is above `held`. The pages of the program's own file are left out.
    pub fn growth_since(&self, held: usize) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.child.id())).unwrap();
        let bytes = |name| {
            let kib: usize = status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
            kib << 10
        };
        bytes("VmHWM:").saturating_sub(bytes("RssFile:") + held)
    }

    #[track_caller]
    pub fn assert_grew_at_most(&self, held: usize, bytes: usize, cause: impl std::fmt::Debug) {
        let grown = self.growth_since(held);
        assert!(grown <= bytes, "the host grew by {} MiB, and may by {}: {cause:?}", grown / MIB, bytes / MIB);
    }
}
