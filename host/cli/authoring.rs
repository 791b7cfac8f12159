//! The commands for people who write plugins.

use super::{Exit, Invocation};
use crate::authoring::{Candidate, Example, Installed, Language, Source, Watcher};
use crate::policy::Project;
use anyhow::{bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use std::path::PathBuf;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a folder with a working plugin to start from
    New {
        /// The plugin's name, which its tools' names start with
        name: String,
        /// The language to write it in
        #[arg(long)]
        lang: Language,
    },
    /// Build plugins, check them as the host would, and put them in plugins/
    Build(BuildArgs),
}

#[derive(Args)]
pub(super) struct BuildArgs {
    /// Plugins' folders, by name in the project or by path. Without any, all that are in the project
    #[arg(value_name = "NAME")]
    folders: Vec<PathBuf>,
    /// Build one of the plugins that come with witfold. May be repeated
    #[arg(long, conflicts_with = "watch")]
    example: Vec<Example>,
    /// Build again whenever a source file changes
    #[arg(long)]
    watch: bool,
}

pub(super) async fn run(invocation: &Invocation, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::New { name, lang } => new(invocation, &name, lang),
        Command::Build(args) => build(invocation, args).await,
    }
}

fn new(invocation: &Invocation, name: &str, language: Language) -> anyhow::Result<Exit> {
    let source = Source::scaffold(&Project::at(&invocation.dir)?, name, language)?;
    invocation.terminal.show(&json!({"name": name, "folder": source.folder.to_string_lossy()}), || {
        let (file, input) = (language.main_file(), r#"'{"text":"hi"}'"#);
        format!(
            "Made {name}/. Its tools are in {name}/{file}. Next:\n\n  witfold build {name}\n  witfold grant {name}\n  witfold call {name}_add {input}"
        )
    });
    Ok(Exit::Done)
}

async fn build(invocation: &Invocation, args: BuildArgs) -> anyhow::Result<Exit> {
    let (project, sources) = select(Project::at(&invocation.dir)?, &args)?;
    let watcher = args.watch.then(|| Watcher::new(&sources));
    let mut exit = Exit::Done;
    for source in &sources {
        if !build_and_tell(invocation, &project, source).await {
            exit = Exit::Failed;
        }
    }
    let Some(mut watcher) = watcher else { return Ok(exit) };
    loop {
        invocation.terminal.note("Watching for changes. Press Ctrl-C to stop.");
        build_and_tell(invocation, &project, watcher.changed().await).await;
    }
}

/// What to build, and the project that it is for.
fn select(project: Project, args: &BuildArgs) -> anyhow::Result<(Project, Vec<Source>)> {
    let in_project = |path: &PathBuf| Some(project.dir().join(path)).filter(|it| it.is_dir()).unwrap_or(path.clone());
    let named = args.folders.iter().map(|path| Source::at(&in_project(path)));
    let examples = args.example.iter().map(|example| Source::example(&project, *example));
    let mut sources = named.chain(examples).collect::<anyhow::Result<Vec<_>>>()?;
    if sources.is_empty() {
        sources = Source::at(project.dir()).map(|own| vec![own]).or_else(|_| Source::all_in(&project))?;
    }
    ensure!(!sources.is_empty(), "no plugin's folder is in {}; `witfold new` makes one", project.dir().display());
    // A build takes in what its folder holds, which must never be tenants' files.
    let Some(around) = sources.iter().find(|source| project.dir().starts_with(&source.folder)) else {
        return Ok((project, sources));
    };
    let parent = Project::at(&around.folder.join(".."))?;
    if !parent.config().exists() && !parent.plugins().exists() {
        bail!("{} is a plugin's folder, not a project; name the project with --dir", around.folder.display());
    }
    Ok((parent, sources))
}

/// Whether it worked.
async fn build_and_tell(invocation: &Invocation, project: &Project, source: &Source) -> bool {
    let (name, terminal) = (&source.name, &invocation.terminal);
    terminal.note(&format!("Building {name}"));
    match build_one(invocation, project, source).await {
        Ok((path, tools)) => {
            let built = json!({"name": name, "path": path.to_string_lossy(), "tools": tools});
            terminal.show(&built, || format!("Built plugins/{name}.wasm: {}", tools.join(", ")));
            if let Some(advice) = source.advice {
                terminal.note(advice);
            }
            true
        }
        Err(error) => {
            if terminal.json {
                terminal.print_json(&json!({"name": name, "error": format!("{error:#}")}));
            }
            terminal.note(&format!("error: {name} was not built: {error:#}"));
            false
        }
    }
}

/// Returns the plugin's path and its tools' names.
async fn build_one(
    invocation: &Invocation,
    project: &Project,
    source: &Source,
) -> anyhow::Result<(PathBuf, Vec<String>)> {
    let component = source.build(&|news| invocation.terminal.note(news)).await?;
    Installed::read(project, &source.name)?.check_pin(&component)?;
    invocation.terminal.note(&format!("Checking {}, and compiling it for this machine", source.name));
    let candidate = Candidate::new(project, &source.name, &component)?;
    let found = candidate.check().await?;
    Ok((candidate.install()?, found.tools.into_iter().map(|tool| tool.name).collect()))
}
