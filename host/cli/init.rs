//! `init`.

use super::{Exit, Invocation};
use crate::policy::Project;
use anyhow::Context;
use serde_json::json;
use std::fs;
use std::io::{ErrorKind, Write};

const TEMPLATE: &str = r#"# What each plugin may do. A running host follows changes to this file.
# `witfold grant NAME` and `witfold revoke NAME` edit it for you.

# [limits]
# time = "30s"
# memory = "256MiB"
# disk = "10GiB"

# [workspace]            # serves the file tools
# [search]               # serves the search tools
# [memory]               # serves working memory

# [tools.notes_delete]
# approval = true        # or a rule, such as "input.count > 10"
"#;

pub(super) fn run(invocation: &Invocation) -> anyhow::Result<Exit> {
    let cannot = || format!("cannot set up {}", invocation.dir.display());
    fs::create_dir_all(invocation.dir.join("plugins")).with_context(cannot)?;
    let project = Project::at(&invocation.dir)?;
    let config = match fs::File::create_new(project.config()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => "kept",
        created => {
            created.and_then(|mut file| file.write_all(TEMPLATE.as_bytes())).map(|()| "made").with_context(cannot)?
        }
    };
    let (program, dir) = (std::env::current_exe()?, project.dir().to_string_lossy());
    let command = [&*program.to_string_lossy(), "--dir", &dir, "mcp"].map(String::from);
    let snippet = json!({"mcpServers": {"witfold": {"command": command[0], "args": command[1..]}}});
    let in_shell = shlex::try_join(command.iter().map(String::as_str))?;
    let for_vs_code = json!({"name": "witfold", "command": command[0], "args": command[1..]}).to_string();
    let for_vs_code = shlex::try_quote(&for_vs_code)?;
    invocation.terminal.show(&snippet, || {
        format!(
            "{dir} is ready: {config} {}, and plugins/ takes .wasm files.\n\n\
             To serve them to an MCP client:\n\n\
             Claude Code\n  claude mcp add witfold -- {in_shell}\n\
             Codex\n  codex mcp add witfold -- {in_shell}\n\
             VS Code\n  code --add-mcp {for_vs_code}\n\
             Claude Desktop (claude_desktop_config.json), Cursor (~/.cursor/mcp.json), Gemini CLI (~/.gemini/settings.json)\n  {snippet}\n\n\
             Next: `witfold build --example python` installs a tool, and `witfold doctor` checks the project.",
            Project::CONFIG
        )
    });
    Ok(Exit::Done)
}
