//! What a plugin may do: all that it requests and is also granted.

use super::grant::GuestFolder;
use super::{Access, DATA, Grant, Mount, Need, Requests, WORKSPACE};
use crate::tool::{ErrorKind, Result};

/// The built-in tools act as one plugin. No plugin can have this name.
pub(crate) const BUILT_IN: &str = ".workspace";

#[derive(Clone, Debug, Default)]
pub(crate) struct Authority {
    pub plugin: String,
    /// `None` for a plugin with no manifest, where the grant alone decides.
    pub requests: Option<Requests>,
    pub grant: Grant,
    /// For a resumed run, the grant that it began with. It needs both.
    pub grant_at_start: Option<Grant>,
}

impl Authority {
    pub fn allows(&self, need: Need) -> bool {
        self.is_requested(need) && self.is_granted(need)
    }

    pub fn is_granted(&self, need: Need) -> bool {
        self.grant.covers(need) && self.was_granted(need)
    }

    /// Whether the call's changes to the workspace are staged, with those of the tools that it calls.
    pub fn is_reviewed(&self) -> bool {
        [&self.grant, self.first_grant()].iter().any(|grant| grant.workspace == Some(Access::Review))
    }

    /// The effects that a plugin can have although it is reviewed.
    pub fn beyond_review(&self) -> Vec<String> {
        let describe = |need| match need {
            Need::Folder(at, Access::Write) if at != WORKSPACE && self.allows(need) => Some(need.to_string()),
            Need::Http(_) if self.requests.as_ref().is_none_or(|requests| !requests.http.is_empty()) => {
                Some(need.to_string())
            }
            Need::Call { .. } => Some(format!("{need}, whose effects outside the workspace are real at once")),
            _ => None,
        };
        let data = (self.plugin != BUILT_IN).then(|| format!("write in its private {DATA}"));
        self.first_grant().items().filter_map(describe).chain(data).collect()
    }

    /// The settings that the run began with, so that they are the same on replay.
    pub fn environment(&self) -> Vec<(&String, &String)> {
        self.first_grant().env.iter().filter(|(name, _)| self.is_requested(Need::Env(name))).collect()
    }

    /// Refuses what is not allowed, with the remedy.
    pub fn check(&self, need: Need) -> Result<()> {
        let plugin = &self.plugin;
        let why = if !self.is_requested(need) {
            "it does not request that, so its author must add the request".into()
        } else if let Need::Request { url, .. } = need
            && !self.grant.covers(need)
            && let Some(rule) = self.grant.http.iter().find(|rule| rule.has_origin_of(url))
        {
            format!("there it is held to rules such as \"{rule}\", under `http` in [plugins.{plugin}]")
        } else if !self.grant.covers(need) {
            format!("the operator can allow it with `witfold grant {plugin} {}`", need.flags())
        } else if !self.was_granted(need) {
            "that was not granted when this run began, so call the tool again".into()
        } else {
            return Ok(());
        };
        Err(ErrorKind::Denied.because(format!("the plugin {plugin} may not {need}; {why}")))
    }

    /// The grant that the run began with.
    pub fn first_grant(&self) -> &Grant {
        self.grant_at_start.as_ref().unwrap_or(&self.grant)
    }

    /// Where the guest has folders besides `/data`. One that is not granted is there too, and
    /// refuses everything: otherwise the guest's libc would fail without asking the host.
    pub fn places(&self) -> Vec<&str> {
        let mut places = vec![WORKSPACE];
        match &self.requests {
            Some(requests) => places.extend(requests.mounts.iter().map(|mount| mount.place().0)),
            None => places.extend(self.first_grant().mounts.iter().map(|mount| mount.place().0)),
        }
        places
    }

    /// The granted mount at this place, unless it has become another folder since the run began.
    pub fn mount(&self, at: &str) -> Option<&Mount> {
        let today = self.grant.mounts.iter().find(|mount| mount.at == at)?;
        let is_same = |first: &Mount| first.at == at && first.path == today.path;
        self.first_grant().mounts.iter().any(is_same).then_some(today)
    }

    fn is_requested(&self, need: Need) -> bool {
        self.requests.as_ref().is_none_or(|requests| requests.covers(need))
    }

    fn was_granted(&self, need: Need) -> bool {
        self.first_grant().covers(need)
    }
}
