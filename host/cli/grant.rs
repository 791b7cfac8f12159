//! `grant` and `revoke`.

use super::list::find_plugin;
use super::{Exit, Invocation, prompt};
use crate::policy::edit::change_grant;
use crate::policy::{Access, Grant, HttpRule, Mount, Need, Project, Requests, WORKSPACE};
use crate::support::text::one_line;
use anyhow::bail;
use clap::Args;

#[derive(Args)]
pub(super) struct GrantArgs {
    /// The plugin's name
    plugin: String,
    /// The tenant's root, as /workspace
    #[arg(long)]
    workspace: Option<Access>,
    /// A further folder. {tenant} in FOLDER stands for the tenant. May be repeated
    #[arg(long = "mount", value_name = "FOLDER:/AT[:read|write][:shared]")]
    mounts: Vec<Mount>,
    /// A plain setting, as an environment variable. Never a credential. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    env: Vec<(String, String)>,
    #[command(flatten)]
    named: Named,
    /// Do not ask. Needed where there is no terminal
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
pub(super) struct RevokeArgs {
    /// The plugin's name
    plugin: String,
    /// The workspace, or with `write` only the right to change it
    #[arg(long, num_args = 0..=1, default_missing_value = "read")]
    workspace: Option<Access>,
    /// The mount at this place in the guest. May be repeated
    #[arg(long = "mount", value_name = "/AT")]
    mounts: Vec<String>,
    /// A setting. May be repeated
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    #[command(flatten)]
    named: Named,
    /// Revoking never asks
    #[arg(long, short, hide = true)]
    yes: bool,
}

/// The flags that read the same in both commands.
#[derive(Args, Default, PartialEq)]
struct Named {
    /// A request-context key. May be repeated
    #[arg(long, value_name = "KEY")]
    context: Vec<String>,
    /// The agent's messages
    #[arg(long)]
    messages: bool,
    /// A tool to call, or PLUGIN_*. May be repeated
    #[arg(long, value_name = "TOOL")]
    calls: Vec<String>,
    /// Where to send requests: [METHOD,… ]ORIGIN[/PATH][ private]. May be repeated
    #[arg(long, value_name = "RULE")]
    http: Vec<HttpRule>,
}

fn setting(pair: &str) -> Result<(String, String), &'static str> {
    pair.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

pub(super) async fn grant(invocation: &Invocation, args: GrantArgs) -> anyhow::Result<Exit> {
    let (host, terminal) = (invocation.host().await?, &invocation.terminal);
    let info = find_plugin(host, &args.plugin).await?;
    let (name, Named { context, messages, calls, http }) = (&info.name, args.named);
    let mut offer = Grant {
        workspace: args.workspace,
        mounts: args.mounts,
        context,
        messages,
        calls,
        http,
        env: args.env.into_iter().collect(),
    };
    if offer == Grant::default() {
        match (&info.requests, &info.sha256) {
            (Some(requests), _) => {
                offer = requested(requests);
                // Granting what a plugin requests neither ends its review nor takes anything away.
                offer.workspace.take_if(|access| info.grant.covers(Need::Folder(WORKSPACE, *access)));
            }
            (None, None) => bail!("{name} does not load: {}", info.problems.join("; ")),
            (None, _) => {
                bail!("{name} has no manifest, so say what to grant, as with --workspace read or --mount docs:/docs")
            }
        }
        for need in info.missing().filter(|need| !offer.covers(*need)) {
            terminal.note(&advice(name, need));
        }
    }
    let mut granted = info.grant.clone();
    add(&mut granted, offer.clone());
    if granted == info.grant {
        terminal.show(&granted, || format!("There is nothing more to grant to {name}."));
        return Ok(Exit::Done);
    }
    terminal.note(&format!("This lets {name}:\n  {}", describe(&offer, info.requests.as_ref()).join("\n  ")));
    for need in info.grant.items().filter(|need| !granted.covers(*need)) {
        terminal.note(&format!("This lowers its grant: {name} may then no longer {need}."));
    }
    if (info.grant.workspace, granted.workspace) == (Some(Access::Review), Some(Access::Write)) {
        terminal.note(&format!("This ends its review: the changes of {name} will be real at once."));
    }
    if !prompt::consent(args.yes, "Grant this?", "granted").await? {
        terminal.note("Nothing was granted.");
        return Ok(Exit::Failed);
    }
    let granted = change_grant(host.project(), name, |grant| add(grant, offer))?;
    terminal.show(&granted, || format!("Granted, in {}.", Project::CONFIG));
    Ok(Exit::Done)
}

/// Needs no host, so it works at once, and for a plugin that is broken or gone.
pub(super) fn revoke(invocation: &Invocation, args: &RevokeArgs) -> anyhow::Result<Exit> {
    let RevokeArgs { plugin, workspace, mounts, env, named, .. } = args;
    let (project, mut before) = (Project::at(&invocation.dir)?, Grant::default());
    let left = change_grant(&project, plugin, |grant| {
        before = grant.clone();
        if workspace.is_none() && mounts.is_empty() && env.is_empty() && *named == Named::default() {
            *grant = Grant::default();
        }
        match workspace {
            Some(Access::Read) => grant.workspace = None,
            Some(_) => grant.workspace = grant.workspace.min(Some(Access::Read)),
            None => {}
        }
        grant.mounts.retain(|mount| !mounts.contains(&mount.at));
        grant.context.retain(|key| !named.context.contains(key));
        grant.calls.retain(|tool| !named.calls.contains(tool));
        grant.http.retain(|rule| !named.http.iter().any(|revoked| revoked.includes(rule)));
        grant.env.retain(|name, _| !env.contains(name));
        grant.messages &= !named.messages;
    })?;
    let still = match describe(&left, None) {
        lines if lines.is_empty() => format!("{plugin} has no grants."),
        lines => format!("{plugin} may still:\n  {}", lines.join("\n  ")),
    };
    if left == before {
        // A mistyped name must not look like a revocation.
        bail!("nothing was revoked, as that was not granted. {still}");
    }
    invocation.terminal.show(&left, || format!("Revoked. {still}"));
    Ok(Exit::Done)
}

pub(super) fn advice(name: &str, need: Need) -> String {
    format!("{name} also asks to {need}. To allow that: {}", need.command(name))
}

/// One line for each thing in the grant.
pub(super) fn describe(grant: &Grant, requests: Option<&Requests>) -> Vec<String> {
    let line = |need: Need| {
        let mount =
            grant.mounts.iter().find(|mount| matches!(need, Need::Folder(at, _) if at == mount.at && at != WORKSPACE));
        let folder = mount.map_or(String::new(), |mount| {
            format!(", which is {}{}", one_line(&mount.path), if mount.shared { ", shared by all tenants" } else { "" })
        });
        let unused = if requests.is_some_and(|requests| !requests.covers(need)) {
            " (no effect beyond what it requests, which is less)"
        } else {
            ""
        };
        format!("{need}{folder}{unused}")
    };
    grant.items().map(line).collect()
}

/// All that was requested but the folders, settings and origins that only the operator can choose.
pub(super) fn requested(requests: &Requests) -> Grant {
    let Requests { workspace, context, messages, calls, mut http, .. } = requests.clone();
    http.retain(|rule| !rule.is_open_ended());
    Grant { workspace, context, messages, calls, http, ..Grant::default() }
}

pub(super) fn add(grant: &mut Grant, more: Grant) {
    fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
        for item in more {
            list.extend(Some(item).filter(|item| !list.contains(item)));
        }
    }
    grant.env.extend(more.env);
    add_new(&mut grant.http, more.http);
    grant.workspace = more.workspace.or(grant.workspace);
    grant.messages |= more.messages;
    add_new(&mut grant.context, more.context);
    add_new(&mut grant.calls, more.calls);
    for mount in more.mounts {
        match grant.mounts.iter_mut().find(|granted| granted.at == mount.at) {
            Some(granted) => *granted = mount,
            None => grant.mounts.push(mount),
        }
    }
}
