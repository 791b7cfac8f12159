//! `witfold.toml`.

use super::circles::{self, Circle};
use super::credential::Credential;
use super::deployment::{NetworkSettings, ServeSettings, StoreSettings, TelemetrySettings};
use super::grant::check_pattern;
use super::limits::{LimitSettings, duration, some_duration};
use super::project::config_error;
use super::rule::{Condition, Form, Naming, Rule, Unevaluated};
use super::toolsets::Toolset;
use super::workspace::{MemorySettings, SearchSettings, WorkspaceSettings};
use super::{Access, BUILT_IN, Grant, Layout, Limit, Limits, Mount, Project, Roots};
use super::{HttpRule, Receiver, ServerSettings, Template, receiver_name};
use crate::tool::{Context, ErrorKind, Result, check_name};
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::time::Duration;

/// A checked `witfold.toml`.
#[derive(Debug)]
pub(crate) struct Policy {
    pub host: HostSettings,
    pub runs: RunSettings,
    pub tools: BTreeMap<String, ToolSettings>,
    pub workspace: Option<WorkspaceSettings>,
    pub search: Option<SearchSettings>,
    pub memory: Option<MemorySettings>,
    pub servers: BTreeMap<String, ServerSettings>,
    pub toolsets: BTreeMap<String, Toolset>,
    pub notify: Vec<Receiver>,
    pub serve: ServeSettings,
    pub store: StoreSettings,
    pub network: NetworkSettings,
    pub telemetry: TelemetrySettings,
    pub roots: Roots,
    pub layout: Layout,
    pub circles: BTreeMap<String, Circle>,
    limits: Limits,
    plugins: BTreeMap<String, PluginSettings>,
    keys_from_request: Vec<String>,
    keys_in_rules: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    limits: LimitSettings,
    host: HostSettings,
    runs: RunSettings,
    workspace: Option<WorkspaceSettings>,
    search: Option<SearchSettings>,
    memory: Option<MemorySettings>,
    context: ContextSettings,
    serve: ServeSettings,
    store: StoreSettings,
    network: NetworkSettings,
    telemetry: TelemetrySettings,
    plugins: BTreeMap<String, PluginSettings>,
    tools: BTreeMap<String, ToolSettings>,
    servers: BTreeMap<String, ServerSettings>,
    toolsets: BTreeMap<String, Toolset>,
    notify: Vec<Receiver>,
}

impl File {
    /// Refuses what one table alone could not be checked for.
    fn check(&self) -> Result<()> {
        self.serve.check().map_err(|error| error.about("[serve]"))?;
        self.store.check().map_err(|error| error.about("[store]"))?;
        for (index, receiver) in self.notify.iter().enumerate() {
            receiver.check(&self.notify[..index]).map_err(|error| error.about(receiver_name(index)))?;
        }
        let credentials =
            self.plugins.values().flat_map(|plugin| &plugin.credentials).map(|credential| &credential.value.template);
        let templates = credentials.chain(self.servers.values().flat_map(ServerSettings::templates));
        let secret_keys: BTreeSet<_> = templates.flat_map(Template::context_keys).collect();
        let keeps_secrets = |keys: &[String]| match keys.iter().find(|key| secret_keys.contains(key)) {
            Some(key) => Err(ErrorKind::Denied
                .because(format!("a credential uses the context key {key:?}, so it cannot be in `context`"))),
            None => Ok(()),
        };
        for (name, plugin) in &self.plugins {
            plugin
                .check(name)
                .and(keeps_secrets(&plugin.context))
                .map_err(|error| error.about(format_args!("[plugins.{name}]")))?;
        }
        for (name, server) in &self.servers {
            let checked =
                check_names(name, server.prefix.as_deref()).and(server.check()).and(keeps_secrets(&server.context));
            checked.map_err(|error| error.about(format_args!("[servers.{name}]")))?;
            if self.plugins.contains_key(name) {
                return Err(
                    ErrorKind::InvalidInput.because(format!("{name} names both a plugin and a server; rename one"))
                );
            }
        }
        self.toolsets.iter().try_for_each(|(name, toolset)| {
            let checked = toolset.tools.iter().try_for_each(|pattern| check_pattern(pattern));
            checked.map_err(|error| error.about(format_args!("[toolsets.{name}]")))
        })
    }
}

