//! The database that hosts on many machines share.

mod address;
mod joining;
mod presence;
mod session;
mod tls;

use super::database::{Cell, Database, Row, Sql, not_alone};
use super::{Listener, broken, unavailable};
use crate::support::idling;
use crate::tool::{Error, Result};
use deadpool_postgres::{Hook, HookError, Manager, Object, Pool};
use joining::KnownKey;
use presence::Presence;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::Statement;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_util::task::AbortOnDropHandle;

const CONNECTIONS: usize = 16;
const STATEMENT_TIME: Duration = Duration::from_secs(30);
/// Longer than a restart of the database takes.
const OUTAGE: Duration = Duration::from_secs(20);

const WRONG_SETUP: [SqlState; 4] = [
    SqlState::INVALID_PASSWORD,
    SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    SqlState::INVALID_CATALOG_NAME,
    SqlState::INSUFFICIENT_PRIVILEGE,
];

/// Drives the connections, so that the store can block whichever runtime calls it.
static DRIVER: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("witfold-store").enable_all().build());

pub(super) struct Postgres {
    pool: Pool,
    presence: Arc<Presence>,
    key: Arc<KnownKey>,
    _attending: AbortOnDropHandle<()>,
}

impl Postgres {
    pub fn open(url: &str, listener: Listener) -> Result<Self> {
        let (config, tls) = address::parse(url).map_err(|error| broken(format!("`url` under [store]: {error:#}")))?;
        let (manager, key) = (Manager::new(config.clone(), tls.clone()), Arc::<KnownKey>::default());
        let presence = Presence::new(config, tls, listener);
        let (settings, known) = (format!("{}; {}", session::SETTINGS, joining::join(&presence.host_id)), key.clone());
        let set_up = Hook::async_fn(move |client, _| {
            let (settings, known) = (settings.clone(), known.clone());
            Box::pin(async move {
                client.batch_execute(&settings).await.map_err(HookError::Backend)?;
                known.compare(client).await.map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(manager).max_size(CONNECTIONS).post_create(set_up);
        let pool = pool.build().map_err(unavailable)?;
        let (one, other) = wait(futures::future::try_join(pool.get(), pool.get()))?;
        if !wait(session::are_kept_apart(&one, &other))? {
            return Err(broken(format!("`url` under [store] leads to {}", session::POOLER_ADVICE)));
        }
        let attending = wait(presence.clone().begin())?;
        Ok(Self { pool, presence, key, _attending: attending })
    }

    fn connection(&self) -> Result<Connection> {
        let connection = Connection { client: Some(wait(self.pool.get())?), is_idle: false };
        if self.key.has_changed() { Err(broken(joining::KEY_HAS_CHANGED)) } else { Ok(connection) }
    }
}

fn wait<T, E: std::error::Error + Send + Sync + 'static>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    let driver = DRIVER.as_ref().map_err(unavailable)?;
    let ended = idling(|| {
        let _entered = driver.enter();
        futures::executor::block_on(tokio::task::coop::unconstrained(tokio::time::timeout(STATEMENT_TIME, work)))
    });
    let ended = ended.map_err(|_| unavailable("PostgreSQL does not answer"))?;
    ended.map_err(|error| explain(error.into()))
}

fn explain(error: anyhow::Error) -> Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<DbError>()).map(DbError::code);
    let is_certificate = |cause: &(dyn std::error::Error + 'static)| {
        let inner = cause.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
        matches!(inner, Some(rustls::Error::InvalidCertificate(_)))
    };
    if error.chain().any(is_certificate) {
        return broken(format!("PostgreSQL: {error:#}; check `sslrootcert` and `sslmode` in `url` under [store]"));
    }
    let is_setup = code.is_some_and(|code| WRONG_SETUP.contains(code));
    (if is_setup { broken } else { unavailable })(format!("PostgreSQL: {error:#}"))
}

impl Database for Postgres {
    fn write(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        idling(|| {
            let mut connection = self.connection()?;
            wait(connection.client().batch_execute("BEGIN"))?;
            let worked = work(&mut connection);
            let ended = wait(connection.client().batch_execute(if worked.is_ok() { "COMMIT" } else { "ROLLBACK" }));
            connection.is_idle = ended.is_ok();
            worked.and(ended)
        })
    }

