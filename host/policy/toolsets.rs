//! `[toolsets.NAME]`: groups of tools that a caller chooses, or that a rule switches on.

use super::rule::{Form, Rule};
use super::{Policy, names_tool};
use crate::tool::{Context, ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Toolset {
    /// Each a name or `SOURCE_*`.
    pub tools: Vec<String>,
    #[serde(default)]
    pub description: String,
    pub when: Option<Rule>,
}

impl Toolset {
    pub fn holds(&self, tool: &str, source: &str) -> bool {
        self.tools.iter().any(|pattern| names_tool(pattern, tool, source))
    }
}

/// The toolsets as they stand for one caller.
pub(crate) struct Visibility<'p> {
    /// Each with whether it is on, and whether it was chosen.
    toolsets: Vec<(&'p Toolset, bool, bool)>,
}

impl Policy {
    /// A rule that fails to evaluate leaves its toolset off.
    pub fn visibility(&self, context: &Context, chosen: &[String]) -> Result<Visibility<'_>> {
        if let Some(unknown) = chosen.iter().find(|name| !self.toolsets.contains_key(*name)) {
            let known = self.toolsets.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none; name one under [toolsets.NAME]" } else { &known };
            return Err(ErrorKind::InvalidContext
                .because(format!("there is no toolset {unknown:?}; witfold.toml has: {known}")));
        }
        let is_on = |toolset: &Toolset| {
            toolset
                .when
                .as_ref()
                .is_none_or(|rule| self.evaluate(rule, Form::Written, &Value::Null, &Value::Null, context) == Ok(true))
        };
        Ok(Visibility {
            toolsets: self.toolsets.iter().map(|(name, it)| (it, is_on(it), chosen.contains(name))).collect(),
        })
    }
}

impl Visibility<'_> {
    /// A tool in any toolset with a rule needs one of those to be on.
    pub fn is_switched_on(&self, tool: &str, source: &str) -> bool {
        let mut gates = self.toolsets.iter().filter(|(it, ..)| it.when.is_some() && it.holds(tool, source)).peekable();
        gates.peek().is_none() || gates.any(|(_, is_on, _)| *is_on)
    }

    /// A caller who chose toolsets gets only their tools.
    pub fn is_chosen(&self, tool: &str, source: &str) -> bool {
        let mut chosen = self.toolsets.iter().filter(|(.., is_chosen)| *is_chosen).peekable();
        chosen.peek().is_none() || chosen.any(|(it, is_on, _)| *is_on && it.holds(tool, source))
    }
}
