//! `/v1/plugins`.

use super::caller::Caller;
use super::input::Nothing;
use super::reply::Handled;
use crate::broker::{PluginInfo, Problem};
use crate::policy::{Role, Visibility};
use crate::tool::ErrorKind;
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
        let problems = host.problems();
        return caller.reply(json!({"plugins": plugins, "problems": problems}));
    }
    let (policy, context) = (host.policy(), identity.context(None, Vec::new())?);
    let visibility = policy.visibility(&context, &context.toolsets)?;
    let plugins: Vec<_> = plugins.into_iter().filter_map(|plugin| with_visible_tools(plugin, &visibility)).collect();
    let troubled = plugins.iter().filter(|plugin| !plugin.problems.is_empty());
    let problems: Vec<_> =
        troubled.map(|plugin| Problem { plugin: Some(plugin.name.clone()), message: PROBLEM.into() }).collect();
    caller.reply(json!({"plugins": plugins.iter().map(for_one_tenant).collect::<Value>(), "problems": problems}))
}

/// `None` if toolsets hide the whole plugin.
fn with_visible_tools(mut plugin: PluginInfo, visibility: &Visibility) -> Option<PluginInfo> {
    let is_visible =
        |tool: &str| visibility.is_switched_on(tool, &plugin.name) && visibility.is_chosen(tool, &plugin.name);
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
