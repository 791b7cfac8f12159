//! Which tools are served, under which names, and why the others are not.

use super::names::{Award, Claims, Reader, StrayRules, award};
use crate::call::{BoundTool, Dynamic, Tool, ToolSource};
use crate::policy::{Authority, Grant, Need, Policy, Project, Requests, receiver_name};
use crate::sandbox::outline::Skipped;
use crate::sources::builtin::Builtins;
use crate::sources::parallel::in_parallel;
use crate::sources::plugins::{Plugin, Slot};
use crate::sources::upstream::Upstreams;
use crate::support::text::clipped;
use crate::tool::{Error, ErrorKind, Result, ToolSpec};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// What a catalog is made from.
pub(super) struct Sources {
    pub policy: Arc<Policy>,
    /// Why the file as it is now was not taken.
    pub policy_error: Option<Error>,
    pub slots: BTreeMap<String, Slot>,
    pub builtins: Arc<Builtins>,
    pub natives: Vec<Arc<dyn Tool>>,
    pub closures: Vec<(String, Arc<dyn ToolSource>)>,
    pub upstreams: Arc<Upstreams>,
}

impl Sources {
    pub fn add_native(&mut self, tool: Arc<dyn Tool>) -> Result<()> {
        let name = &tool.spec().name;
        if self.natives.iter().any(|earlier| earlier.spec().name == *name) {
            return Err(ErrorKind::Conflict.because(format!("a built-in or native tool is already named {name}")));
        }
        self.natives.push(tool);
        Ok(())
    }
}

/// Something that the operator should mend.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// The plugin that it affects, if it is about one.
    pub plugin: Option<String>,
    /// The cause and its remedy.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.plugin {
            Some(plugin) => write!(f, "plugins/{plugin}.wasm: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// One file in `plugins/`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PluginInfo {
    /// The file's stem.
    pub name: String,
    /// The digest of the version that is loaded, if one is.
    pub sha256: Option<String>,
    /// What it asks for. A plain component has no manifest, and gets whatever is granted.
    pub requests: Option<Requests>,
    /// What the operator allows it.
    pub grant: Grant,
    /// Its tools that are served.
    pub tools: Vec<ToolSpec>,
    /// Its exports that cannot be tools.
    pub skipped: Vec<Skipped>,
    /// Why it, or some of its tools, are not served.
    pub problems: Vec<String>,
}

impl PluginInfo {
    /// What it requests and is not granted.
    pub(crate) fn missing(&self) -> impl Iterator<Item = Need<'_>> {
        self.requests.iter().flat_map(Requests::items).filter(|need| !self.grant.covers(*need))
    }
}

/// One consistent view of the policy and the tools. A call keeps the one that it began with.
pub(crate) struct Catalog {
    pub policy: Arc<Policy>,
    pub tools: BTreeMap<String, Arc<BoundTool>>,
    pub dynamic: Vec<Dynamic>,
    pub slots: BTreeMap<String, Slot>,
    pub problems: Vec<Problem>,
    pub(super) stray_rules: StrayRules,
    /// Plugins with no version loaded yet.
    pub loading: Vec<String>,
    /// Plugins that are loaded but not served until the policy is mended.
    withheld: BTreeMap<String, String>,
    /// Tools that exist but are not served.
    unserved: BTreeMap<String, Unserved>,
}

enum Unserved {
    Disabled,
    Withheld(String),
}

impl Catalog {
    pub(super) fn build(sources: &Sources) -> Self {
        let Sources { policy, slots, .. } = sources;
        let is_pending = |slot: &Slot| slot.is_loading && slot.serving.is_none();
        let mut catalog = Self {
            policy: policy.clone(),
            slots: slots.clone(),
            loading: slots.iter().filter(|(_, slot)| is_pending(slot)).map(|(name, _)| name.clone()).collect(),
            tools: BTreeMap::new(),
            dynamic: sources.upstreams.sources(policy),
            problems: Vec::new(),
            stray_rules: StrayRules::default(),
            withheld: BTreeMap::new(),
            unserved: BTreeMap::new(),
        };
        if let Some(error) = &sources.policy_error {
            catalog.report(None, format!("{error}\nThe policy from before this edit stays in force."));
        }
        for table in policy.idle_auto_apply() {
            catalog.report(
                None,
                format!("`auto_apply` under [{table}] holds nothing back, as its changes are not reviewed"),
            );
        }
        for (index, receiver) in policy.notify.iter().enumerate() {
            if let Err(error) = receiver.endpoint() {
                catalog.report(None, format!("{}: this host cannot send its notices: {error}", receiver_name(index)));
            }
        }
        let closures = sources.closures.iter().cloned();
        catalog.dynamic.extend(closures.map(|(name, source)| Dynamic {
            name,
            source,
            plugin: None,
            policy: policy.clone(),
        }));
        let mut claims = Claims::new();
        let natives = sources.natives.iter().map(|tool| BoundTool::new(tool.clone(), None, policy));
        let loaded: Vec<_> = slots.iter().filter_map(|(name, slot)| catalog.plugin_to_serve(name, slot)).collect();
        let serve = |plugins: &[&Plugin]| {
            let served = plugins.iter().map(|plugin| catalog.serve(plugin, None));
            Vec::from_iter(served.map(|(tools, dynamic)| (Vec::from_iter(tools.into_iter().map(Arc::new)), dynamic)))
        };
        let (plugins, dynamic): (Vec<_>, Vec<_>) = in_parallel(&loaded, || serve).into_iter().flatten().unzip();
        catalog.dynamic.extend(dynamic.into_iter().flatten());
        for tool in
            sources.builtins.tools(policy).into_iter().chain(natives).map(Arc::new).chain(plugins.into_iter().flatten())
        {
            claims.entry(tool.spec.name.clone()).or_default().push(tool);
        }
        catalog.follow(StrayRules::find(&catalog, &claims));
        claims.into_iter().for_each(|(name, claimants)| catalog.settle(name, &claimants));
        catalog.dynamic.retain(|source| source.plugin.is_none() || !catalog.withheld.contains_key(&source.name));
        catalog
    }

