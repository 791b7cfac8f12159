//! What `witfold doctor` finds out about a project whose policy loads.

use super::Host;
use crate::broker::{PluginInfo, ServerInfo};
use crate::network::check_proxy_variables;
use crate::policy::{Access, HostFolder, Need, Piece, Policy, WORKSPACE};
use crate::store::StoreState;
use crate::tool::{Context, Result, TenantId};
use serde::Serialize;
use std::collections::BTreeSet;

/// Of the tenants that lack a secret, this many are named.
const MAX_NAMED: usize = 3;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// It may be meant so.
    Warning,
    Problem,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub check: String,
    pub status: Status,
    /// Unless all is well, the cause and its remedy.
    pub message: String,
}

impl Status {
    pub fn of(self, check: impl Into<String>, message: impl ToString) -> Finding {
        Finding { check: check.into(), status: self, message: message.to_string() }
    }
}

impl Host {
    /// Secrets are looked for in `caller`'s tenant or, if that is the default one, in all. Servers are started for `caller`.
    pub(crate) async fn check_up(&self, caller: &Context) -> Vec<Finding> {
        self.until_loaded(|_| true).await;
        let (policy, plugins) = (self.policy(), self.plugins().await);
        let mut found = or_well(self.policy_findings(&policy, &plugins, &caller.tenant), "policy", "it loads");
        let store = self.broker.store.check_up();
        found.push(store_finding(&store));
        // The store's own finding says why they cannot be listed.
        let known = self.tenants().await.unwrap_or_default();
        for tenant in known.iter().filter(|tenant| tenant.is_being_deleted) {
            let message = format!("a deletion has not finished; run `witfold tenant delete {}`", quoted(&tenant.id));
            found.push(Status::Warning.of("tenants", message));
        }
        let tenants = match Vec::from_iter(known.into_iter().map(|tenant| tenant.id)) {
            _ if matches!(store, Ok(StoreState::Older { .. }) | Err(_)) => Vec::new(),
            all if caller.tenant.is_default() && !all.is_empty() => all,
            _ => vec![caller.tenant.clone()],
        };
        if plugins.is_empty() {
            let advice = "there are none; `witfold new`, `witfold add` or `witfold build --example python` gives one";
            found.push(Status::Ok.of("plugins", advice));
        }
        for plugin in &plugins {
            let check = format!("plugin {}", plugin.name);
            let mut faults = plugin_faults(plugin, &policy, &caller.tenant);
            faults.extend(self.credential_faults(plugin, &policy, &tenants).await);
            let faults = faults.into_iter().map(|(status, message)| status.of(&check, message)).collect();
            found.extend(or_well(faults, &check, &count_of_tools(plugin.tools.len())));
        }
        found.extend(self.servers(caller).await.iter().flat_map(|server| server_findings(server, &policy, caller)));
        found
    }

    fn policy_findings(&self, policy: &Policy, plugins: &[PluginInfo], tenant: &TenantId) -> Vec<Finding> {
        let general = self.problems().into_iter().filter(|problem| problem.plugin.is_none());
        let mut problems = Vec::from_iter(general.map(|problem| problem.message));
        let reader = policy.workspace.as_ref().and_then(|workspace| workspace.reader.as_ref());
        if let Some(reader) = reader.filter(|reader| self.with_spec(reader, |_| ()).is_none()) {
            problems.push(format!(
                "`reader` under [workspace] names {reader}, which is not served; `witfold build --example documents` installs documents_text"
            ));
        }
        #[cfg(feature = "search")]
        if let Some(name) = policy.search.as_ref().and_then(|search| search.key_variable()).filter(|it| !is_set(it)) {
            problems.push(format!("the embedding endpoint of [search] needs a key; set {name} for the host"));
        }
        let has_workspace = policy.workspace.is_some() || plugins.iter().any(|it| it.grant.workspace.is_some());
        if let Some(fault) = folder_fault(policy.roots.workspace(tenant, None), true).filter(|_| has_workspace) {
            problems.push(format!("`root` under [workspace] fails for {}: {fault}", quoted(tenant)));
        }
        problems.extend(check_proxy_variables().err().map(|error| error.to_string()));
        let absent = policy.plugin_names().filter(|name| plugins.iter().all(|plugin| plugin.name != **name));
        let absent = absent.map(|name| {
            let message = format!("[plugins.{name}] has no plugins/{name}.wasm; add the file, or remove the table");
            Status::Warning.of("policy", message)
        });
        problems.into_iter().map(|message| Status::Problem.of("policy", message)).chain(absent).collect()
    }

    async fn credential_faults(
        &self,
        plugin: &PluginInfo,
        policy: &Policy,
        tenants: &[TenantId],
    ) -> Vec<(Status, String)> {
        let pieces = policy.plugin(&plugin.name).credentials.iter().flat_map(|it| &it.value.template.0);
        let mut faults = Vec::new();
        for piece in BTreeSet::from_iter(pieces) {
            match piece {
                Piece::Env(name) if !is_set(name) => {
                    let message = format!("a credential needs the environment variable {name}; set it for the host");
                    faults.push((Status::Problem, message));
                }
                Piece::Secret(name) => faults.extend(self.lack_of_secret(name, tenants).await),
                _ => {}
            }
        }
        faults
    }

