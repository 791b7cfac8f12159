//! The commands, as a person or a script uses them.

use crate::harness::*;
use serde_json::json;

#[test]
fn init_makes_a_project_that_works_and_overwrites_nothing() {
    let project = Project::empty();
    let snippet = project.json(&["init", "--dir", "new one"]);
    assert_eq!(snippet["mcpServers"]["witfold"]["args"], json!(["--dir", project.path("new one"), "mcp"]));
    project.cli(&["list", "--dir", "new one"]).expect(0, &["No tools"]);
    project.write("new one/witfold.toml", "# mine");
    project.cli(&["init", "--dir", "new one"]).expect(0, &["kept witfold.toml"]);
    assert_eq!(project.read("new one/witfold.toml"), "# mine");
}

#[test]
fn a_command_says_that_its_folder_is_no_project() {
    let project = Project::new("", &[]);
    project.write("inner/file", "");
    assert_eq!(project.cli(&["runs", "--json"]).stderr, "");
    let advice = format!("the project may be {}", project.dir().display());
    project.cli(&["runs", "--dir", "inner"]).expect(0, &["has no witfold.toml or plugins/", &advice]);
    project.cli(&["serve", "--private", "--dir", "inner"]).expect(2, &[&advice]);
}

#[test]
fn the_commands_that_init_prints_for_clients_survive_a_shell() {
    let (project, name) = (Project::empty(), "it's \"$HOME\"");
    let printed = project.cli(&["init", "--dir", name]).stdout;
    let last_words = |start: &str| {
        let line = printed.lines().find_map(|line| line.trim().strip_prefix(start)).unwrap();
        Ran::from(std::process::Command::new("sh").args(["-c", &format!("printf '%s\\n' {line}")]).output().unwrap())
    };
    let command = format!("{}\n--dir\n{}\nmcp\n", env!("CARGO_BIN_EXE_witfold"), project.path(name).display());
    assert_eq!(last_words("claude mcp add witfold --").stdout, command);
    assert_eq!(last_words("codex mcp add witfold --").stdout, command);
    assert_eq!(last_words("code --add-mcp").json()["args"], json!(["--dir", project.path(name), "mcp"]));
}

