//! What a project holds under one plugin's name: a file and a table, either of which may be missing.

use super::Candidate;
use crate::broker::PluginInfo;
use crate::format::run::RunState;
use crate::library::Host;
use crate::policy::edit::Edit;
use crate::policy::{Grant, Policy, Project};
use crate::sandbox::digest_of;
use crate::sources::plugins::read_file;
use crate::store::{Detail, RunFilter};
use crate::tool::check_name;
use anyhow::{Context, ensure};
use std::{fs, io};

pub(crate) struct Installed<'a> {
    pub project: &'a Project,
    pub name: &'a str,
    pub policy: Policy,
    pub has_settings: bool,
    pub has_file: bool,
    /// The file's digest, if it can be read.
    pub on_disk: Option<String>,
}

impl<'a> Installed<'a> {
    pub fn read(project: &'a Project, name: &'a str) -> anyhow::Result<Self> {
        check_name(name)?;
        let (edit, file) = (Edit::begin(project)?, project.plugin_file(name));
        let (has_file, has_settings) = (file.symlink_metadata().is_ok(), edit.has_settings(name));
        Ok(Self { project, name, has_file, has_settings, on_disk: digest_on_disk(project, name), policy: edit.policy })
    }

    /// The names of the plugins that have a source.
    pub fn with_sources(project: &Project) -> anyhow::Result<Vec<String>> {
        let policy = Edit::begin(project)?.policy;
        Ok(policy.plugin_names().filter(|name| policy.plugin(name).source.is_some()).cloned().collect())
    }

    pub fn source(&self) -> Option<&str> {
        self.policy.plugin(self.name).source.as_deref()
    }

    pub fn pin(&self) -> Option<String> {
        self.policy.plugin(self.name).sha256.as_deref().map(str::to_ascii_lowercase)
    }

    /// The digest of the version that may run under this name.
    pub fn digest(&self) -> Option<String> {
        self.pin().or(self.on_disk.clone())
    }

    /// Whether the file, the pin and the source are all as installing this would leave them.
    pub fn is_exactly(&self, source: &str, digest: &str) -> bool {
        self.source() == Some(source) && [&self.pin(), &self.on_disk].iter().all(|it| it.as_deref() == Some(digest))
    }

    /// Refuses a build that no host would load.
    pub fn check_pin(&self, component: &[u8]) -> anyhow::Result<()> {
        let name = self.name;
        ensure!(
            self.policy.plugin(name).check_pin(&digest_of(component)).is_ok(),
            "{} pins {name} to other bytes, so plugins/{name}.wasm was left as it is; to serve your own builds, delete `sha256` and `source` under [plugins.{name}]",
            Project::CONFIG
        );
        Ok(())
    }

    /// The version that may run under this name, if it can be had. After an interrupted update it is not the file.
    pub async fn version(&self) -> anyhow::Result<Option<PluginInfo>> {
        let Some(digest) = self.digest() else { return Ok(None) };
        let component = read_file(&self.project.plugin_file(self.name)).unwrap_or_default();
        let found = Candidate::new(self.project, self.name, &component)?.pinned_to(&digest)?.inspect().await?;
        Ok(found.sha256.is_some().then_some(found))
    }

    /// The names that the policy gives to a version's tools.
    pub fn tool_names(&self, version: &PluginInfo) -> Vec<String> {
        let (prefix, default_prefix) = (self.policy.prefix(self.name), self.name.len() + 1);
        version.tools.iter().map(|tool| format!("{prefix}{}", &tool.name[default_prefix..])).collect()
    }

    /// Refuses a version that no host would serve, because a rule would be left without its tool.
    pub fn check_rules(&self, old: &PluginInfo, new: &PluginInfo) -> anyhow::Result<()> {
        let (old, new) = (self.tool_names(old), self.tool_names(new));
        let lost = self.policy.named_tools().filter(|tool| old.contains(tool) && !new.contains(tool));
        let lost: Vec<_> = lost.map(String::as_str).collect();
        ensure!(
            lost.is_empty(),
            "the new version has no {}, which a rule or a toolset in {} names; take that out first. Its tools are {}",
            lost.join(" or "),
            Project::CONFIG,
            new.join(", ")
        );
        Ok(())
    }

    /// How many runs wait in a version other than this one.
    pub async fn runs_waiting_outside(&self, digest: Option<&str>) -> anyhow::Result<usize> {
        let host = Host::builder(self.project.dir()).short_lived().open().await?;
        let runs = host.all_runs().heads(
            &RunFilter { state: Some(RunState::Waiting), limit: u32::MAX, ..RunFilter::default() },
            Detail::Brief,
        );
        host.shutdown().await;
        let versions = runs?.runs.into_iter().map(|run| run.plugins);
        Ok(versions.filter(|all| all.iter().any(|it| it.name == self.name && Some(&*it.digest) != digest)).count())
    }

    /// Writes the file, and then its pin and grants at once. Until then, the old pin keeps the old version serving.
    pub fn replace(
        &self,
        candidate: Candidate,
        source: &str,
        digest: &str,
        change: impl FnOnce(&mut Grant),
    ) -> anyhow::Result<Grant> {
        let mut edit = self.edit()?;
        edit.pin(self.name, source, digest);
        let grant = edit.change_grant(self.name, change);
        let edit = edit.check()?;
        candidate.install()?;
        edit.save().context("the file is in place, but not its pin; run this command again")?;
        Ok(grant)
    }

    /// The file goes first, so that the plugin is never left without its pin and its limits.
    pub fn remove(&self) -> anyhow::Result<()> {
        let mut edit = self.edit()?;
        edit.remove_plugin(self.name)?;
        let (edit, file) = (edit.check()?, self.project.plugin_file(self.name));
        match fs::remove_file(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
        }
        Ok(edit.save()?)
    }

    /// The operator agreed to what was shown, so that must still hold.
    fn edit(&self) -> anyhow::Result<Edit<'a>> {
        let edit = Edit::begin(self.project)?;
        let (then, now) = (self.policy.plugin(self.name), edit.policy.plugin(self.name));
        let is_same =
            (&then.sha256, then.grant(), self.has_settings) == (&now.sha256, now.grant(), edit.has_settings(self.name));
        ensure!(
            is_same && self.on_disk == digest_on_disk(self.project, self.name),
            "someone else changed {} meanwhile; run this command again",
            self.name
        );
        Ok(edit)
    }
}

fn digest_on_disk(project: &Project, name: &str) -> Option<String> {
    read_file(&project.plugin_file(name)).ok().map(|component| digest_of(&component))
}
