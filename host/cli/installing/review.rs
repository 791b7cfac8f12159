//! Shows the operator what installing a version would change.

use super::install::Purpose;
use super::{note_list, warn_of_waiting_runs};
use crate::authoring::{Difference, Installed, mentions};
use crate::broker::PluginInfo;
use crate::cli::{Invocation, grant};
use crate::policy::{Grant, Need, Requests, WORKSPACE};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Review {
    tools: Vec<String>,
    requests: Option<Requests>,
    new_requests: Vec<String>,
    live_at_once: Vec<String>,
    waiting_runs: usize,
    #[serde(skip)]
    pub offer: Grant,
}

pub(super) async fn show(
    invocation: &Invocation,
    installed: &Installed<'_>,
    new: &PluginInfo,
    purpose: Purpose,
) -> anyhow::Result<Review> {
    let (terminal, name, tools) = (&invocation.terminal, installed.name, installed.tool_names(new));
    let old = if purpose == Purpose::Update { installed.version().await? } else { None };
    old.as_ref().map_or(Ok(()), |old| installed.check_rules(old, new))?;
    let (nothing, grant) = (Requests::default(), installed.policy.plugin(name).grant());
    let old_requests = old.as_ref().map_or(Some(&nothing), |old| old.requests.as_ref());
    let difference = Difference { old: old_requests, new: new.requests.as_ref(), grant: &grant };
    let new_requests: Vec<_> = difference.new_requests().map(|need| need.to_string()).collect();
    let live_at_once: Vec<_> = difference.woken_grants().map(|need| need.to_string()).collect();

    terminal.note(&format!("sha256 {}\nTools: {}", new.sha256.as_deref().unwrap_or_default(), tools.join(", ")));
    if purpose == Purpose::Update && old.is_none() {
        terminal.note("The old version is not at hand, so every request counts as new.");
    }
    let beyond = if old.is_some() { " beyond the old version" } else { "" };
    if new.requests.is_none() {
        let had = if old.is_some() && old_requests.is_some() { ", unlike the old version" } else { "" };
        terminal.note(&format!("{name} has no manifest{had}, so it gets all that `witfold grant` allows it."));
    } else if new_requests.is_empty() {
        terminal.note(&format!("{name} requests nothing{beyond}."));
    }
    note_list(invocation, &format!("{name} requests{beyond}:"), &new_requests);
    note_list(
        invocation,
        "Once installed, it can at once use more of these grants, which it already has:",
        &live_at_once,
    );
    let waiting_runs = match purpose {
        Purpose::Add => {
            note_list(invocation, "These are already there, and will apply to it:", &mentions(installed, &tools));
            0
        }
        Purpose::Update => warn_of_waiting_runs(invocation, installed, new.sha256.as_deref()).await?,
    };
    let offer = offer(&difference);
    Ok(Review { tools, requests: new.requests.clone(), new_requests, live_at_once, waiting_runs, offer })
}

/// Only what is new: an old request that is not granted was turned down.
fn offer(difference: &Difference) -> Grant {
    let is_offered = |need: Need| difference.is_new(need) && !difference.grant.covers(need);
    let mut offer = difference.new.map(grant::requested).unwrap_or_default();
    offer.workspace = offer.workspace.filter(|access| is_offered(Need::Folder(WORKSPACE, *access)));
    offer.context.retain(|key| is_offered(Need::Context(key)));
    offer.messages &= is_offered(Need::Messages);
    offer.calls.retain(|tool| is_offered(Need::Call { tool, source: "" }));
    offer.http.retain(|rule| is_offered(Need::Http(rule)));
    offer
}
