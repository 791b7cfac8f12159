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
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
    is_left_alone: AtomicBool,
}

/// `key` says where the key is kept.
pub(crate) enum StoreState {
    Unmade { key: String },
    Older { format: usize },
    Ready { key: String },
}

impl LazyStore {
    pub fn new(project: &Project, policy: &Policy, listener: Listener) -> Arc<Self> {
        let (store, is_left_alone) = Default::default();
        Arc::new(Self { project: project.clone(), url: policy.store.url.clone(), listener, store, is_left_alone })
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

    /// Makes neither tables nor a key, and upgrades nothing. Unless the store is ready, it counts as absent from now on.
    pub fn check_up(&self) -> Result<StoreState> {
        let keys = self.key_holder();
        let format = if self.exists() {
            migrations::format_of(&*idling(|| self.database())?)?
        } else {
            sqlite::check_is_local(&self.project.private(DATABASE_FILE)).map(|()| 0)?
        };
        self.is_left_alone.store(format < migrations::FORMAT, Relaxed);
        match format {
            0 => keys.check_first().map(|()| StoreState::Unmade { key: keys.to_string() }),
            1..migrations::FORMAT => Ok(StoreState::Older { format }),
            _ => self.open()?.check().map(|()| StoreState::Ready { key: keys.to_string() }),
        }
    }

    fn exists(&self) -> bool {
        let is_open = || lock_patiently(&self.store).is_some();
        !self.is_left_alone.load(Relaxed)
            && (self.is_shared() || is_open() || self.project.private(DATABASE_FILE).exists())
    }

    fn key_holder(&self) -> KeyHolder {
        KeyHolder::new(self.project.private("key"))
    }

    fn database(&self) -> Result<Box<dyn Database>> {
        let project = &self.project;
        Ok(match &self.url {
            #[cfg(feature = "postgres")]
            Some(url) => Box::new(postgres::Postgres::open(
                &url.fill_from_environment().map_err(broken)?,
                self.listener.clone(),
            )?),
            _ => Box::new(sqlite::Sqlite::open(&project.private(DATABASE_FILE), project.private("hosts"))?),
        })
    }

    fn connect(&self) -> Result<Store> {
        let database = self.database()?;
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
