//! A real PostgreSQL for one test, and the shared one that `scripts/test` runs the store's tests on.

use super::{Ran, repository, succeed};
use std::process::Command;
use tempfile::TempDir;

pub struct Postgres {
    pub url: String,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let mut database = Self { url: String::new(), folder: TempDir::new().unwrap() };
        database.start_again();
        database
    }

    pub fn start_again(&mut self) {
        self.url = Ran::from(self.script("start").output().unwrap()).expect(0, &[]).stdout.trim().into();
    }

    pub fn crash(&self) {
        succeed(&mut self.script("stop"));
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(repository().join("scripts/postgres"));
        command.arg(action).arg(self.folder.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.script("stop").output();
    }
}

/// The URL of a new schema, if the tests are to run on PostgreSQL.
pub(super) fn fresh_schema() -> Option<String> {
    let (url, schema) = (std::env::var("WITFOLD_TEST_POSTGRES").ok()?, format!("s{}", rand::random::<u64>()));
    psql(&url, &format!("CREATE SCHEMA {schema}"));
    Some(format!("{url}?options=-csearch_path%3D{schema}"))
}

pub(super) fn psql(url: &str, statement: &str) -> String {
    let output = Command::new("psql").args([url, "-qAt", "--command", statement]).output().unwrap();
    Ran::from(output).expect(0, &[]).stdout.clone()
}
