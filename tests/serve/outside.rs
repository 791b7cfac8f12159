//! Other people's programs against the real server: a browser, the conformance suite, and frameworks with the clients.

use crate::harness::*;
use std::process::Command;

fn run(script: &str) {
    guest("probe");
    succeed(Command::new(repository().join(script)).arg(env!("CARGO_BIN_EXE_witfold")));
}

#[test]
fn the_page_works_in_a_browser() {
    run("tests/browser/run");
}

#[test]
fn the_mcp_conformance_suite_passes() {
    run("tests/conformance/run");
}

#[test]
fn mastra_and_voltagent_agents_get_through_an_approval() {
    run("examples/agents/test");
}

#[test]
fn the_python_client_and_its_adapters_work() {
    run("clients/python/test");
}

#[test]
fn the_typescript_client_and_its_adapters_work() {
    run("clients/typescript/test");
}
