//! Ids that differ at all are different tenants, in files and in the store.

use super::pieced;
use crate::harness::*;
use proptest::prelude::*;
use serde_json::json;
use std::cell::RefCell;
use std::collections::HashSet;
use witfold::{Context, RunFilter, TenantId};

const PIECES: &[&str] = &[
    "a", "A", "%", "41", "%61", "_", "/", ".", "..", " ", "'", "é", "e\u{301}", "K", "\u{212a}", "{tenant}", "\u{85}",
];

#[test]
fn any_id_is_refused_by_the_rule_or_has_files_and_runs_of_its_own() {
    let policy =
        "workspace.root = 'w/t-{tenant}/files'\nplugins.probe.workspace = 'write'\ntools.probe_echo.approval = true";
    let (project, runtime) = (Project::new(policy, &["probe"]), tokio::runtime::Runtime::new().unwrap());
    let (host, known) = (runtime.block_on(project.host()), RefCell::new(HashSet::new()));
    let check = |id: String| {
        let parsed = id.parse::<TenantId>();
        prop_assert_eq!(parsed.is_ok(), (1..=80).contains(&id.len()) && !id.contains(char::is_control));
        let Ok(tenant) = parsed else { return Ok(()) };
        let is_new = known.borrow_mut().insert(id.clone());
        let call = |tool, input| runtime.block_on(host.try_as(Context::new(tenant.clone()), tool, input));
        for path in ["/workspace/who", "/data/who"] {
            let found = call("probe_read_file", json!({"path": path}));
            if is_new {
                found.failed(witfold::ErrorKind::ToolError, &["No such file"]);
            } else {
                prop_assert_eq!(found.done(), json!(id));
            }
            call("probe_write_file", json!({"path": path, "text": id})).done();
        }
        // The same call again is the same wait, but only for the same tenant.
        let run = call("probe_echo", json!({"text": "held"})).run();
        let filter = RunFilter { tenant: Some(tenant), ..RunFilter::default() };
        let listed: Vec<_> = runtime.block_on(host.runs(&filter)).unwrap().iter().map(|run| run.id).collect();
        prop_assert_eq!(listed, [run]);
        Ok(())
    };
    seeded(rounds(200, 2000)).run(&prop_oneof![4 => pieced(PIECES, 3), 1 => pieced(PIECES, 60)], check).unwrap();
}
