//! `witfold tenant` and `witfold key`, on tenants that have every kind of data.

mod deleting;
mod exporting;
mod rotating;

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;

/// The variable for the receiver is not set, so its notices stay queued.
fn project(more: &str) -> Project {
    let policy = format!(
        r#"{more}
        [memory]
        [search]
        auto_index = ['/']
        [[notify]]
        url = '{{env.WITFOLD_TEST_NO_RECEIVER}}'
        secret = 'whsec_dGhpcnR5LXR3byBieXRlcyBvZiBhIHRlc3QncyBrZXk='
        [plugins.steps]
        workspace = 'write'
        [plugins.other]
        workspace = 'review'
        [tools.steps_peek]
        approval = true
        remember = '1h'
        "#
    );
    let project = Project::new(&policy, &["steps"]);
    project.install("other", &guest("steps"));
    project
}

/// A tenant whose every piece of data has `marker` in it.
struct Filled {
    id: &'static str,
    marker: &'static str,
    token: String,
    staged: Value,
    suspended: Value,
}

impl Filled {
    async fn new(project: &Project, server: &Server, id: &'static str, marker: &'static str) -> Self {
        let token = project.token(&format!("--tenant {id} --role approver --context note={marker}"));
        Ran::of(&mut project.command(&["secret", "set", marker, "--tenant", id]), marker).expect(0, &[]);
        let api = server.api(&token);
        let write = |path: &str| json!(["write", format!("{path}/{marker}.txt"), marker]);
        let steps = |steps: &[Value]| json!({"steps": steps});
        api.call("steps_run", steps(&[write("/workspace"), write("/data")])).await.expect(200, &["done"]);
        api.call("update_working_memory", json!({"memory": marker})).await.expect(200, &["done"]);
        let given = json!({"path": "/given.md", "content": format!("given {marker}")});
        api.call("workspace_index_content", given).await.expect(200, &["done"]);
        api.call("workspace_search", json!({"query": marker})).await.expect(200, &["given.md", ".txt"]);
        // Over 32 kB, a record has a brief too.
        let held = api.call("steps_peek", steps(&[json!(["echo", marker.repeat(5000)])])).await.expect(202, &[]);
        api.answer(&held, "approve", json!({"remember": "1h"})).await.expect(200, &["done"]);

        let conflicting = json!(["write", "/workspace/both", marker]);
        let conflicting = api.call("other_run", steps(&[conflicting])).await.expect(202, &[]);
        api.call("steps_run", steps(&[json!(["write", "/workspace/both", ""])])).await.expect(200, &["done"]);
        api.answer(&conflicting, "approve", json!({})).await.expect(200, &["conflict"]);

        let staging = json!(["write", "/workspace/staged.txt", marker]);
        let staged = api.call("other_run", steps(&[staging])).await.expect(202, &[]);
        let suspending = [write("/tmp"), json!(["suspend"]), json!(["read", format!("/tmp/{marker}.txt")])];
        let suspended = api.call("steps_wait", steps(&suspending)).await.expect(202, &[]);
        Self { id, marker, token, staged, suspended }
    }

    /// Uses up the runs that wait.
    async fn check_is_whole(&self, project: &Project, server: &Server) {
        let (api, marker) = (server.api(&self.token), self.marker);
        let output = async |tool, input| api.call(tool, input).await.expect(200, &["done"])["output"].take();
        for folder in ["/workspace", "/data"] {
            let reading = json!({"steps": [["read", format!("{folder}/{marker}.txt")]]});
            // It is not held, as the yes is remembered.
            assert_eq!(output("steps_peek", reading).await, marker);
        }
        assert_eq!(output("get_working_memory", json!({})).await["memory"], marker);
        let found = output("workspace_search", json!({"query": "given"})).await;
        assert_eq!(found["results"][0]["content"], format!("given {marker}"));
        let resumed = api.answer(&self.suspended, "resume", json!({"answer": {}})).await.expect(200, &[]);
        assert_eq!(resumed["output"], marker);
        api.answer(&self.staged, "approve", json!({})).await.expect(200, &["done"]);
        assert_eq!(project.read(&format!("workspaces/{}/staged.txt", self.id)), marker);
        assert_eq!(project.json(&["secret", "list", "--tenant", self.id]), json!([marker]));
        assert_eq!(api.get("/v1/runs").await.expect(200, &[])["runs"].as_array().unwrap().len(), 4);
    }
}

fn listed(project: &Project) -> Vec<String> {
    let tenants = project.json(&["tenant", "list"]);
    tenants.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_has_each_tenant_that_has_anything() {
    let project = project("");
    project.cli(&["tenant", "list"]).expect(0, &["No tenants"]);
    let server = Server::start(&project);
    Filled::new(&project, &server, "acme", "marker").await;
    project.token("--tenant Zoë/1 --role caller");
    project.token("--all-tenants --role approver");
    project.write("workspaces/%41%20b/a.txt", "");
    project.write("workspaces/README.md", "no tenant has this name");
    fs::write(project.path("workspaces/license"), "a file is no workspace").unwrap();
    assert_eq!(listed(&project), ["A b", "Zoë/1", "acme"]);
    assert_eq!(
        project.json(&["tenant", "list"])[2],
        json!({"id": "acme", "has_files": true, "runs": 4, "open_runs": 2, "memories": 1, "secrets": 1, "tokens": 1,
            "is_being_deleted": false})
    );
}
