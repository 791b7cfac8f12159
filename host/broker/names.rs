//! Which tool gets a name that several want, what follows from a rule that names no tool, and who is told why.

use super::catalog::Catalog;
use crate::call::{BoundTool, Dynamic};
use crate::policy::Project;
use crate::sources::builtin::Builtins;
use crate::tool::{Context, Error, ErrorKind, check_name};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The tools that want each name. The host's own come first.
pub(super) type Claims = BTreeMap<String, Vec<Arc<BoundTool>>>;

pub(super) struct Award {
    pub tool: Option<Arc<BoundTool>>,
    /// Why some claimant does not get the name.
    pub fault: Option<String>,
}

/// A built-in or native tool keeps its name. Any other gets it only if it is alone.
pub(super) fn award(name: &str, claimants: &[Arc<BoundTool>]) -> Award {
    let fault = match check_name(name) {
        Err(error) => Some(format!("{error}; set a shorter `prefix`")),
        Ok(()) if claimants.len() > 1 => Some(clash(name, claimants)),
        Ok(()) => None,
    };
    Award { tool: claimants.first().filter(|first| fault.is_none() || keeps_its_name(first)).cloned(), fault }
}

pub(super) fn keeps_its_name(tool: &BoundTool) -> bool {
    tool.source_name.is_none()
}

fn clash(name: &str, claimants: &[Arc<BoundTool>]) -> String {
    let describe = |tool: &Arc<BoundTool>| match (&tool.plugin, &tool.source_name) {
        (Some(plugin), _) => format!("the plugin {}", plugin.name),
        (_, Some(source)) => source.clone(),
        _ => "a built-in".into(),
    };
    let claimants = Vec::from_iter(claimants.iter().map(describe)).join(" and ");
    format!("{claimants} both have a tool named {name}; give one another `prefix`")
}

/// Rules for names that no fixed tool has. A renamed tool must not shed its approval, so the source
/// that such a rule points at is not served.
#[derive(Default)]
pub(super) struct StrayRules {
    /// Each with the plugin that it withholds, if it points at one.
    pub certain: Vec<(Option<String>, String)>,
    /// Only a caller's own list can tell what a dynamic source has. By source: the tools that it must
    /// list, and why it is withheld otherwise.
    awaited: BTreeMap<String, Vec<(String, String)>>,
}

impl StrayRules {
    pub fn find(catalog: &Catalog, claims: &Claims) -> Self {
        let (policy, mut rules) = (&catalog.policy, Self::default());
        for tool in policy.named_tools().filter(|tool| !claims.contains_key(*tool)) {
            let place = if policy.tools.contains_key(tool) {
                format!("[tools.{tool}]")
            } else {
                format!("the toolset entry {tool}")
            };
            let mut why = format!("{place} in {} names no tool; correct or remove it", Project::CONFIG);
            why.extend(
                Builtins::missing_table(tool, policy).map(|table| format!(", or add [{table}] for the built-in one")),
            );
            let (sources, is_certain) = (catalog.sources_meant_by(tool), !catalog.may_gain(tool));
            if sources.is_empty() && is_certain {
                rules.certain.push((None, why.clone()));
            }
            for source in sources {
                match catalog.dynamic.iter().find(|dynamic| dynamic.name == source) {
                    Some(dynamic) if !dynamic.source.is_trusted() && !policy.is_per_caller(tool) => {
                        let why = format!(
                            "{why}. If only some callers have that tool, set `per_caller = true` under [tools.{tool}]"
                        );
                        rules.awaited.entry(source).or_default().push((tool.clone(), why));
                    }
                    None if is_certain => rules.certain.push((Some(source), why.clone())),
                    _ => {}
                }
            }
        }
        rules
    }

    /// Why the source is withheld from a caller for whom it lists `tools`.
    pub fn against_list(&self, source: &Dynamic, tools: &[BoundTool]) -> Option<&str> {
        let is_listed = |name: &str| tools.iter().any(|tool| tool.spec.name == name);
        self.awaited.get(&source.name)?.iter().find(|(name, _)| !is_listed(name)).map(|(_, why)| &**why)
    }

    /// Without its source's list, a plugin's fixed tool may be a restricted one under a new name.
    pub fn drop_with_list(&self, source: &Dynamic, claimants: &mut Vec<Arc<BoundTool>>) {
        if self.awaited.contains_key(&source.name) {
            claimants.retain(|tool| tool.source_name.as_ref() != Some(&source.name));
        }
    }
}

/// Who reads an error. Load problems, rules and clashes tell of the host's files, policy and other plugins.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    Operator,
    Other,
}

impl Reader {
    /// Whoever calls with no credential has the shell, or is the program that embeds the host.
    pub fn of(context: &Context) -> Self {
        if context.credential.is_none() { Self::Operator } else { Self::Other }
    }

    pub fn not_found(self, what: &str, why: &str) -> Error {
        ErrorKind::NotFound.because(match self {
            Self::Operator => format!("{what}: {why}"),
            Self::Other => format!("{what}; the operator can see why with `witfold list`"),
        })
    }

    pub fn not_served(self, name: &str, why: &str) -> Error {
        self.not_found(&format!("{name} is not served"), why)
    }
}
