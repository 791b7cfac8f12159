//! What belongs to a plugin's name besides its file and its table.

use super::Installed;
use crate::policy::Project;
use std::fs;

/// One line for each. `tools` are the plugin's, as far as they are known.
pub(crate) fn mentions(installed: &Installed, tools: &[String]) -> Vec<String> {
    let Installed { project, name, policy, .. } = installed;
    let is_meant = |tool: &&String| tools.contains(tool) || points_at(installed, tool);
    let place = |what: String| format!("{what} in {}", Project::CONFIG);
    let mut lines: Vec<_> = policy.tools.keys().filter(is_meant).map(|tool| place(format!("[tools.{tool}]"))).collect();
    for (set, toolset) in &policy.toolsets {
        lines.extend(toolset.tools.iter().filter(is_meant).map(|tool| place(format!("{tool} under [toolsets.{set}]"))));
    }
    for caller in policy.plugin_names().filter(|caller| caller != name) {
        let calls = policy.plugin(caller).grant().calls;
        lines.extend(
            calls.iter().filter(is_meant).map(|tool| place(format!("{tool} in `calls` under [plugins.{caller}]"))),
        );
    }
    let mut tenants = fs::read_dir(project.private("data")).into_iter().flatten().flatten();
    let holds_data =
        |tenant: &fs::DirEntry| fs::read_dir(tenant.path().join(name)).is_ok_and(|mut it| it.next().is_some());
    if tenants.any(|tenant| holds_data(&tenant)) {
        lines.push(format!("its /data, in .witfold/data/*/{name}"));
    }
    if project.plugin_file(name).with_extension("wit").exists() {
        lines.push(format!("plugins/{name}.wit"));
    }
    lines
}

/// `notes_x_get` points at `notes`, unless there is a `notes_x`.
fn points_at(Installed { project, name, policy, .. }: &Installed, tool: &str) -> bool {
    let exists = |source: &str| project.plugin_file(source).exists() || policy.servers.contains_key(source);
    let starts = [policy.prefix(name), format!("{name}_")];
    let mut fitting = starts.iter().filter(|start| !start.is_empty() && tool.starts_with(*start));
    fitting.any(|start| !tool.match_indices('_').any(|(end, _)| end >= start.len() && exists(&tool[..end])))
}
