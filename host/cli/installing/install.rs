//! The steps that `add` and `update` share: fetch, check, show, ask, write.

use super::review::{self, Review};
use crate::authoring::{Candidate, Installed, Origin};
use crate::cli::terminal::download_bar;
use crate::cli::{Exit, Invocation, grant, prompt};
use crate::policy::{Access, Grant, Project};
use crate::sandbox::digest_of;
use anyhow::{Context, bail, ensure};
use serde::Serialize;

pub(super) struct Order<'a> {
    pub purpose: Purpose,
    pub origin: Origin,
    pub sha256: Option<&'a str>,
    pub granting: Granting,
    pub yes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Add,
    Update,
}

impl Purpose {
    pub fn deed(self) -> &'static str {
        match self {
            Self::Add => "added",
            Self::Update => "updated",
        }
    }
}

pub(super) enum Granting {
    Nothing,
    Ask,
    Requested,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    status: &'a str,
    source: &'a str,
    sha256: &'a str,
    grant: &'a Grant,
    #[serde(flatten)]
    review: Option<&'a Review>,
}

pub(super) async fn run(invocation: &Invocation, installed: &Installed<'_>, order: Order<'_>) -> anyhow::Result<Exit> {
    let (terminal, name, source) = (&invocation.terminal, installed.name, order.origin.recorded(installed.project));
    let component = fetch(invocation, &order, &source).await?;
    let (digest, grant) = (digest_of(&component), installed.policy.plugin(name).grant());
    let unchanged = Report { name, status: "unchanged", source: &source, sha256: &digest, grant: &grant, review: None };
    if installed.is_exactly(&source, &digest) {
        terminal.show(&unchanged, || format!("{name} is up to date."));
        return Ok(Exit::Done);
    }
    if order.purpose == Purpose::Add {
        check_name_is_free(installed, &source, &digest)?;
    }

    terminal.note(&format!("Checking {name}"));
    let candidate = Candidate::new(installed.project, name, &component)?;
    let found = candidate.check().await?;
    let review = review::show(invocation, installed, &found, order.purpose).await?;
    if !prompt::consent(order.yes, &format!("Install {name}?"), "installed").await? {
        let declined = Report { status: "declined", review: Some(&review), ..unchanged };
        terminal.show(&declined, || "Nothing was installed.".into());
        return Ok(Exit::Failed);
    }
    let granted = decide_grant(invocation, name, &review.offer, order.granting).await;
    let grant = installed.replace(candidate, &source, &digest, |grant| grant::add(grant, granted))?;

    let deed = order.purpose.deed();
    terminal.show(&Report { status: deed, grant: &grant, review: Some(&review), ..unchanged }, || {
        format!("{name} was {deed}, and is pinned in {}.", Project::CONFIG)
    });
    for need in found.requests.iter().flat_map(|requests| requests.items()).filter(|need| !grant.covers(*need)) {
        terminal.note(&grant::advice(name, need));
    }
    if order.origin.has_secrets() {
        terminal.note("The URL's user, password and query were not recorded. If they are needed, update with --from.");
    }
    Ok(Exit::Done)
}

async fn fetch(invocation: &Invocation, order: &Order<'_>, source: &str) -> anyhow::Result<Vec<u8>> {
    invocation.terminal.note(&format!("Fetching {source}"));
    let component = order.origin.fetch(&download_bar()).await.with_context(|| source.to_owned())?;
    if let Some(expected) = order.sha256 {
        let digest = digest_of(&component);
        ensure!(digest == expected, "its SHA-256 is {digest}, but --sha256 says {expected}");
    }
    Ok(component)
}

/// The very same bytes with no table are what an interrupted `add` leaves, so they are no obstacle.
fn check_name_is_free(installed: &Installed, source: &str, digest: &str) -> anyhow::Result<()> {
    let (name, is_same) = (installed.name, installed.on_disk.as_deref() == Some(digest));
    let obstacle = match (installed.has_file, installed.has_settings) {
        (false, false) => return Ok(()),
        (true, false) if is_same => return Ok(()),
        (true, _) => format!("plugins/{name}.wasm exists"),
        (false, true) => format!("it would inherit [plugins.{name}] in {}", Project::CONFIG),
    };
    let source = shlex::try_quote(source)?;
    bail!(
        "{obstacle}; pick another --name, start afresh after `witfold remove {name}`, or keep its grants with `witfold update {name} --from {source}`"
    )
}

async fn decide_grant(invocation: &Invocation, name: &str, offer: &Grant, granting: Granting) -> Grant {
    if *offer == Grant::default() || matches!(granting, Granting::Nothing) {
        return Grant::default();
    }
    let show = |offer| super::note_list(invocation, &format!("This lets {name}:"), &grant::describe(offer, None));
    if matches!(granting, Granting::Ask) && offer.workspace == Some(Access::Write) {
        let reviewed = Grant { workspace: Some(Access::Review), ..offer.clone() };
        show(&reviewed);
        let reply = prompt::line("Grant this? [y]es, [w] to let it write without review, or [N]o:").await;
        return match &*reply.unwrap_or_default().to_lowercase() {
            "y" | "yes" => reviewed,
            "w" | "write" => offer.clone(),
            _ => Grant::default(),
        };
    }
    show(offer);
    let is_granted = matches!(granting, Granting::Requested) || prompt::confirm("Grant this?").await;
    if is_granted { offer.clone() } else { Grant::default() }
}
