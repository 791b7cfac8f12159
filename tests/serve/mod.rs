//! `witfold serve`, through real connections.

mod access;
mod api;
mod approving;
mod files;
mod jwt;
mod limits;
mod lists;
mod many_hosts;
pub mod mcp;
mod outside;
mod private;
mod strictness;
mod telemetry;
mod transfers;

use crate::harness::{Api, Project, Server};

const POLICY: &str = "[plugins.waits]\nworkspace = 'write'\n";

struct Served {
    server: Server,
    project: Project,
}

impl Served {
    /// `policy` comes after the grant of `waits`.
    fn new(policy: &str, guests: &[&str]) -> Self {
        let project = Project::new(&format!("{POLICY}{policy}"), guests);
        Self { server: Server::start(&project), project }
    }

    /// `flags` are those of `witfold token create`.
    fn holder(&self, flags: &str) -> Api {
        self.server.api(&self.project.token(flags))
    }
}
