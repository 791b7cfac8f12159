//! Everything that the command line prints. Text from plugins cannot steer the terminal.

use crate::call::Progress;
use crate::library::Host;
use crate::support::text::{one_line, printable};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::io::{self, Write};
use std::time::Duration;

/// Loading from the cache is over before anyone would wonder.
const SHOW_COMPILING_AFTER: Duration = Duration::from_millis(300);

pub(super) struct Terminal {
    pub json: bool,
    status: ProgressBar,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        let status = ProgressBar::new_spinner().with_style(ProgressStyle::default_spinner());
        Self { json, status }
    }

    /// Prints `value` for scripts, or else what `text` gives.
    pub fn show(&self, value: &impl Serialize, text: impl FnOnce() -> String) {
        if self.json { self.print_json(value) } else { self.print(&text()) }
    }

    pub fn print_json(&self, value: &impl Serialize) {
        self.print(&serde_json::to_string(value).unwrap_or_default());
    }

    /// A reader that has gone, as `head` does, is no error.
    pub fn print(&self, text: &str) {
        self.status.finish_and_clear();
        let _ = writeln!(io::stdout(), "{}", printable(text.strip_suffix('\n').unwrap_or(text)));
    }

    pub fn note(&self, text: &str) {
        self.status.finish_and_clear();
        let _ = writeln!(io::stderr(), "{}", printable(text));
    }

    /// Says which plugins are compiling, for as long as any is.
    pub fn show_compiling(&self, host: &Host) {
        let (status, mut changes) = (self.status.clone(), host.changes());
        tokio::spawn(async move {
            tokio::time::sleep(SHOW_COMPILING_AFTER).await;
            let mut is_first = true;
            while let loading @ [first, ..] = changes.loading().as_slice() {
                let others = if loading.len() > 1 { format!(" and {} more", loading.len() - 1) } else { String::new() };
                let message = format!("Compiling {}{others}. This happens once for each version.", one_line(first));
                if status.is_hidden() && std::mem::take(&mut is_first) {
                    tracing::info!("{message}");
                }
                show_status(&status, message);
                if !changes.next().await {
                    break;
                }
            }
            status.set_message("");
        });
    }

    pub fn progress_reporter(&self) -> impl Fn(Progress) + Send + Sync + use<> {
        let status = self.status.clone();
        move |Progress { done, total, message }| {
            let total = total.map_or(String::new(), |total| format!("/{total}"));
            show_status(&status, format!("{done}{total} {}", one_line(&message.unwrap_or_default())));
        }
    }
}

fn show_status(status: &ProgressBar, message: String) {
    if !status.is_hidden() && !status.is_finished() {
        if status.message().is_empty() {
            status.enable_steady_tick(Duration::from_millis(100));
        }
        status.set_message(message);
    }
}

/// Shows the bytes of a download until it is dropped, and only on a terminal.
pub(super) fn download_bar() -> impl Fn(u64, Option<u64>) {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    move |done, total| {
        total.inspect(|total| bar.set_length(*total));
        bar.set_position(done);
    }
}

/// Lines up the cells of each column. Each cell is one line of text.
pub(super) fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns).map(width).collect();
    let line =
        |row: &Vec<_>| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}
