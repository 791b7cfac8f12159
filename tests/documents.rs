//! What the docs point at is there.

use crate::harness::*;
use std::process::Command;

#[test]
fn every_test_that_the_threat_model_names_exists() {
    let listed = Ran::from(Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap()).stdout;
    let page = std::fs::read_to_string(repository().join("docs/threat-model.md")).unwrap();
    let is_test_name =
        |code: &&str| code.contains("::") && code.chars().all(|c| c.is_ascii_lowercase() || "0123456789_:".contains(c));
    let named: Vec<_> = page.split('`').skip(1).step_by(2).filter(is_test_name).collect();
    let missing: Vec<_> =
        named.iter().filter(|name| !listed.lines().any(|line| line == format!("{name}: test"))).collect();
    assert!(named.len() > 40 && missing.is_empty(), "of {}, these do not exist: {missing:?}", named.len());
}