fn check_names(name: &str, prefix: Option<&str>) -> Result<()> {
    check_name(name).and(prefix.filter(|prefix| !prefix.is_empty()).map_or(Ok(()), check_name))
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HostSettings {
    /// Calls that run at once.
    pub calls: NonZeroU32,
    /// Fewer than `calls`, so that one tenant's endless loops leave room for the others.
    pub calls_per_tenant: NonZeroU32,
    /// Calls of one tenant that may wait for a place.
    pub queue: u32,
    #[serde(deserialize_with = "duration")]
    pub queue_time: Duration,
    /// For all calls together. By default half of the container's or the machine's.
    pub memory: Option<ByteSize>,
    #[serde(deserialize_with = "duration")]
    pub compile_time: Duration,
    pub compile_memory: ByteSize,
    /// How long a list or a call waits for compiling. MCP clients commonly give up after 60 s.
    #[serde(deserialize_with = "duration")]
    pub load_wait: Duration,
    /// For the audit log and its one older file together.
    pub audit_size: ByteSize,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self {
            calls: const { NonZeroU32::new(64).unwrap() },
            calls_per_tenant: const { NonZeroU32::new(16).unwrap() },
            queue: 1024,
            queue_time: Duration::from_secs(30),
            memory: None,
            compile_time: Duration::from_mins(5),
            compile_memory: ByteSize::gib(4),
            load_wait: Duration::from_secs(45),
            audit_size: ByteSize::mib(64),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RunSettings {
    /// How long a wait stays open.
    #[serde(deserialize_with = "duration")]
    pub expire: Duration,
    /// How long an ended run is kept.
    #[serde(deserialize_with = "duration")]
    pub keep: Duration,
    pub open_per_tenant: u32,
    /// For all of a tenant's stored runs, open or ended.
    pub space_per_tenant: ByteSize,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            expire: Duration::from_hours(7 * 24),
            keep: Duration::from_hours(30 * 24),
            open_per_tenant: 10_000,
            space_per_tenant: ByteSize::gib(10),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ContextSettings {
    from_request: Vec<String>,
}

/// A `[plugins.NAME]` table. The grant's keys are spelled out, as flattening would hide unknown ones.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PluginSettings {
    workspace: Option<Access>,
    mounts: Vec<Mount>,
    context: Vec<String>,
    messages: bool,
    calls: Vec<String>,
    http: Vec<HttpRule>,
    env: BTreeMap<String, String>,
    pub credentials: Vec<Credential>,
    limits: LimitSettings,
    pub prefix: Option<String>,
    /// For a command, which has none of its own.
    pub description: Option<String>,
    pub sha256: Option<String>,
    /// Where `witfold update` looks.
    pub source: Option<String>,
    pub concurrent: bool,
    /// Which of its reviewed changes need no person.
    auto_apply: Condition,
}

impl PluginSettings {
    pub fn grant(&self) -> Grant {
        let Self { workspace, mounts, context, messages, calls, http, env, .. } = self.clone();
        Grant { workspace, mounts, context, messages, calls, http, env }
    }

    /// Refuses bytes other than the pinned ones.
    pub fn check_pin(&self, digest: &str) -> Result<()> {
        match &self.sha256 {
            Some(pin) if !pin.eq_ignore_ascii_case(digest) => Err(ErrorKind::Denied.because(format!(
                "its SHA-256 is {digest}, but witfold.toml pins {pin}; restore the file or change `sha256`"
            ))),
            _ => Ok(()),
        }
    }

    fn check(&self, name: &str) -> Result<()> {
        check_names(name, self.prefix.as_deref())?;
        if self.http.iter().any(HttpRule::is_open_ended) {
            return Err(ErrorKind::InvalidInput.because("`http` names origins; \"https://*\" is every public one"));
        }
        if self.sha256.as_ref().is_some_and(|pin| hex::decode_to_slice(pin, &mut [0; 32]).is_err()) {
            return Err(ErrorKind::InvalidInput.because("`sha256` is 64 hexadecimal digits"));
        }
        self.grant().check()
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolSettings {
    pub approval: Option<Condition>,
    /// The longest time for which an approver can approve further calls.
    #[serde(deserialize_with = "some_duration")]
    pub remember: Option<Duration>,
    pub enabled: bool,
    /// Whether its source gives the tool to some callers only, so that its absence is no mistake.
    pub per_caller: bool,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self { approval: None, remember: None, enabled: true, per_caller: false }
    }
}

impl Policy {
    pub fn parse(text: &str, project: &Project) -> Result<Self> {
        let file: File = toml::from_str(text).map_err(config_error)?;
        file.check().map_err(config_error)?;
        let local = file.store.local_folder(project).map_err(|error| config_error(error.about("[store]")))?;
        let layout = Layout::new(project, local);
        let mut roots = Roots::new(layout.clone(), &file.workspace.clone().unwrap_or_default())
            .map_err(|error| config_error(error.about("[workspace]")))?;
        for (name, plugin) in &file.plugins {
            let added = plugin.mounts.iter().try_for_each(|mount| roots.add(mount));
            added.map_err(|error| config_error(error.about(format_args!("[plugins.{name}]"))))?;
        }
        roots.check_apart().map_err(config_error)?;
        let conditions = (file.tools.values().flat_map(|tool| &tool.approval))
            .chain(file.plugins.values().map(|plugin| &plugin.auto_apply))
            .chain(file.workspace.iter().map(|workspace| &workspace.auto_apply));
        let keys_in_rules = conditions.flat_map(Condition::context_keys);
        let mut policy = Self {
            circles: BTreeMap::new(),
            keys_in_rules: keys_in_rules
                .chain(file.toolsets.values().flat_map(|it| &it.when).flat_map(Rule::context_keys))
                .collect(),
            servers: file.servers,
            toolsets: file.toolsets,
            keys_from_request: file.context.from_request,
            limits: Limits::default().with(&file.limits),
            notify: file.notify,
            serve: file.serve,
            store: file.store,
            network: file.network,
            telemetry: file.telemetry,
            host: file.host,
            runs: file.runs,
            plugins: file.plugins,
            tools: file.tools,
            workspace: file.workspace,
            search: file.search,
            memory: file.memory,
            roots,
            layout,
        };
        policy.circles = circles::find(&policy.callers());
        Ok(policy)
    }

    fn callers(&self) -> Vec<circles::Caller<'_>> {
        let callers = self.plugins.iter().filter(|(_, plugin)| !plugin.calls.is_empty());
        let caller = callers.map(|(name, plugin)| circles::Caller {
            name,
            prefix: self.prefix(name),
            calls: &plugin.calls,
            crosses_tenants: self.roots.is_workspace_shared() || plugin.mounts.iter().any(|mount| mount.shared),
        });
        caller.collect()
    }

    pub fn plugin(&self, name: &str) -> &PluginSettings {
        static NOTHING: std::sync::LazyLock<PluginSettings> = std::sync::LazyLock::new(PluginSettings::default);
        self.plugins.get(name).unwrap_or(&NOTHING)
    }

    /// Those that have a table.
    pub fn plugin_names(&self) -> impl Iterator<Item = &String> {
        self.plugins.keys()
    }

    /// Those of a plugin or a server.
    pub fn limits(&self, source: Option<&str>) -> Limits {
        let Some(name) = source else { return self.limits.clone() };
        match self.servers.get(name) {
            Some(server) => self.limits.with_own("servers", name, &server.limits),
            None => self.limits.with_own("plugins", name, &self.plugin(name).limits),
        }
    }

    /// The most that one request may hold. Escapes can make it several times the size of its input.
    pub fn largest_message(&self) -> Limit<usize> {
        let largest = self.all_limits().max_by_key(|limits| limits.input).unwrap_or_default();
        let Limit { value: input, setting } = largest.input();
        Limit { value: input.as_u64().saturating_mul(4).max(16 << 20) as usize, setting }
    }

    /// The longest time limit of any plugin or server.
    pub fn longest_call(&self) -> Duration {
        self.all_limits().map(|limits| limits.time).max().unwrap_or_default()
    }

    fn all_limits(&self) -> impl Iterator<Item = Limits> {
        self.plugins.keys().chain(self.servers.keys()).map(|name| self.limits(Some(name))).chain([self.limits.clone()])
    }

    /// What stands in front of the names of a plugin's or a server's tools.
    pub fn prefix(&self, source: &str) -> String {
        let own = self.servers.get(source).map_or(&self.plugin(source).prefix, |server| &server.prefix);
        match own.as_deref().unwrap_or(source) {
            "" => String::new(),
            prefix => format!("{prefix}_"),
        }
    }

    /// The tools that are restricted by name, and so must exist under that name.
    pub fn named_tools(&self) -> impl Iterator<Item = &String> {
        let gated = self.toolsets.values().filter(|toolset| toolset.when.is_some()).flat_map(|toolset| &toolset.tools);
        self.tools.keys().chain(gated.filter(|name| !name.ends_with('*')))
    }

    /// Whether some callers may rightly lack a tool that is restricted by name.
    pub fn is_per_caller(&self, tool: &str) -> bool {
        self.tools.get(tool).is_some_and(|settings| settings.per_caller)
    }

    /// The tables whose `auto_apply` has nothing to act on.
    pub fn idle_auto_apply(&self) -> impl Iterator<Item = String> {
        let plugins = self.plugins.iter().filter(|(_, it)| it.workspace == Some(Access::Write));
        let workspace = self.workspace.iter().filter(|it| !it.review).map(|it| ("workspace".into(), &it.auto_apply));
        let tables = plugins.map(|(name, it)| (format!("plugins.{name}"), &it.auto_apply)).chain(workspace);
        tables.filter(|(_, rule)| matches!(rule, Condition::When(_))).map(|(table, _)| table)
    }

    pub fn is_enabled(&self, tool: &str) -> bool {
        self.tools.get(tool).is_none_or(|settings| settings.enabled)
    }

    /// `None` if no approval of the tool can outlast its run.
    pub fn longest_approval(&self, tool: &str) -> Option<Duration> {
        self.tools.get(tool)?.remember.filter(|longest| !longest.is_zero())
    }

    /// Refuses a request that sets a key which some rule reads.
    pub fn check_claims(&self, context: &Context) -> Result<()> {
        let is_forbidden = |key: &&String| {
            self.keys_in_rules.contains(*key) && !self.trusts(key) && !context.request.contains_key(*key)
        };
        match context.claimed.keys().find(is_forbidden) {
            None => Ok(()),
            Some(key) => Err(ErrorKind::InvalidContext.because(format!(
                "a request cannot set the context key {key:?}, as a rule reads it; leave it out, or have the operator list it in `from_request` under [context]"
            ))),
        }
    }

    /// Whether the call needs approval. One whose rule fails to evaluate does too.
    pub fn holds(
        &self,
        approval: &Condition,
        naming: impl FnOnce() -> Naming,
        input: &Value,
        context: &Context,
    ) -> Result<bool, Unevaluated> {
        match approval {
            Condition::Never => Ok(false),
            Condition::Always => Ok(true),
            Condition::When(rule) => self.judge(rule, true, naming(), [input, &Value::Null], context),
        }
    }

    /// A rule that fails to evaluate leaves the changes to a person.
    pub fn applies_unasked(
        &self,
        plugin: &str,
        naming: Naming,
        input: &Value,
        context: &Context,
        changes: impl FnOnce() -> Value,
    ) -> Result<bool, Unevaluated> {
        let built_in = self.workspace.as_ref().filter(|_| plugin == BUILT_IN).map(|workspace| &workspace.auto_apply);
        match built_in.unwrap_or(&self.plugin(plugin).auto_apply) {
            Condition::Never => Ok(false),
            Condition::Always => Ok(true),
            Condition::When(rule) => self.judge(rule, false, naming, [input, &changes()], context),
        }
    }

    /// A file has many spellings, so the answer is the `strict` one if the rule gives that for any.
    fn judge(
        &self,
        rule: &Rule,
        strict: bool,
        naming: Naming,
        [input, changes]: [&Value; 2],
        context: &Context,
    ) -> Result<bool, Unevaluated> {
        let respelt = if naming.is_built_in { rule.respelt(input) } else { Vec::new() };
        for form in rule.forms_for([input, changes], naming, strict) {
            for input in [input].into_iter().chain(&respelt) {
                if self.evaluate(rule, form, input, changes, context)? == strict {
                    return Ok(strict);
                }
            }
        }
        Ok(!strict)
    }

    pub(super) fn evaluate(
        &self,
        rule: &Rule,
        form: Form,
        input: &Value,
        changes: &Value,
        context: &Context,
    ) -> Result<bool, Unevaluated> {
        rule.evaluate(form, input, changes, context.merged(|key| self.trusts(key)), context.tenant.as_str())
    }

    fn trusts(&self, key: &str) -> bool {
        self.keys_from_request.iter().any(|allowed| allowed == key)
    }
}
