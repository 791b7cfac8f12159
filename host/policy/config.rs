//! `witfold.toml`.

use super::limits::{LimitSettings, duration};
use super::project::config_error;
use super::rule::Rule;
use super::workspace::{MemorySettings, SearchSettings, WorkspaceSettings};
use super::{Access, Areas, Grant, Limits, Mount, Project};
use crate::tool::{Context, ErrorKind, Result, check_name};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;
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
    pub areas: Areas,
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
    plugins: BTreeMap<String, PluginSettings>,
    tools: BTreeMap<String, ToolSettings>,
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
}

impl Default for RunSettings {
    fn default() -> Self {
        Self { expire: Duration::from_hours(7 * 24), keep: Duration::from_hours(30 * 24), open_per_tenant: 10_000 }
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
    limits: LimitSettings,
    pub prefix: Option<String>,
    /// For a command, which has none of its own.
    pub description: Option<String>,
    pub sha256: Option<String>,
    pub concurrent: bool,
}

impl PluginSettings {
    pub fn grant(&self) -> Grant {
        let Self { workspace, mounts, context, messages, calls, .. } = self.clone();
        Grant { workspace, mounts, context, messages, calls }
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
        check_name(name)?;
        self.prefix.as_deref().filter(|prefix| !prefix.is_empty()).map_or(Ok(()), check_name)?;
        if self.sha256.as_ref().is_some_and(|pin| hex::decode_to_slice(pin, &mut [0; 32]).is_err()) {
            return Err(ErrorKind::InvalidInput.because("`sha256` is 64 hexadecimal digits"));
        }
        self.grant().check()
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolSettings {
    pub approval: Option<Approval>,
    pub enabled: bool,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self { approval: None, enabled: true }
    }
}

/// When the operator wants a call held.
#[derive(Clone, Debug, Default)]
pub(crate) enum Approval {
    #[default]
    Never,
    Always,
    When(Arc<Rule>),
}

impl<'de> Deserialize<'de> for Approval {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(from)? {
            toml::Value::Boolean(true) => Ok(Self::Always),
            toml::Value::Boolean(false) => Ok(Self::Never),
            toml::Value::String(rule) => Ok(Self::When(Rule::compile(&rule).map_err(de::Error::custom)?.into())),
            _ => Err(de::Error::custom("`approval` is true, false or a CEL rule in quotes")),
        }
    }
}

impl Policy {
    pub fn parse(text: &str, project: &Project) -> Result<Self> {
        let file: File = toml::from_str(text).map_err(config_error)?;
        let mut areas = Areas::new(project, &file.workspace.clone().unwrap_or_default())
            .map_err(|error| config_error(error.about("[workspace]")))?;
        for (name, plugin) in &file.plugins {
            let added = plugin.check(name).and_then(|()| plugin.mounts.iter().try_for_each(|mount| areas.add(mount)));
            added.map_err(|error| config_error(error.about(format_args!("[plugins.{name}]"))))?;
        }
        areas.check_apart().map_err(config_error)?;
        let keys_in_rules = file.tools.values().flat_map(|tool| match &tool.approval {
            Some(Approval::When(rule)) => rule.context_keys(),
            _ => Vec::new(),
        });
        Ok(Self {
            keys_in_rules: keys_in_rules.collect(),
            keys_from_request: file.context.from_request,
            limits: Limits::default().with(&file.limits),
            host: file.host,
            runs: file.runs,
            plugins: file.plugins,
            tools: file.tools,
            workspace: file.workspace,
            search: file.search,
            memory: file.memory,
            areas,
        })
    }

    pub fn plugin(&self, name: &str) -> &PluginSettings {
        static NOTHING: std::sync::LazyLock<PluginSettings> = std::sync::LazyLock::new(PluginSettings::default);
        self.plugins.get(name).unwrap_or(&NOTHING)
    }

    pub fn limits(&self, plugin: Option<&str>) -> Limits {
        plugin.map_or(self.limits, |name| self.limits.with(&self.plugin(name).limits))
    }

    /// The most input that any tool takes.
    pub fn largest_input(&self) -> ByteSize {
        self.plugins.keys().map(|name| self.limits(Some(name)).input).fold(self.limits.input, ByteSize::max)
    }

    /// What stands in front of the names of the plugin's tools.
    pub fn prefix(&self, plugin: &str) -> String {
        match self.plugin(plugin).prefix.as_deref().unwrap_or(plugin) {
            "" => String::new(),
            prefix => format!("{prefix}_"),
        }
    }

    pub fn is_enabled(&self, tool: &str) -> bool {
        self.tools.get(tool).is_none_or(|settings| settings.enabled)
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

    /// A rule that fails to evaluate holds the call.
    pub fn holds(&self, approval: &Approval, input: &Value, context: &Context) -> bool {
        match approval {
            Approval::Never => false,
            Approval::Always => true,
            Approval::When(rule) => {
                rule.evaluate(input, context.merged(|key| self.trusts(key)), context.tenant.as_str()) != Some(false)
            }
        }
    }

    fn trusts(&self, key: &str) -> bool {
        self.keys_from_request.iter().any(|allowed| allowed == key)
    }
}
