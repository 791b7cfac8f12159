//! The example plugin `documents`, on files that real programs write.

mod html;
mod refusals;
mod sound;
mod workspace;

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use witfold::{ErrorKind, Host, Outcome};

const POLICY: &str =
    "[workspace]\nreader = 'documents_text'\n[search]\nauto_index = ['/']\n[plugins.documents]\nworkspace = 'read'\n";

/// A file that the scripts here write, once for all tests.
fn written(name: &str) -> Vec<u8> {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let (python, folder) =
            (test_tool("documents/bin/python"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("documents"));
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        for script in ["write_sound.py", "write_unsound.py"] {
            succeed(Command::new(&python).arg(repository().join("tests/readers").join(script)).current_dir(&folder));
        }
        folder
    });
    fs::read(FOLDER.join(name)).unwrap()
}

struct Reader {
    project: Project,
    host: Host,
}

impl Reader {
    async fn new() -> Self {
        Self::beside(&[]).await
    }

    /// With these written files in the workspace.
    async fn beside(names: &[&str]) -> Self {
        let project = Project::new(POLICY, &["documents"]);
        for name in names {
            project.write(&format!("workspaces/default/{name}"), written(name));
        }
        Self { host: project.host().await, project }
    }

    async fn try_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) -> Outcome {
        self.project.write(&format!("workspaces/default/{name}"), bytes);
        self.host.try_call("documents_text", json!({"path": name})).await
    }

    async fn read(&self, name: &str) -> Value {
        self.try_bytes(name, written(name)).await.done()
    }
}

/// One field of each section.
fn each<'a>(document: &'a Value, field: &str) -> Vec<&'a str> {
    document["sections"].as_array().unwrap().iter().map(|section| section[field].as_str().unwrap_or_default()).collect()
}
