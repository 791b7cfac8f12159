//! Durable state. The logic is written once, in SQL that SQLite and PostgreSQL both take.

mod database;
mod migrations;
mod runs;
mod sealing;
mod sqlite;

pub(crate) use runs::PluginVersion;
pub(crate) use runs::{Attachment, Saved};
pub use runs::{RunFilter, RunState, StoredRun};

use crate::policy::Project;
use crate::tool::{Error, ErrorKind, Result};
use database::Database;
use sealing::Sealer;

const DATABASE_FILE: &str = "witfold.db";

pub(crate) struct Store {
    database: Box<dyn Database>,
    sealer: Sealer,
}

impl Store {
    pub fn exists(project: &Project) -> bool {
        project.private(DATABASE_FILE).exists()
    }

    pub fn open(project: &Project) -> Result<Self> {
        let database = Box::new(sqlite::Sqlite::open(&project.private(DATABASE_FILE), project.private("hosts"))?);
        migrations::migrate(&*database)?;
        let sealer = Sealer::for_database(&*database, &project.private("key"))?;
        Ok(Self { database, sealer })
    }

    /// This host's name as the owner of runs. It counts as alive until the store is dropped.
    pub fn host_id(&self) -> &str {
        self.database.host_id()
    }

    pub fn is_alive(&self, host_id: &str) -> bool {
        self.database.is_alive(host_id)
    }
}

/// Nothing was stored or changed, so trying again is safe.
fn unavailable(why: impl std::fmt::Display) -> Error {
    ErrorKind::Busy.because(format!("the run store cannot be used: {why}"))
}
