//! The tools of one caller: the catalog's, and those of its dynamic sources, less what toolsets hide.

use super::catalog::{Catalog, clash, disabled, stray_rule};
use super::run_status;
use crate::call::{Dynamic, Served};
use crate::policy::Condition;
use crate::tool::{Context, Error, ErrorKind, Result, check_name};
use std::collections::BTreeMap;
use std::sync::Arc;

impl Catalog {
    /// `chosen` are the toolsets that the caller limits itself to.
    pub async fn find_for(&self, name: &str, context: &Context, chosen: &[String]) -> Result<Arc<Served>> {
        let mut found = self.find(name);
        if !found.as_ref().is_ok_and(|tool| tool.plugin.is_none()) && self.is_dynamic(name) {
            found = Box::pin(self.find_among_dynamic(name, found, context)).await;
        }
        let visibility = self.policy.visibility(context, chosen)?;
        match found {
            Ok(tool) if is_visible(&visibility, &tool) => Ok(tool),
            // Advice such as a near name could give a hidden tool away.
            Err(error) if error.kind != ErrorKind::NotFound || self.policy.toolsets.is_empty() => Err(error),
            Err(error) if self.explains(name) => Err(error),
            _ => Err(ErrorKind::NotFound.because(format!(
                "there is no tool named {name:?} for this caller; list the tools to see which there are"
            ))),
        }
    }

    /// Also returns why any source gave no tools.
    pub async fn list_for(&self, context: &Context) -> Result<(Vec<Arc<Served>>, Vec<Error>)> {
        let visibility = self.policy.visibility(context, &context.toolsets)?;
        let mut claims: BTreeMap<_, _> =
            self.tools.iter().map(|(name, tool)| (name.clone(), vec![tool.clone()])).collect();
        let mut problems = Vec::new();
        for tools in
            futures::future::join_all(self.dynamic.iter().map(|source| self.tools_of_source(source, context))).await
        {
            for tool in tools.map_err(|error| problems.push(error)).unwrap_or_default() {
                claims.entry(tool.spec.name.clone()).or_default().push(tool.into());
            }
        }
        let mut tools = Vec::new();
        for (name, claimants) in claims.into_iter().filter(|(name, _)| self.policy.is_enabled(name)) {
            let keeps_its_name = self.tools.get(&name).filter(|tool| tool.plugin.is_none());
            let sole = sole_claimant(&name, claimants).map_err(|error| problems.push(error)).ok();
            tools.extend(keeps_its_name.cloned().or(sole).filter(|tool| is_visible(&visibility, tool)));
        }
        // Where nothing can wait, it would only cost a model tokens.
        if !tools.iter().any(|tool| tool.spec.suspends() || !matches!(tool.approval, Condition::Never)) {
            tools.retain(|tool| tool.spec.name != run_status::NAME);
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
        fixed: Result<Arc<Served>>,
        context: &Context,
    ) -> Result<Arc<Served>> {
        let (mut claimants, mut failure) = (Vec::from_iter(fixed.clone()), None);
        for source in self.dynamic.iter().filter(|source| name.starts_with(&source.prefix())) {
            match self.tools_of_source(source, context).await {
                Ok(tools) => claimants.extend(tools.into_iter().filter(|tool| tool.spec.name == name).map(Arc::new)),
                // A source that is down takes no other's tool with it.
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            _ if !self.policy.is_enabled(name) => Err(disabled(name)),
            Some(error) if claimants.is_empty() => Err(error),
            None if claimants.is_empty() => fixed,
            _ => sole_claimant(name, claimants),
        }
    }

    async fn tools_of_source(&self, source: &Dynamic, context: &Context) -> Result<Vec<Served>> {
        let tools =
            source.tools(context).await.map_err(|error| error.about(format_args!("the tools of {}", source.name)))?;
        let is_stray = |name: &&String| {
            self.sources_meant_by(name).contains(&source.name)
                && !tools.iter().any(|tool| tool.spec.name == **name)
                && !self.has_fixed(name)
        };
        match self.policy.named_tools().find(is_stray).filter(|_| source.source.is_complete()) {
            Some(name) => Err(ErrorKind::NotFound.because(format!(
                "the tools of {} are not served, as {}",
                source.name,
                stray_rule(name, &self.policy)
            ))),
            None => Ok(tools),
        }
    }
}

fn is_visible(visibility: &crate::policy::Visibility, tool: &Served) -> bool {
    let (name, source) = (tool.spec.name.as_str(), tool.source());
    name == run_status::NAME || visibility.is_switched_on(name, source) && visibility.is_chosen(name, source)
}

fn sole_claimant(name: &str, mut claimants: Vec<Arc<Served>>) -> Result<Arc<Served>> {
    check_name(name).map_err(|error| ErrorKind::NotFound.because(format!("{error}; set a shorter `prefix`")))?;
    match claimants.len() {
        1 => Ok(claimants.remove(0)),
        _ => Err(ErrorKind::NotFound.because(clash(name, claimants.iter().map(|tool| &**tool)))),
    }
}
