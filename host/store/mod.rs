//! Durable state. The logic is written once, in SQL that SQLite and PostgreSQL both take.

mod database;
mod key;
mod migrations;
mod outbox;
#[cfg(feature = "postgres")]
mod postgres;
mod remembered;
mod rotation;
mod runs;
mod sealing;
mod secrets;
mod sqlite;
mod tenants;
mod tokens;
pub(crate) mod workspace;

pub(crate) use outbox::{Addressed, Queued};
pub(crate) use rotation::Rotated;
pub use runs::RunFilter;
pub(crate) use runs::{CallKey, Detail, Full, RunPage, Saved, Saving, unreadable};
pub use tenants::TenantInfo;
pub use tokens::{TokenInfo, TokenPurpose};

use crate::policy::{Policy, Project, Template};
use crate::support::{idling, lock_patiently};
use crate::tool::{Error, ErrorKind, Result, TenantId};
use database::Database;
use key::KeyHolder;
use parking_lot::Mutex;
use sealing::Sealer;
use std::collections::HashMap;
use std::sync::Arc;

const DATABASE_FILE: &str = "witfold.db";

/// Hears what hosts on other machines announce, or `None` if it may have missed some of that.
pub(crate) type Listener = Arc<dyn Fn(Option<&str>) + Send + Sync>;

pub(crate) struct Store {
    database: Box<dyn Database>,
    sealer: Sealer,
    /// One write of each tenant at a time waits for the database, so that none has to wait behind many.
    writers: Mutex<HashMap<TenantId, Arc<Mutex<()>>>>,
}

/// Opens the store when something first needs it, so that other calls touch no database.
pub(crate) struct LazyStore {
    project: Project,
    url: Option<Template>,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    listener: Listener,
    store: Mutex<Option<Arc<Store>>>,
}

impl LazyStore {
    pub fn new(project: &Project, policy: &Policy, listener: Listener) -> Arc<Self> {
        Arc::new(Self { project: project.clone(), url: policy.store.url.clone(), listener, store: Mutex::default() })
    }

    /// Whether hosts on other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.url.is_some()
    }

    pub fn open(&self) -> Result<Arc<Store>> {
        let mut store = lock_patiently(&self.store);
        if let Some(store) = &*store {
            return Ok(store.clone());
        }
        Ok(store.insert(idling(|| self.connect())?.into()).clone())
    }

    /// Only looking makes no database.
    pub fn existing(&self) -> Result<Option<Arc<Store>>> {
        self.exists().then(|| self.open()).transpose()
    }

    /// Says what the store is, or why it cannot be used. Makes neither a database nor a key.
    pub fn check_up(&self) -> Result<String> {
        let keys = self.key_holder();
        let Some(store) = self.existing()? else {
            sqlite::check_is_local(&self.project.private(DATABASE_FILE))?;
            return keys.check_first().map(|()| format!("it is made on first use, with its key in {keys}"));
        };
        let database = if self.is_shared() { "PostgreSQL" } else { "SQLite" };
        store.check().map(|()| format!("{database}, with its key in {keys}"))
    }

    fn exists(&self) -> bool {
        self.is_shared() || lock_patiently(&self.store).is_some() || self.project.private(DATABASE_FILE).exists()
    }

    fn key_holder(&self) -> KeyHolder {
        KeyHolder::new(self.project.private("key"))
    }

    fn connect(&self) -> Result<Store> {
        let project = &self.project;
        let database: Box<dyn Database> = match &self.url {
            #[cfg(feature = "postgres")]
            Some(url) => Box::new(postgres::Postgres::open(
                &url.fill_from_environment().map_err(broken)?,
                self.listener.clone(),
            )?),
            _ => Box::new(sqlite::Sqlite::open(&project.private(DATABASE_FILE), project.private("hosts"))?),
        };
        migrations::migrate(&*database)?;
        let sealer = Sealer::for_database(&*database, &self.key_holder())?;
        Ok(Store { database, sealer, writers: Mutex::default() })
    }
}

impl Store {
    /// Tells the listeners of the hosts on other machines. `news` has under 7,000 bytes.
    pub fn announce(&self, news: &str) -> Result<()> {
        self.database.announce(news)
    }

    /// Fails if the database does not answer.
    pub fn check(&self) -> Result<()> {
        self.database.read("SELECT 1 FROM key_check", &[]).map(drop)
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

/// No retry helps until the operator has acted.
fn broken(why: impl std::fmt::Display) -> Error {
    ErrorKind::HostError.because(unavailable(why).message)
}