#[test]
fn call_prints_the_outcome_and_exits_by_it() {
    let project = Project::new("", &["calculator", "waits"]);
    let sum = r#"{"operation": "add", "a": 2, "b": 3}"#;
    project.cli(&["call", "calculator_calculate", sum]).expect(0, &["\"result\": 5.0"]);
    let done = project.json(&["call", "calculator_calculate", sum]);
    assert_eq!(done, json!({"status": "done", "run": done["run"], "output": {"result": 5.0, "operation": "add"}}));
    let failed = project.cli(&["call", "calculator_calculate", r#"{"operation": "divide", "a": 1, "b": 0}"#, "--json"]);
    assert_eq!(
        failed.expect(1, &[]).json()["error"],
        json!({"kind": "tool_error", "message": "cannot divide by zero"})
    );
    project.cli(&["call", "waits_gated"]).expect(3, &["needs approval", "witfold approve w"]);
    project.cli(&["call", "calculator_calculate", "{a: 1}"]).expect(2, &["the input", "line 1 column 2"]);
    project.cli(&["call", "calculator_calculate", "--tenant", ""]).expect(2, &["1 to 80 bytes"]);
    project.cli(&["list", "--dir", "missing"]).expect(2, &["missing"]);
}

#[test]
fn input_comes_from_a_file_or_a_pipe_as_people_save_it() {
    let (project, saved) = (Project::new("", &["probe"]), "\u{feff}{\r\n  \"text\": \"café\"\r\n}\r\n");
    project.write("my input.json", saved);
    assert_eq!(project.cli(&["call", "probe_echo", "@my input.json"]).stdout, "café\n");
    assert_eq!(Ran::of(&mut project.command(&["call", "probe_echo", "-"]), saved).stdout, "café\n");
}

#[test]
fn a_tools_text_cannot_steer_the_terminal_and_json_stays_exact() {
    let (project, text) = (Project::new("", &["probe"]), "a\u{1b}[2J\u{9b}\r\u{202e}\nb");
    let input = json!({"text": text}).to_string();
    assert_eq!(project.cli(&["call", "probe_echo", &input]).stdout, "a\\u001b[2J\\u009b\\u000d\\u202e\nb\n");
    assert_eq!(project.json(&["call", "probe_echo", &input])["output"], text);
}

#[test]
fn grant_offers_what_is_requested_needs_a_yes_and_keeps_comments() {
    let policy = "# The top.\n[limits]\ntime = '9s' # Short.\n\n# The end.\n";
    let project = Project::new(policy, &["notes"]);
    project.cli(&["grant", "notes"]).expect(2, &["write in /workspace", "--yes"]);
    assert_eq!(project.read("witfold.toml"), policy);
    project.cli(&["grant", "notes", "--yes"]).expect(0, &[]);
    assert_eq!(project.read("witfold.toml"), format!("{policy}\n[plugins.notes]\nworkspace = \"write\"\n"));
    project.cli(&["call", "notes_add", r#"{"text": "hi"}"#, "--tenant", "acme"]).expect(0, &[]);
    assert_eq!(project.read("workspaces/acme/notes/1.md"), "hi");
    project.cli(&["inspect", "notes"]).expect(0, &["write in /workspace (granted)"]);
    project.cli(&["revoke", "notes"]).expect(0, &["no grants"]);
    project.cli(&["call", "notes_list", "--tenant", "acme"]).expect(1, &["denied"]);
    assert!(project.read("witfold.toml").starts_with(policy));
}

#[test]
fn grant_takes_flags_and_revoke_takes_them_back_one_by_one() {
    for policy in [
        "",
        "plugins = { other = {} }",
        "plugins.probe.concurrent = true",
        "[[plugins.probe.mounts]]\npath = 'old'\nat = '/docs'",
    ] {
        let project = Project::new(policy, &["probe"]);
        project.write("my docs/a/x", "found");
        project.cli(&["grant", "probe", "--yes"]).expect(2, &["no manifest", "--workspace"]);
        project
            .cli(&["grant", "probe", "--workspace", "write", "--mount", "my docs/{tenant}:/docs", "--yes"])
            .expect(0, &[]);
        project.cli(&["call", "probe_read_file", r#"{"path": "/docs/x"}"#, "--tenant", "a"]).expect(0, &["found"]);
        assert_eq!(project.json(&["revoke", "probe", "--workspace", "write"])["workspace"], "read");
        assert_eq!(project.json(&["revoke", "probe", "--mount", "/docs"])["mounts"], json!([]));
        assert_eq!(project.json(&["inspect", "probe"])["grant"]["workspace"], "read");
    }
}

#[test]
fn a_grant_that_would_be_wrong_changes_nothing() {
    let project = Project::new("# mine\n", &["probe", "declares_everything"]);
    project.cli(&["grant", "probe", "--mount", ".:/all", "--yes"]).expect(2, &[".witfold"]);
    project.cli(&["grant", "probe", "--mount", "docs", "--yes"]).expect(2, &["FOLDER:/AT"]);
    project.cli(&["grant", "prob", "--workspace", "read", "--yes"]).expect(2, &["no plugins/prob.wasm"]);
    project.cli(&["revoke", "prob"]).expect(2, &["nothing was revoked"]);
    project.cli(&["grant", "declares_everything"]).expect(2, &["also asks to read /docs", "--mount FOLDER:/docs:read"]);
    assert_eq!(project.read("witfold.toml"), "# mine\n");
}

#[test]
fn list_prints_definitions_with_each_providers_options() {
    let project = Project::new("", &["declares_everything"]);
    let chart = |format| project.cli(&["list", "--format", format]).json()[0].take();
    let (name, description) = ("declares_everything_chart", "Draws a chart.\n\nIt has a second paragraph.");
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    assert_eq!(
        chart("anthropic"),
        json!({"name": name, "description": description, "input_schema": schema, "cache_control": {"type": "ephemeral"}})
    );
    let mut closed = schema.clone();
    closed["additionalProperties"] = false.into();
    assert_eq!(
        chart("openai"),
        json!({"type": "function", "function": {"name": name, "description": description, "parameters": closed, "strict": true}})
    );
    let mcp = json!({
        "name": name, "title": "Chart", "description": description, "inputSchema": schema,
        "annotations": {"title": "Chart", "destructiveHint": false, "idempotentHint": true, "openWorldHint": false},
        "_meta": {"version": "1.0.0", "witfold/toolType": "agent", "witfold/outputSchema": schema},
    });
    assert_eq!(chart("mcp"), mcp);
}

#[test]
fn inspect_reads_a_file_from_anywhere() {
    let project = Project::empty();
    project.write("downloads/new.wasm", wat::constant("get", 1));
    project.cli(&["inspect", "downloads/new.wasm"]).expect(0, &["new_get", "no manifest"]);
}

#[test]
fn on_a_terminal_grant_and_call_ask_in_place() {
    let project = Project::new("", &["expenses", "waits"]);
    on_a_terminal(&project, "grant expenses", "\n").expect(1, &["Nothing was granted"]);
    on_a_terminal(&project, "grant expenses", "y\n").expect(0, &["Granted"]);
    let submit = r#"call expenses_submit '{"item": "pen", "amount": 3}'"#;
    on_a_terminal(&project, submit, "y\nperhaps\n\ny\nyes\nfine\n")
        .expect(0, &["`approved` is not of type", "\"approved\": true"]);
    assert_eq!(project.read("workspaces/default/expenses.log"), "submitted \"pen\" 3\napproved \"pen\" \"fine\"\n");
    on_a_terminal(&project, "call waits_gated", "n\ntoo risky\n").expect(1, &["declined waits_gated: too risky"]);
    on_a_terminal(&project, "call waits_gated", "\n").expect(3, &["witfold approve"]);
}

#[test]
fn every_command_has_examples_that_parse_and_a_shell_completes_it() {
    let project = Project::empty();
    let help = project.cli(&["--help"]).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0.lines();
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !["", "help"].contains(it))
        .collect();
    assert!(commands.len() > 20, "{commands:?}");
    for command in commands {
        let help = project.cli(&[command, "--help"]).stdout;
        let examples = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{help}")).1;
        for example in examples.lines().map(|line| shlex::split(line).unwrap()) {
            // A folder that is not there stops the command once its arguments have been read.
            let arguments: Vec<_> =
                example[1..].iter().map(String::as_str).chain(["--dir", "/dev/null/none"]).collect();
            assert!(!project.cli(&arguments).stderr.contains("--help"), "{example:?}");
        }
    }
    let script = project.cli(&["completions", "bash"]).stdout;
    let complete = "COMP_WORDS=(witfold call --ten); COMP_CWORD=2; _witfold witfold --ten call; echo $COMPREPLY";
    project.write("complete.sh", format!("{script}\n{complete}"));
    Ran::from(std::process::Command::new("bash").arg(project.path("complete.sh")).output().unwrap())
        .expect(0, &["--tenant"]);
}
