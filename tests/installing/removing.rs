//! What `remove` takes out, and what it leaves.

use super::*;

#[test]
fn remove_takes_the_file_and_the_table_and_says_what_is_left() {
    let rest = "[tools.p_get]\nenabled = true\n[tools.p_x_get]\nenabled = true\n[toolsets.all]\ntools = ['p_*']\n";
    let own = "[plugins.p] # mine\nworkspace = 'read'\n[plugins.p.limits]\ntime = '1s'\n";
    let project = Project::new(&format!("# My policy.\n\n{own}\n# Rules.\n{rest}"), &[]);
    project.write("plugins/p.wasm", constant("get", 1));
    project.write("plugins/p_x.wasm", constant("get", 2));
    project.write(".witfold/data/acme/p/count", "1");
    project.cli(&["remove", "p"]).expect(2, &["--yes"]);
    assert_gives(&project, "p_get", 1);

    let left = [
        "[tools.p_get] in witfold.toml",
        "p_* under [toolsets.all] in witfold.toml",
        "its /data, in .witfold/data/*/p",
    ];
    assert_eq!(project.json(&["remove", "p", "--yes"])["left"], json!(left));
    assert_eq!(project.read("witfold.toml"), format!("# My policy.\n\n# Rules.\n{rest}"));
    assert_eq!(project.read(".witfold/data/acme/p/count"), "1");
    project.cli(&["call", "p_get"]).expect(1, &["no tool named"]);
    assert_gives(&project, "p_x_get", 2);
    project.cli(&["remove", "p", "--yes"]).expect(2, &["no plugin named p"]);
    project.cli(&["remove", "../plugins/p_x", "--yes"]).expect(2, &["cannot be a name"]);

    project.write("p.wasm", constant("get", 3));
    project.cli(&["add", "p.wasm", "--yes"]).expect(0, &left);
}

#[test]
fn remove_clears_a_table_however_it_is_written() {
    for policy in [
        "plugins = { p = { messages = true }, q = { messages = true } }",
        "plugins.p.prefix = ''\nplugins.q.messages = true",
        "[plugins.q]\nmessages = true\n[[plugins.p.mounts]]\npath = 'docs'\nat = '/docs'",
        "[plugins.q]\r\nmessages = true\r\n\r\n  [plugins.\"p\"]\r\nmessages = true",
    ] {
        let project = Project::new(policy, &[]);
        project.cli(&["remove", "p", "--yes"]).expect(0, &["Removed [plugins.p]"]);
        assert_eq!([table(&project, "p"), table(&project, "q")], [Value::Null, json!({"messages": true})]);
    }
}
