//! Runs the programs of a toolchain.

use anyhow::{anyhow, ensure};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use tokio::process::Command;

pub(super) struct Program {
    command: Command,
    how_to_get: &'static str,
}

/// What a program printed before it succeeded.
pub(super) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>, folder: &Path, how_to_get: &'static str) -> Self {
        let mut command = Command::new(name);
        command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        Self { command, how_to_get }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// The error of a program that fails holds its standard error.
    pub async fn run(mut self) -> anyhow::Result<Printed> {
        let name = self.command.as_std().get_program().display().to_string();
        let output = self.command.output().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("the build needs `{name}`, which was not found; {}", self.how_to_get),
            _ => anyhow!("cannot run `{name}`: {error}"),
        })?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
        let printed = Printed { stdout: text(&output.stdout), stderr: text(&output.stderr) };
        ensure!(output.status.success(), "`{name}` failed ({}):\n{}", output.status, printed.stderr);
        Ok(printed)
    }
}
