//! Under `ulimit -v` a host does without its instance pool, or says that it cannot run a guest.

use super::stakes::{self, READ, Stakes};
use crate::harness::*;

#[test]
fn too_little_is_named_and_enough_for_a_few_instances_works() {
    let mut project = stakes::project();
    let stakes = Stakes::raise(&project);
    project.write("plugins/fresh.wasm", wat::constant("get", 5));
    project.wrapper = vec!["prlimit".into(), format!("--as={}", 2u64 << 30)];
    for command in stakes.answers().take(3).chain([READ.into(), vec!["call", "fresh_get"]]) {
        project.cli(&command).expect(1, &["failed (busy)", "address space", "ulimit -v"]);
    }
    project.cli(&["search", "walrus"]).expect(0, &["/document"]);
    project.wrapper = vec!["prlimit".into(), format!("--as={}", 32u64 << 30)];
    project.cli(&["call", "fresh_get"]).expect(0, &["5", "no room for an instance pool"]);
    stakes.assert_kept(&project, project.dir());
}
