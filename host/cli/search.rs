//! `index` and `search`: the search tools, for people.

#[cfg(feature = "search")]
pub(super) use commands::{Command, run};

#[cfg(not(feature = "search"))]
#[derive(clap::Subcommand)]
pub(super) enum Command {}

#[cfg(not(feature = "search"))]
pub(super) async fn run(_: &super::Invocation, command: Command) -> anyhow::Result<super::Exit> {
    match command {}
}

#[cfg(feature = "search")]
mod commands {
    use crate::cli::call::show_result;
    use crate::cli::context::ContextArgs;
    use crate::cli::{Exit, Invocation};
    use crate::runs::Request;
    use crate::sources::builtin::search::{INDEX, Indexed, Mode, Results, SEARCH, matching_words};
    use crate::support::text::one_line;
    use crate::tool::Outcome;
    use bytesize::ByteSize;
    use clap::{Args, Subcommand};
    use indicatif::{ProgressBar, ProgressStyle};
    use serde::Serialize;
    use serde_json::{Value, json};
    use std::io::{self, IsTerminal, Write};

    #[derive(Subcommand)]
    pub(in crate::cli) enum Command {
        /// Make workspace files searchable, and keep them so
        Index(IndexArgs),
        /// Search the workspace
        Search(SearchArgs),
    }

    #[derive(Args)]
    pub(in crate::cli) struct IndexArgs {
        /// A folder or file in the workspace. Without it and the flags: what `auto_index` names, or else everything
        path: Option<String>,
        /// Only files that match, such as '*.md'
        #[arg(long)]
        glob: Option<String>,
        /// Skip larger files [default: 2MiB]
        #[arg(long, value_name = "SIZE")]
        max_file_size: Option<ByteSize>,
        /// Take back an earlier `index` of this path and glob
        #[arg(long)]
        forget: bool,
        #[command(flatten)]
        context: ContextArgs,
    }

    #[derive(Args)]
    pub(in crate::cli) struct SearchArgs {
        /// Plain words, or a question
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        context: ContextArgs,
    }

    /// Named as the tool's parameters, where null means the default.
    #[derive(Args, Serialize)]
    struct Options {
        /// How to rank [default: hybrid with an embedding model, else bm25]
        #[arg(long)]
        mode: Option<Mode>,
        /// The most results to show [default: 5]
        #[arg(long, short = 'k', value_name = "N")]
        top_k: Option<usize>,
        /// Only results in this folder
        #[arg(long)]
        path: Option<String>,
        /// Only results that match, such as '*.md'
        #[arg(long)]
        glob: Option<String>,
        /// Leave out results that score less, from 0 to 1
        #[arg(long, value_name = "SCORE")]
        min_score: Option<f64>,
        /// The weight of meaning in hybrid mode, from 0 to 1
        #[arg(long, value_name = "WEIGHT")]
        vector_weight: Option<f64>,
        /// The most characters in a snippet [default: 240]
        #[arg(long, value_name = "N")]
        snippet_length: Option<usize>,
        /// With --json, give each result's whole text
        #[arg(long)]
        include_content: bool,
    }

    pub(in crate::cli) async fn run(invocation: &Invocation, command: Command) -> anyhow::Result<Exit> {
        let host = invocation.host().await?;
        let policy = host.policy();
        let Some(settings) = &policy.search else {
            anyhow::bail!("search is off; add a [search] table to witfold.toml")
        };
        let (tool, input, context) = match command {
            Command::Index(IndexArgs { path, glob, max_file_size, forget, context }) => {
                // A bare `index` must not widen what the operator chose.
                let is_bare = path.is_none() && glob.is_none() && max_file_size.is_none() && !forget;
                let input = json!({
                    "path": path, "glob": glob, "max_file_bytes": max_file_size.map(|size| size.as_u64()),
                    "forget": forget, "refresh_only": is_bare && !settings.auto_index.is_empty(),
                });
                (INDEX, input, context)
            }
            Command::Search(SearchArgs { query, options, context }) => {
                let mut input = json!(options);
                input["query"] = query.join(" ").into();
                (SEARCH, input, context)
            }
        };
        let query = input["query"].as_str().map(String::from);
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")?);
        let shown = bar.clone();
        let request = Request::new(tool, input).context(context.build()?).on_progress(move |progress| {
            shown.update(|bar| {
                bar.set_len(progress.total.unwrap_or_default() as u64);
                bar.set_pos(progress.done as u64);
            });
            shown.set_message(progress.message.unwrap_or_default());
        });
        let outcome = host.call(request).await;
        bar.finish_and_clear();
        match (outcome, query) {
            (Outcome::Done { output, .. }, Some(query)) if !invocation.terminal.json => {
                show_hits(invocation, &query, output.value)?
            }
            (Outcome::Done { output, .. }, None) if !invocation.terminal.json => show_counts(invocation, output.value)?,
            (outcome, _) => return Ok(show_result(invocation, host, Ok(outcome))),
        }
        Ok(Exit::Done)
    }

    fn show_counts(invocation: &Invocation, output: Value) -> serde_json::Result<()> {
        let Indexed { indexed, skipped_binary, skipped_too_large, skipped_unreadable, embedded, omissions } =
            serde_json::from_value(output)?;
        let mut text = format!("Files indexed: {indexed}.");
        for (label, count) in [
            ("Skipped as binary", skipped_binary),
            ("Skipped as too large", skipped_too_large),
            ("Skipped as unreadable", skipped_unreadable),
            ("Passages embedded", embedded),
        ] {
            text.extend((count > 0).then(|| format!(" {label}: {count}.")));
        }
        invocation.terminal.print(format!("{text}\n{}", omissions.lines()).trim_end());
        Ok(())
    }

    fn show_hits(invocation: &Invocation, query: &str, output: Value) -> serde_json::Result<()> {
        let Results { results, indexed, unreadable, .. } = serde_json::from_value(output)?;
        if unreadable > 0 {
            invocation
                .terminal
                .note(&format!("Documents that could not be read: {unreadable}. `witfold index` names them."));
        }
        if results.is_empty() {
            invocation.terminal.note(if indexed + unreadable == 0 {
                "Nothing is indexed for this tenant. Run `witfold index`, or check --tenant."
            } else {
                "No match."
            });
        }
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_colour = !is_set("NO_COLOR") && (io::stdout().is_terminal() || is_set("CLICOLOR_FORCE"));
        let styled = |style, text: &str| match has_colour {
            true => format!("\x1b[{style}m{}\x1b[0m", one_line(text)),
            false => one_line(text).into(),
        };
        for hit in results {
            let snippet = hit.snippet.split_whitespace().collect::<Vec<_>>().join(" ");
            let (mut line, mut shown) = (String::new(), 0);
            for word in matching_words(query, &snippet) {
                if word.end > shown {
                    let start = word.start.max(shown);
                    line.push_str(&(one_line(&snippet[shown..start]) + &*styled("1;33", &snippet[start..word.end])));
                    shown = word.end;
                }
            }
            // Not through the terminal, which would escape the colours too.
            let _ = writeln!(io::stdout(), "{}\n  {line}{}", styled("1", &hit.heading()), one_line(&snippet[shown..]));
        }
        Ok(())
    }
}
