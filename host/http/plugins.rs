//! `/v1/plugins`.

use super::caller::Caller;
use super::input::Nothing;
use super::reply::Handled;
use crate::broker::{PluginInfo, Problem, ServerInfo};
use crate::policy::{Role, Visibility};
use crate::tool::{ErrorKind, TenantId};
use serde_json::{Value, json};

/// A problem's own text can quote the policy, and name host paths and other tenants.
const PROBLEM: &str = "it has a problem; the operator can see which with `witfold list`";

pub(super) async fn list(caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let (host, identity) = (caller.host(), caller.identity());
    if identity.role < Role::Admin {
        return Err(ErrorKind::Denied.because("only an admin's credential shows the plugins").into());
    }
    let plugins = host.plugins().await;
    if identity.tenant.is_none() {
        let servers = host.servers(&identity.context(Some(TenantId::default()), Vec::new())?).await;
        let problems = host.problems();
        let plugins: Value = plugins.iter().map(|plugin| with_missing(json!(plugin), plugin)).collect();
        return caller.reply(json!({"plugins": plugins, "servers": servers, "problems": problems}));
    }
    let (policy, context) = (host.policy(), identity.context(None, Vec::new())?);
    let visibility = policy.visibility(&context, &context.toolsets)?;
    let plugins: Vec<_> = plugins.into_iter().filter_map(|plugin| with_visible_tools(plugin, &visibility)).collect();
    let troubled = plugins.iter().filter(|plugin| !plugin.problems.is_empty());
    let problems: Vec<_> =
        troubled.map(|plugin| Problem { plugin: Some(plugin.name.clone()), message: PROBLEM.into() }).collect();
    let servers = host.servers(&context).await.into_iter().filter_map(|it| server_for_one_tenant(it, &visibility));
    let (plugins, servers) = (plugins.iter().map(|it| with_missing(for_one_tenant(it), it)), servers);
    let (plugins, servers) = (plugins.collect::<Value>(), servers.collect::<Value>());
    caller.reply(json!({"plugins": plugins, "servers": servers, "problems": problems}))
}

fn with_missing(mut shown: Value, plugin: &PluginInfo) -> Value {
    let missing = plugin.missing().map(|need| json!({"need": need.to_string(), "command": need.command(&plugin.name)}));
    shown["missing"] = missing.collect();
    shown
}

fn is_visible(visibility: &Visibility, tool: &str, source: &str) -> bool {
    visibility.is_switched_on(tool, source) && visibility.is_chosen(tool, source)
}

/// `None` if toolsets hide the whole server.
fn server_for_one_tenant(server: ServerInfo, visibility: &Visibility) -> Option<Value> {
    let ServerInfo { name, mut tools, mut skipped, problems } = server;
    let is_visible_without_tools = tools.is_empty() && is_visible(visibility, "", &name);
    tools.retain(|tool| is_visible(visibility, &tool.name, &name));
    skipped.retain(|tool| is_visible(visibility, &tool.name, &name));
    skipped.iter_mut().for_each(|tool| tool.reason = PROBLEM.into());
    let problems = Vec::from_iter(problems.first().map(|_| PROBLEM));
    (is_visible_without_tools || !tools.is_empty())
        .then(|| json!({"name": name, "tools": tools, "skipped": skipped, "problems": problems}))
}

/// `None` if toolsets hide the whole plugin.
fn with_visible_tools(mut plugin: PluginInfo, visibility: &Visibility) -> Option<PluginInfo> {
    let is_visible = |tool: &str| is_visible(visibility, tool, &plugin.name);
    // With no tool to go by, only `PLUGIN_*` can hide it.
    let is_visible_without_tools = plugin.tools.is_empty() && is_visible("");
    plugin.tools.retain(|tool| is_visible(&tool.name));
    (is_visible_without_tools || !plugin.tools.is_empty()).then_some(plugin)
}

/// What the plugin may do, without the values that the operator gave it for all tenants. The fields
/// are picked one by one, so that a new one is not shown by accident.
fn for_one_tenant(PluginInfo { name, sha256, requests, grant, tools, skipped, problems, .. }: &PluginInfo) -> Value {
    let grant = json!({
        "workspace": grant.workspace,
        "mounts": grant.mounts.iter().map(|mount| json!({"at": mount.at, "access": mount.access})).collect::<Value>(),
        "context": grant.context,
        "messages": grant.messages,
        "calls": grant.calls,
        "http": grant.http.iter().map(|rule| without_path(&rule.to_string())).collect::<Value>(),
        "env": grant.env.keys().collect::<Vec<_>>(),
    });
    let problems = Vec::from_iter(problems.first().map(|_| PROBLEM));
    json!({
        "name": name, "sha256": sha256, "requests": requests, "grant": grant, "tools": tools, "skipped": skipped,
        "problems": problems,
    })
}

/// A path can be a secret, as a webhook's is.
fn without_path(rule: &str) -> String {
    let Some((start, address)) = rule.split_once("://") else { return rule.into() };
    match address.split_once('/') {
        Some((host, _)) => format!("{start}://{host}/…{}", if rule.ends_with(" private") { " private" } else { "" }),
        None => rule.into(),
    }
}