    /// Only a warning while some tenant has it, as not all may use the plugin.
    async fn lack_of_secret(&self, name: &String, tenants: &[TenantId]) -> Option<(Status, String)> {
        let mut lacking = Vec::new();
        for tenant in tenants {
            if !self.secrets(tenant).await.ok()?.contains(name) {
                lacking.push(quoted(tenant));
            }
        }
        let mut named = lacking[..lacking.len().min(MAX_NAMED)].join(", ");
        if lacking.len() > MAX_NAMED {
            named.push_str(&format!(" and {} more", lacking.len() - MAX_NAMED));
        }
        let message = format!(
            "a credential needs the secret {name}, which is not stored for {named}; run `witfold secret set {name} --tenant {}`",
            lacking.first()?
        );
        Some((if lacking.len() == tenants.len() { Status::Problem } else { Status::Warning }, message))
    }
}

fn plugin_faults(plugin: &PluginInfo, policy: &Policy, tenant: &TenantId) -> Vec<(Status, String)> {
    let mut faults = Vec::from_iter(plugin.problems.iter().map(|problem| (Status::Problem, problem.clone())));
    // The host lends a reader each file.
    let reader = policy.workspace.as_ref().and_then(|workspace| workspace.reader.as_ref());
    let only_reads = plugin.tools.len() == 1 && reader == Some(&plugin.tools[0].name);
    for need in plugin.missing().filter(|_| !only_reads) {
        let (command, or_else) = match need {
            // It names no origin, so it works without one.
            Need::Http(rule) if rule.is_open_ended() => continue,
            Need::Folder(WORKSPACE, Access::Write) => (
                Need::Folder(WORKSPACE, Access::Review).command(&plugin.name),
                ", or with `write` let its changes through unasked",
            ),
            _ => (need.command(&plugin.name), ""),
        };
        let message = format!("it asks to {need}, which is not granted; if it should, run `{command}`{or_else}");
        faults.push((Status::Warning, message));
    }
    for mount in &plugin.grant.mounts {
        if let Some(fault) = folder_fault(policy.roots.mount(mount, tenant), mount.is_made_on_first_use()) {
            faults.push((Status::Problem, format!("its mount {} fails for {}: {fault}", mount.at, quoted(tenant))));
        }
    }
    faults
}

fn folder_fault(folder: Result<HostFolder>, is_made_on_first_use: bool) -> Option<String> {
    let path = match folder {
        Ok(folder) => folder.path(),
        Err(refusal) => return Some(refusal.message),
    };
    let nearest = path.ancestors().find(|path| path.exists())?;
    let fault = match (nearest == path, is_made_on_first_use) {
        _ if !nearest.is_dir() => format!("{} is no folder", nearest.display()),
        (true, _) => return None,
        (false, false) => format!("{} is missing", path.display()),
        (false, true) => {
            let error = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).err()?;
            format!("nothing can be made in {}: {error}", nearest.display())
        }
    };
    Some(format!("{fault}; mend that, or give another path"))
}

fn store_finding(state: &Result<StoreState>) -> Finding {
    let (status, message) = match state {
        Ok(StoreState::Ready { key }) => (Status::Ok, format!("it opens with the key in {key}")),
        Ok(StoreState::Unmade { key }) => (Status::Ok, format!("it is made on first use, with its key in {key}")),
        Ok(StoreState::Older { format }) => (
            Status::Warning,
            format!(
                "it has the older format {format}, so its key and secrets are not checked; stop older hosts and take a backup, and `witfold runs` upgrades it"
            ),
        ),
        Err(error) => (Status::Problem, error.to_string()),
    };
    status.of("store", message)
}

fn server_findings(server: &ServerInfo, policy: &Policy, caller: &Context) -> Vec<Finding> {
    let check = format!("server {}", server.name);
    let is_for_others = caller.tenant.is_default()
        && policy.servers[&server.name].templates().any(|template| template.differs_by_caller());
    let problems = server.problems.iter().map(|problem| {
        if is_for_others {
            Status::Warning.of(&check, format!("{problem}. It differs by caller: try it with --tenant and --context"))
        } else {
            Status::Problem.of(&check, problem)
        }
    });
    let left_out =
        server.skipped.iter().map(|it| Status::Warning.of(&check, format!("{} is left out: {}", it.name, it.reason)));
    or_well(problems.chain(left_out).collect(), &check, &count_of_tools(server.tools.len()))
}

fn or_well(findings: Vec<Finding>, check: &str, message: &str) -> Vec<Finding> {
    if findings.is_empty() { vec![Status::Ok.of(check, message)] } else { findings }
}

fn count_of_tools(count: usize) -> String {
    if count == 1 { "1 tool".into() } else { format!("{count} tools") }
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.is_empty())
}

fn quoted(tenant: &TenantId) -> String {
    shlex::try_quote(tenant.as_str()).unwrap_or_default().into()
}
