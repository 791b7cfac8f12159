//! Durable state. The logic is written once, in SQL that SQLite and PostgreSQL both take.

mod database;
mod migrations;
mod runs;
mod sealing;
mod secrets;
mod sqlite;
pub(crate) mod workspace;

pub(crate) use runs::PluginVersion;
pub(crate) use runs::{Attachment, Saved};
pub use runs::{RunFilter, RunState, StoredRun};

use crate::policy::Project;
use crate::tool::{Error, ErrorKind, Result, blocking, lock_patiently};
use database::Database;
use parking_lot::Mutex;
use sealing::Sealer;
use std::sync::Arc;

const DATABASE_FILE: &str = "witfold.db";

pub(crate) struct Store {
    database: Box<dyn Database>,
    sealer: Sealer,
}

/// Opens the store when something first needs it, so that other calls touch no database.
pub(crate) struct LazyStore {
    project: Project,
    store: Mutex<Option<Arc<Store>>>,
}

impl LazyStore {
    pub fn new(project: &Project) -> Arc<Self> {
        Arc::new(Self { project: project.clone(), store: Mutex::default() })
    }

    pub fn open(&self) -> Result<Arc<Store>> {
        let mut store = lock_patiently(&self.store);
        if let Some(store) = &*store {
            return Ok(store.clone());
        }
        Ok(store.insert(blocking(|| Store::open(&self.project))?.into()).clone())
    }

    /// Only looking makes no database.
    pub fn existing(&self) -> Result<Option<Arc<Store>>> {
        let exists = lock_patiently(&self.store).is_some() || self.project.private(DATABASE_FILE).exists();
        exists.then(|| self.open()).transpose()
    }
}

impl Store {
    fn open(project: &Project) -> Result<Self> {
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