    fn write_alone(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        self.write(&mut |sql| {
            self.exclude_others(sql)?;
            match sql.query(joining::HOSTS, &[])?.len() {
                0 | 1 => work(sql),
                hosts => Err(not_alone(hosts - 1)),
            }
        })
    }

    fn expect_key(&self, check: Vec<u8>) {
        self.key.check.get_or_init(|| check);
    }

    /// The server reuses the space in its own time.
    fn scrub(&self) -> Result<()> {
        Ok(())
    }

    fn read(&self, statement: &str, values: &[Cell]) -> Result<Vec<Row>> {
        idling(|| {
            let mut connection = self.connection()?;
            connection.query(statement, values).inspect(|_| connection.is_idle = true)
        })
    }

    /// Text sorts by its bytes, as in SQLite.
    fn definition(&self, statement: &str) -> String {
        statement.replace(" TEXT", " TEXT COLLATE \"C\"")
    }

    fn exclude_others(&self, sql: &mut dyn Sql) -> Result<()> {
        sql.execute("SELECT pg_advisory_xact_lock(hashtext('witfold'), 0)", &[]).map(drop)
    }

    fn outage_to_ride_out(&self) -> Duration {
        OUTAGE
    }

    fn host_id(&self) -> &str {
        &self.presence.host_id
    }

    fn is_alive(&self, host_id: &str) -> bool {
        self.presence.is_alive(host_id, self)
    }

    fn announce(&self, news: &str) -> Result<()> {
        let payload = Cell::Text(format!("{} {news}", self.host_id()));
        self.read("SELECT 1 FROM pg_notify('witfold', $1)", &[payload]).map(drop)
    }
}

struct Connection {
    client: Option<Object>,
    /// One that may be in the middle of something is closed, and not handed on.
    is_idle: bool,
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.client.take_if(|_| !self.is_idle).map(Object::take));
    }
}

impl Connection {
    fn client(&self) -> &Object {
        self.client.as_ref().expect("it is taken only on drop")
    }

    fn bind<'v>(&self, statement: &str, values: &'v [Cell]) -> Result<(Statement, Vec<&'v (dyn ToSql + Sync)>)> {
        let typed = values.iter().map(|value| -> (Type, &(dyn ToSql + Sync)) {
            match value {
                Cell::Null => (Type::TEXT, &None::<&str>),
                Cell::Integer(number) => (Type::INT8, number),
                // PostgreSQL's text cannot hold a NUL, so a search for one is to find nothing.
                Cell::Text(text) if text.contains('\0') => (Type::TEXT, &None::<&str>),
                Cell::Text(text) => (Type::TEXT, text),
                Cell::Bytes(bytes) => (Type::BYTEA, bytes),
            }
        });
        let (types, values): (Vec<_>, Vec<_>) = typed.unzip();
        Ok((wait(self.client().prepare_typed_cached(statement, &types))?, values))
    }
}

impl Sql for Connection {
    fn execute(&mut self, statement: &str, values: &[Cell]) -> Result<u64> {
        let (statement, values) = self.bind(statement, values)?;
        wait(self.client().execute(&statement, &values))
    }

    fn query(&mut self, statement: &str, values: &[Cell]) -> Result<Vec<Row>> {
        let (statement, values) = self.bind(statement, values)?;
        let rows = wait(self.client().query(&statement, &values))?;
        rows.iter().map(read_row).collect::<Result<_, _>>().map_err(unavailable)
    }
}

fn read_row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Integer),
            Type::INT4 => row.try_get::<_, Option<i32>>(index)?.map(|number| Cell::Integer(number.into())),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
            _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    });
    Ok(Row(cells.collect::<Result<Vec<_>, _>>()?.into_iter()))
}