    /// Whether a plugin that is still loading could turn out to have a tool of this name.
    pub fn may_gain(&self, name: &str) -> bool {
        self.loading.iter().any(|plugin| name.starts_with(&self.policy.prefix(plugin)))
    }

    pub(super) fn find(&self, name: &str, reader: Reader) -> Result<Arc<BoundTool>> {
        self.tools.get(name).cloned().ok_or_else(|| match self.unserved.get(name) {
            Some(Unserved::Disabled) => disabled(name),
            Some(Unserved::Withheld(why)) => reader.not_served(name, why),
            None => self.explain_absence(&clipped(name, 128), reader),
        })
    }

    /// Fails while the plugin is withheld. The error may be stored with a run, for anyone who can read that.
    pub fn check_serves(&self, plugin: &str) -> Result<()> {
        self.withheld
            .get(plugin)
            .map_or(Ok(()), |why| Err(Reader::Other.not_served(&format!("the plugin {plugin}"), why)))
    }

    /// Whether the name is that of a tool which exists for every caller, served or not.
    pub fn has_fixed(&self, name: &str) -> bool {
        self.tools.contains_key(name) || self.explains(name)
    }

    /// Whether the name is that of a tool which exists but is not served.
    pub fn explains(&self, name: &str) -> bool {
        self.unserved.contains_key(name)
    }

    /// The plugins and dynamic sources that a tool of this name would most likely come from.
    pub fn sources_meant_by(&self, tool: &str) -> Vec<String> {
        let fit = |source: &String| {
            let prefixes = [self.policy.prefix(source), format!("{source}_")];
            prefixes.into_iter().filter(|prefix| tool.starts_with(prefix)).map(|prefix| prefix.len()).max()
        };
        let sources = self.slots.keys().chain(self.dynamic.iter().map(|source| &source.name));
        let best = sources.clone().filter_map(fit).max();
        sources.filter(|source| best.is_some() && fit(source) == best).cloned().collect()
    }

    /// Those of the plugins that are loaded.
    pub fn digests(&self) -> impl Iterator<Item = &str> {
        self.slots.values().filter_map(|slot| Some(slot.serving.as_ref()?.version.digest.as_str()))
    }

    pub fn plugin_info(&self, name: &str) -> Option<PluginInfo> {
        // A pin can come after its plugin has loaded.
        let is_served = |plugin: &&Plugin| self.policy.plugin(name).check_pin(&plugin.version.digest).is_ok();
        let plugin = self.slots.get(name)?.serving.as_deref().filter(is_served);
        let tools = self.tools.values().filter(|tool| tool.plugin.as_ref().is_some_and(|of| of.name == name));
        let problems = self.problems.iter().filter(|problem| problem.plugin.as_deref() == Some(name));
        Some(PluginInfo {
            name: name.into(),
            sha256: plugin.map(|plugin| plugin.version.digest.clone()),
            requests: plugin.and_then(|plugin| plugin.requests.clone()),
            grant: self.policy.plugin(name).grant(),
            tools: tools.map(|tool| tool.spec.clone()).collect(),
            skipped: plugin.map(|plugin| plugin.skipped.clone()).unwrap_or_default(),
            problems: problems.map(|problem| problem.message.clone()).collect(),
        })
    }

