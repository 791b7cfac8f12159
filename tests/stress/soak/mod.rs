//! One server, many tenants, and all that can happen at once, for a while.
//!
//! `scripts/test --full soak --nocapture` runs it for minutes, and prints the figures.

mod usage;
mod user;

use crate::harness::*;
use futures::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use std::cell::Cell;
use std::collections::HashSet;
use std::fs;
use usage::Usage;
use user::User;

const TENANTS: [&str; 3] = ["acme", "Acme", "a/b"];
const USERS: usize = 2 * TENANTS.len();
const STEPS_PER_BATCH: u32 = 30;
const POLICY: &str = "\
[workspace]
[search]
auto_index = [{ path = '/', glob = '*.md' }]
[plugins]
probe.workspace = 'write'
waits.workspace = 'write'
file_program.workspace = 'review'
calls_tools.calls = ['waits_*']
runaway.limits = { memory = '4MiB', output = '64KiB', handles = 600 }
hasty.limits.time = '20ms'
";

/// Text that only this tenant may ever be shown, or have in its files.
fn marker(tenant: usize) -> String {
    format!("marker{tenant}x")
}

struct Soak {
    project: Project,
    tokens: [String; TENANTS.len()],
    /// What the newest version of the plugin `version` returns.
    version: Cell<u32>,
    steps: Cell<u32>,
    /// Whether the server has been told to stop, so that a request may go unanswered.
    is_stopping: Cell<bool>,
}

impl Soak {
    fn reload(&self) {
        self.version.update(|version| version + 1);
        let policy = format!("{POLICY}version.limits.open_files = {}\n", self.version.get());
        self.project.write("witfold.toml", policy);
        self.project.write("plugins/version.wasm", wat::constant("get", self.version.get()));
    }

    async fn until_reloaded(&self, server: &Server) {
        let api = server.api(&self.tokens[0]);
        let is_newest = async || api.call("version_get", json!({})).await.body["output"] == self.version.get();
        eventually("the newest version is served", is_newest).await;
    }

    /// Everyone works, over new connections, while the policy and a plugin change.
    async fn batch(&self, server: &Server, users: &mut [User]) {
        self.reload();
        join_all(users.iter_mut().map(|user| user.work(self, server.api(&self.tokens[user.tenant])))).await;
    }

    fn assert_files_are_apart_and_no_effect_is_doubled(&self) {
        for (index, tenant) in
            TENANTS.map(|id| id.parse::<witfold::TenantId>().unwrap().folder_name()).iter().enumerate()
        {
            let holders = self.project.files_holding(&marker(index));
            assert!(!holders.is_empty());
            for file in holders {
                assert!(file.iter().any(|part| part == tenant.as_str()), "{file:?} holds {tenant}'s marker");
            }
            let log = fs::read_to_string(self.project.path(&format!("workspaces/{tenant}/log"))).unwrap();
            assert_eq!(log.lines().collect::<HashSet<_>>().len(), log.lines().count(), "an effect is doubled");
        }
    }
}

#[tokio::test]
async fn no_result_is_wrong_no_marker_crosses_tenants_and_nothing_leaks() {
    let project = Project::new(POLICY, &["probe", "waits", "file_program", "calls_tools", "runaway"]);
    project.install("hasty", &guest("runaway"));
    let tokens = TENANTS.map(|tenant| project.token(&format!("--tenant {tenant} --role approver")));
    let soak = Soak { project, tokens, version: 0.into(), steps: 0.into(), is_stopping: false.into() };
    let (mut users, mut random) = ((0..USERS).map(User::new).collect::<Vec<_>>(), ChaCha8Rng::seed_from_u64(7));
    soak.reload();

    for restart in 0..rounds(3, 20) {
        let mut server = Server::start(&soak.project);
        soak.until_reloaded(&server).await;
        let last_step = soak.steps.get() + random.random_range(STEPS_PER_BATCH..STEPS_PER_BATCH * 4);
        let (pid, is_kill) = (rustix::process::Pid::from_child(&server.child), restart % 3 != 1);
        let stop_midway = async {
            eventually("the batch is under way", async || soak.steps.get() >= last_step).await;
            soak.is_stopping.set(true);
            let signal = if is_kill { rustix::process::Signal::KILL } else { rustix::process::Signal::TERM };
            rustix::process::kill_process(pid, signal).unwrap();
        };
        tokio::join!(soak.batch(&server, &mut users), stop_midway);
        assert_eq!(server.child.wait().unwrap().success(), !is_kill, "{}", server.log());
        soak.is_stopping.set(false);
    }

    // What the allocator keeps for later comes and goes by tens of megabytes, and would hide a leak.
    let server = Server::with(&soak.project, |command| _ = command.env("MIMALLOC_PURGE_DELAY", "0"));
    let mut usage = Usage::default();
    soak.until_reloaded(&server).await;
    for _ in 0..rounds(12, 120) {
        soak.batch(&server, &mut users).await;
        soak.until_reloaded(&server).await;
        usage.sample(server.child.id());
    }
    for user in &mut users {
        user.finish(&soak, server.api(&soak.tokens[user.tenant])).await;
    }
    let log = server.stop();
    assert!(!log.contains("ERROR"), "{log}");
    println!("{} steps, {} reloads", soak.steps.get(), soak.version.get());
    usage.assert_flat();
    soak.assert_files_are_apart_and_no_effect_is_doubled();
}
