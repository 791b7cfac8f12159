//! `doctor`.

use super::context::ContextArgs;
use super::{Exit, Invocation};
use crate::authoring::{Language, Source};
use crate::library::checkup::{Finding, Status};
use crate::policy::Project;
use crate::support::text::one_line;
use crate::tool::Context;
use clap::ValueEnum;
use serde_json::json;
use std::path::Path;

pub(super) async fn run(invocation: &Invocation, context: ContextArgs) -> anyhow::Result<Exit> {
    let (caller, project) = (context.build()?, usable_project(&invocation.dir));
    let sources = project.as_ref().ok().and_then(|project| Source::all_in(project).ok()).unwrap_or_default();
    let toolchains = Language::value_variants().iter().map(|language| check_toolchain(*language, &sources));
    let (mut findings, toolchains) =
        tokio::join!(check_project(invocation, &project, &caller), futures::future::join_all(toolchains));
    findings.extend(toolchains);
    invocation.terminal.show(&json!({"checks": findings}), || report(&findings));
    Ok(if count(&findings, Status::Problem) == 0 { Exit::Done } else { Exit::Failed })
}

/// Opening a host would make its own folder in one that is no project.
fn usable_project(dir: &Path) -> Result<Project, String> {
    let project = Project::at(dir).map_err(|error| format!("{error}; `witfold init` makes one"))?;
    let shown = project.dir().display();
    project.check_is_set_up().and_then(|()| project.make_private_folder()).map_err(|error| error.message)?;
    match tempfile::tempfile_in(project.private("")) {
        Ok(_) => Ok(project),
        Err(error) => Err(format!("cannot write in {shown}/.witfold: {error}; run witfold as a user who can")),
    }
}

async fn check_project(invocation: &Invocation, project: &Result<Project, String>, caller: &Context) -> Vec<Finding> {
    let mut findings = match project {
        Ok(project) => vec![Status::Ok.of("project", project.dir().display())],
        Err(why) => return vec![Status::Problem.of("project", why)],
    };
    match invocation.host().await {
        Ok(host) => findings.extend(host.check_up(caller).await),
        Err(error) => findings.push(Status::Problem.of("policy", format!("{error}\nMend this, and run doctor again."))),
    }
    findings
}

/// A missing one matters only to a plugin's folder in that language.
async fn check_toolchain(language: Language, sources: &[Source]) -> Finding {
    let check = format!("toolchain {}", language.name());
    let source = sources.iter().find(|source| source.language == language);
    match (language.find_toolchain(source.map_or(Path::new("."), |source| &source.folder)).await, source) {
        (Ok(version), _) => Status::Ok.of(check, version),
        (Err(error), Some(source)) => Status::Problem.of(check, format!("{}/ cannot be built: {error:#}", source.name)),
        (Err(error), None) => Status::Ok.of(check, format!("no plugin here needs it; to write one: {error:#}")),
    }
}

fn report(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| one_line(&finding.check).chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for Finding { check, status, message } in findings {
        let label = match status {
            Status::Ok => "ok",
            Status::Warning => "WARNING",
            Status::Problem => "PROBLEM",
        };
        // Indented, no line of a plugin's text can pass for a finding.
        let message = Vec::from_iter(message.lines()).join(&format!("\n{:1$}", "", width + 11));
        text.push_str(&format!("{label:7}  {:width$}  {message}\n", one_line(check)));
    }
    text + &format!("\nProblems: {}. Warnings: {}.", count(findings, Status::Problem), count(findings, Status::Warning))
}

fn count(findings: &[Finding], status: Status) -> usize {
    findings.iter().filter(|finding| finding.status == status).count()
}