    /// The plugin's tools under today's policy, and also under the grant that a resumed run began with.
    pub fn serve(&self, plugin: &Plugin, grant_at_start: Option<Grant>) -> (Vec<BoundTool>, Option<Dynamic>) {
        let (name, policy) = (&plugin.version.name, &self.policy);
        let authority = Authority {
            plugin: name.clone(),
            requests: plugin.requests.clone(),
            grant: policy.plugin(name).grant(),
            grant_at_start,
        };
        let origin = Some((plugin.version.clone(), Arc::new(authority)));
        let tools = plugin.tools.iter().map(|tool| BoundTool::new(tool.clone(), origin.clone(), policy)).collect();
        (
            tools,
            plugin.dynamic.clone().map(|source| Dynamic {
                name: name.clone(),
                source,
                plugin: origin,
                policy: policy.clone(),
            }),
        )
    }

    fn plugin_to_serve<'s>(&mut self, name: &str, slot: &'s Slot) -> Option<&'s Plugin> {
        let pinned = slot.serving.as_ref().map(|plugin| self.policy.plugin(name).check_pin(&plugin.version.digest));
        if let Some(error) = &slot.error {
            let meanwhile = if pinned == Some(Ok(())) { " (the version from before is still served)" } else { "" };
            self.report(Some(name), format!("{error}{meanwhile}"));
        }
        if let Some(Err(error)) = pinned {
            self.withheld.insert(name.into(), error.message);
        }
        if self.policy.servers.contains_key(name) {
            self.report(Some(name), format!("it is not served, as [servers.{name}] has its name; rename one"));
            self.withheld.insert(name.into(), "a server has its name".into());
            return None;
        }
        slot.serving.as_deref()
    }

    fn follow(&mut self, rules: StrayRules) {
        for (plugin, why) in &rules.certain {
            let Some(plugin) = plugin else {
                self.report(None, why.clone());
                continue;
            };
            if self.slots[plugin].serving.is_some() {
                self.report(Some(plugin), format!("it is not served, as {why}"));
            }
            self.withheld.insert(plugin.clone(), why.clone());
        }
        self.stray_rules = rules;
    }

    fn settle(&mut self, name: String, claimants: &[Arc<BoundTool>]) {
        let Award { tool, fault } = award(&name, claimants);
        if let Some(fault) = &fault {
            let plugins = claimants.iter().filter_map(|tool| tool.plugin.as_ref());
            plugins.for_each(|plugin| self.report(Some(&plugin.name), fault.clone()));
        }
        let Some(tool) = tool else {
            self.unserved.insert(name, Unserved::Withheld(fault.unwrap_or_default()));
            return;
        };
        let plugin = tool.plugin.as_ref().map(|plugin| plugin.name.as_str());
        if let Some(why) = plugin.and_then(|plugin| self.withheld.get(plugin)) {
            self.unserved.insert(name, Unserved::Withheld(why.clone()));
        } else if !self.policy.is_enabled(&name) {
            self.unserved.insert(name, Unserved::Disabled);
        } else {
            if let Some(misread) = tool.misread_by_rule() {
                self.report(plugin, misread);
            }
            self.tools.insert(name, tool);
        }
    }

    fn explain_absence(&self, name: &str, reader: Reader) -> Error {
        if self.may_gain(name) {
            return ErrorKind::Busy
                .because(format!("there is no tool named {name:?} yet, but a plugin is still compiling; try again"));
        }
        if let Some(table) = Builtins::missing_table(name, &self.policy) {
            return ErrorKind::NotFound.because(format!(
                "there is no tool named {name:?}; for the built-in one, the operator must add [{table}] to {}",
                Project::CONFIG
            ));
        }
        let is_meant =
            |plugin: &String| name.starts_with(&self.policy.prefix(plugin)) && self.slots[plugin].serving.is_none();
        if let Some(broken) = self.problems.iter().find(|problem| problem.plugin.as_ref().is_some_and(is_meant)) {
            return reader.not_found(&format!("there is no tool named {name:?}"), &broken.to_string());
        }
        let likeness = |known: &&String| (strsim::normalized_damerau_levenshtein(name, known) * 100.0) as u32;
        let nearest = self.tools.keys().max_by_key(likeness).filter(|known| likeness(known) >= 60);
        let nearest = nearest.or_else(|| self.tools.keys().find(|known| known.ends_with(&format!("_{name}"))));
        let advice = match nearest {
            Some(known) => format!("did you mean {known}?"),
            None => "list the tools to see which there are".into(),
        };
        ErrorKind::NotFound.because(format!("there is no tool named {name:?}; {advice}"))
    }

    fn report(&mut self, plugin: Option<&str>, message: String) {
        self.problems.push(Problem { plugin: plugin.map(String::from), message });
    }
}

pub(super) fn disabled(tool: &str) -> Error {
    ErrorKind::NotFound.because(format!("{tool} is disabled; the operator can change `enabled` under [tools.{tool}]"))
}
