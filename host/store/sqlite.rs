//! The embedded database, which several processes can share.

use super::database::{Cell, Database, Row, Sql, not_alone};
use super::{broken, unavailable};
use crate::platform::network_volume;
use crate::support::{idling, lock_patiently};
use crate::tool::{Error, Result};
use parking_lot::Mutex;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode, TransactionBehavior};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const LOCK_WAIT: Duration = Duration::from_secs(30);
const CHECKPOINT_WAIT: Duration = Duration::from_millis(20);

pub(super) struct Sqlite {
    writer: Mutex<Connection>,
    /// Apart from the writer, so that one tenant's commits hold up nobody's reads.
    reader: Mutex<Connection>,
    hosts: PathBuf,
    host_id: String,
    /// Locked for as long as this host lives. The kernel unlocks it however the process ends.
    _presence: NamedTempFile,
}

impl Sqlite {
    pub fn open(path: &Path, hosts: PathBuf) -> Result<Self> {
        check_is_local(path)?;
        let _starting = take_turn(&hosts)?;
        let (host_id, presence) = announce(&hosts).map_err(unavailable)?;
        let (writer, reader) = (connect(path).map_err(explain)?.into(), connect(path).map_err(explain)?.into());
        Ok(Self { writer, reader, hosts, host_id, _presence: presence })
    }

    /// A checkpoint keeps all writers out while it waits for readers, so each try is brief.
    fn empty_log(&self) -> Result<()> {
        let give_up_at = Instant::now() + LOCK_WAIT;
        let is_in_use = || {
            let connection = self.writer.lock();
            connection.busy_timeout(CHECKPOINT_WAIT)?;
            let is_in_use = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
            connection.busy_timeout(LOCK_WAIT).and(is_in_use)
        };
        while is_in_use().map_err(explain)? {
            if Instant::now() > give_up_at {
                return Err(unavailable("another program keeps reading it, such as a backup; let that end"));
            }
            std::thread::sleep(10 * CHECKPOINT_WAIT);
        }
        Ok(())
    }
}

/// Starting hosts take turns: switching to WAL does not wait for locks, and a host's
/// file must not be swept between its creation and its lock.
fn take_turn(hosts: &Path) -> Result<File> {
    let folder = fs::create_dir_all(hosts).and_then(|()| File::open(hosts)).map_err(unavailable)?;
    folder.lock().map(|()| folder).map_err(unavailable)
}

/// The write-ahead log needs memory that all of the database's users share.
pub(super) fn check_is_local(path: &Path) -> Result<()> {
    let Some(volume) = path.ancestors().find(|path| path.exists()).and_then(network_volume) else { return Ok(()) };
    Err(broken(format!(
        ".witfold/witfold.db is on the network volume {volume}, where SQLite can lose or damage data; move the project to a local disk, or use PostgreSQL with `url` under [store]"
    )))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
    Ok(connection)
}

/// SQLite's own words leave out the cause: a full disk is often a "disk I/O error".
fn explain(error: rusqlite::Error) -> Error {
    let remedy = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "check that its disk works and has room",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            "check that .witfold/witfold.db can be written, that its disk has room, and `ulimit -n`"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            return broken(format!("{error}; restore .witfold/witfold.db from a backup"));
        }
        _ => return unavailable(error),
    };
    unavailable(format!("{error}; {remedy}"))
}

/// Clears the files of dead hosts, and makes this one's.
fn announce(hosts: &Path) -> io::Result<(String, NamedTempFile)> {
    for file in fs::read_dir(hosts)?.flatten().filter(|file| !is_locked(&file.path())) {
        let _ = fs::remove_file(file.path());
    }
    let host_id = hex::encode(rand::random::<[u8; 16]>());
    let presence = tempfile::Builder::new().prefix(&host_id).rand_bytes(0).tempfile_in(hosts)?;
    presence.as_file().lock()?;
    Ok((host_id, presence))
}

/// In doubt a host counts as alive, so that its runs are left alone.
fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_))),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

impl Database for Sqlite {
    fn write(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        idling(|| {
            let mut connection = self.writer.lock();
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(explain)?;
            work(&mut &*transaction)?;
            transaction.commit().map_err(explain)
        })
    }

    fn write_alone(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        let _starting = idling(|| take_turn(&self.hosts))?;
        let hosts = fs::read_dir(&self.hosts).map_err(unavailable)?.flatten();
        let others = hosts.filter(|host| host.file_name() != *self.host_id && is_locked(&host.path())).count();
        if others > 0 { Err(not_alone(others)) } else { self.write(work) }
    }

    /// The key cannot change while this host's file is locked.
    fn expect_key(&self, _: Vec<u8>) {}

    /// While the log cannot be emptied, each try at writing the file anew would add a copy to it.
    fn scrub(&self) -> Result<()> {
        idling(|| {
            self.empty_log()?;
            self.writer.lock().execute_batch("VACUUM").map_err(explain)?;
            self.empty_log()
        })
    }

    fn read(&self, statement: &str, values: &[Cell]) -> Result<Vec<Row>> {
        let connection = lock_patiently(&self.reader);
        Sql::query(&mut &*connection, statement, values)
    }

    /// A table of small rows that is its own index costs a commit one page instead of two.
    fn definition(&self, statement: &str) -> String {
        statement.replace("/* WITHOUT ROWID */", "WITHOUT ROWID")
    }

    /// Every transaction already does.
    fn exclude_others(&self, _: &mut dyn Sql) -> Result<()> {
        Ok(())
    }

    fn outage_to_ride_out(&self) -> Duration {
        Duration::ZERO
    }

    /// All hosts are on this machine.
    fn announce(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn host_id(&self) -> &str {
        &self.host_id
    }

    fn is_alive(&self, host_id: &str) -> bool {
        host_id == self.host_id || is_locked(&self.hosts.join(host_id))
    }
}

impl Sql for &Connection {
    fn execute(&mut self, statement: &str, values: &[Cell]) -> Result<u64> {
        let changed = bind(self, statement, values).and_then(|mut statement| statement.raw_execute());
        changed.map(|rows| rows as u64).map_err(explain)
    }

    fn query(&mut self, statement: &str, values: &[Cell]) -> Result<Vec<Row>> {
        let mut statement = bind(self, statement, values).map_err(explain)?;
        let columns = statement.column_count();
        let rows = statement.raw_query().mapped(|row| {
            let cells = (0..columns).map(|column| {
                Ok(match row.get(column)? {
                    Value::Integer(number) => Cell::Integer(number),
                    Value::Text(text) => Cell::Text(text),
                    Value::Blob(bytes) => Cell::Bytes(bytes),
                    Value::Null | Value::Real(_) => Cell::Null,
                })
            });
            Ok(Row(cells.collect::<rusqlite::Result<Vec<_>>>()?.into_iter()))
        });
        rows.collect::<rusqlite::Result<_>>().map_err(explain)
    }
}

/// SQLite numbers `$N` by first appearance, so values are bound by name.
fn bind<'c>(connection: &'c Connection, statement: &str, values: &[Cell]) -> rusqlite::Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(statement)?;
    for (index, value) in values.iter().enumerate() {
        let value = match value {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(*number),
            Cell::Text(text) => ValueRef::Text(text.as_bytes()),
            Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(format!("${}", index + 1).as_str(), value)?;
    }
    Ok(statement)
}
