//! The tools of one caller: the catalog's, and those of its dynamic sources, less what toolsets hide.

use super::RUN_STATUS;
use super::catalog::{Catalog, clash, disabled, stray_rule};
use crate::call::{BoundTool, Dynamic};
use crate::policy::Condition;
use crate::tool::{Context, Error, ErrorKind, Result, check_name};
use std::collections::BTreeMap;
use std::sync::Arc;

impl Catalog {
    /// `chosen` are the toolsets that the caller limits itself to. A dynamic source runs code, or starts
    /// a server, to list its tools, so only those that `may_ask` names are asked.
    pub async fn find_for(
        &self,
        name: &str,
        context: &Context,
        chosen: &[String],
        may_ask: impl Fn(&str) -> bool,
    ) -> Result<Arc<BoundTool>> {
        let (visibility, mut found) = (self.policy.visibility(context, chosen)?, self.find(name));
        if !found.as_ref().is_ok_and(|tool| tool.plugin.is_none()) && self.is_dynamic(name) {
            let may_ask = |source: &str| may_ask(source) && is_visible(&visibility, name, source);
            found = Box::pin(self.find_among_dynamic(name, found, context, may_ask)).await;
        }
        match found {
            Ok(tool) if is_visible(&visibility, name, tool.source()) => Ok(tool),
            // Advice such as a near name could give a hidden tool away.
            Err(error) if error.kind != ErrorKind::NotFound || self.policy.toolsets.is_empty() => Err(error),
            Err(error) if self.explains(name) => Err(error),
            _ => Err(ErrorKind::NotFound.because(format!(
                "there is no tool named {name:?} for this caller; list the tools to see which there are"
            ))),
        }
    }

    /// Also returns why any source gave no tools.
    pub async fn list_for(&self, context: &Context) -> Result<(Vec<Arc<BoundTool>>, Vec<Error>)> {
        let visibility = self.policy.visibility(context, &context.toolsets)?;
        let mut claims: BTreeMap<_, _> =
            self.tools.iter().map(|(name, tool)| (name.clone(), vec![tool.clone()])).collect();
        let mut problems = Vec::new();
        let lists = self.dynamic.iter().map(|source| self.tools_of_source(source, context));
        for (source, tools) in self.dynamic.iter().zip(futures::future::join_all(lists).await) {
            match tools {
                Ok(tools) => {
                    let misread = tools.iter().filter_map(BoundTool::misread_by_rule);
                    problems.extend(misread.map(|why| ErrorKind::InvalidInput.because(why)));
                    tools
                        .into_iter()
                        .for_each(|tool| claims.entry(tool.spec.name.clone()).or_default().push(tool.into()));
                }
                Err(error) => {
                    problems.push(error);
                    claims.retain(|_, claimants| {
                        claimants.retain(|tool| !self.falls_with(tool, source));
                        !claimants.is_empty()
                    });
                }
            }
        }
        let mut tools = Vec::new();
        for (name, claimants) in claims.into_iter().filter(|(name, _)| self.policy.is_enabled(name)) {
            let keeps_its_name = self.tools.get(&name).filter(|tool| tool.plugin.is_none());
            let sole = sole_claimant(&name, claimants).map_err(|error| problems.push(error)).ok();
            tools.extend(keeps_its_name.cloned().or(sole).filter(|tool| is_visible(&visibility, &name, tool.source())));
        }
        // Where nothing can wait, it would only cost a model tokens.
        if !tools.iter().any(|tool| tool.spec.suspends() || !matches!(tool.approval, Condition::Never)) {
            tools.retain(|tool| tool.spec.name != RUN_STATUS);
        }
        Ok((tools, problems))
    }

    /// Whether some dynamic source could have a tool of this name.
    pub fn is_dynamic(&self, name: &str) -> bool {
        self.dynamic.iter().any(|source| name.starts_with(&source.prefix()))
    }

    async fn find_among_dynamic(
        &self,
        name: &str,
        fixed: Result<Arc<BoundTool>>,
        context: &Context,
        may_ask: impl Fn(&str) -> bool,
    ) -> Result<Arc<BoundTool>> {
        if !self.policy.is_enabled(name) {
            return Err(disabled(name));
        }
        let (mut claimants, mut failure) = (Vec::from_iter(fixed.clone()), None);
        for source in self.dynamic.iter().filter(|source| name.starts_with(&source.prefix()) && may_ask(&source.name)) {
            match self.tools_of_source(source, context).await {
                Ok(tools) => claimants.extend(tools.into_iter().filter(|tool| tool.spec.name == name).map(Arc::new)),
                // A source that is down takes no other's tool with it.
                Err(error) => {
                    claimants.retain(|tool| !self.falls_with(tool, source));
                    failure = Some(error);
                }
            }
        }
        match failure {
            Some(error) if claimants.is_empty() => Err(error),
            None if claimants.is_empty() => fixed,
            _ => sole_claimant(name, claimants),
        }
    }

    async fn tools_of_source(&self, source: &Dynamic, context: &Context) -> Result<Vec<BoundTool>> {
        let tools =
            source.tools(context).await.map_err(|error| error.about(format_args!("the tools of {}", source.name)))?;
        match self.awaited_from(source).find(|name| !tools.iter().any(|tool| tool.spec.name == **name)) {
            Some(name) => Err(ErrorKind::NotFound.because(format!(
                "the tools of {} are not served, as {}. If only some callers have that tool, set `per_caller = true` under [tools.{name}]",
                source.name,
                stray_rule(name, &self.policy)
            ))),
            None => Ok(tools),
        }
    }

    /// The names that the policy restricts, and that only this source's list can have.
    fn awaited_from<'c>(&'c self, source: &'c Dynamic) -> impl Iterator<Item = &'c String> {
        self.policy.named_tools().filter(|name| {
            !source.source.is_trusted()
                && !self.has_fixed(name)
                && !self.policy.is_per_caller(name)
                && self.sources_meant_by(name).contains(&source.name)
        })
    }

    /// A plugin's fixed tool may be a restricted one under a new name, unless its list shows that one too.
    fn falls_with(&self, tool: &BoundTool, source: &Dynamic) -> bool {
        tool.source_name.as_ref() == Some(&source.name) && self.awaited_from(source).next().is_some()
    }
}

fn is_visible(visibility: &crate::policy::Visibility, name: &str, source: &str) -> bool {
    name == RUN_STATUS || visibility.is_switched_on(name, source) && visibility.is_chosen(name, source)
}

fn sole_claimant(name: &str, mut claimants: Vec<Arc<BoundTool>>) -> Result<Arc<BoundTool>> {
    check_name(name).map_err(|error| ErrorKind::NotFound.because(format!("{error}; set a shorter `prefix`")))?;
    match claimants.len() {
        1 => Ok(claimants.remove(0)),
        _ => Err(ErrorKind::NotFound.because(clash(name, claimants.iter().map(|tool| &**tool)))),
    }
}
