//! The store's format. A released migration never changes: add another.

use super::broken;
use super::database::{Database, Row};
use crate::tool::{ErrorKind, Result};

const MIGRATIONS: &[&[&str]] =
    &[RUNS, super::workspace::TABLES, super::secrets::TABLES, super::tokens::TABLES, FORMAT_5, FORMAT_6];

const RUNS: &[&str] = &[
    "CREATE TABLE key_check (sealed BYTEA NOT NULL)",
    "CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        state TEXT NOT NULL,
        revision BIGINT NOT NULL,
        owner TEXT,
        retry_key TEXT,
        due_at BIGINT NOT NULL,
        scope TEXT,
        bytes BIGINT NOT NULL,
        sealed_brief BYTEA NOT NULL,
        sealed BYTEA NOT NULL
    )",
    "CREATE INDEX runs_by_tenant ON runs (tenant, id)",
    "CREATE INDEX runs_by_state ON runs (state, id)",
    "CREATE INDEX waiting_runs_by_tenant ON runs (tenant, state, id) WHERE state = 'waiting'",
    "CREATE INDEX runs_by_due_time ON runs (due_at)",
    "CREATE UNIQUE INDEX runs_by_retry_key ON runs (retry_key) WHERE retry_key IS NOT NULL",
    "CREATE TABLE checkpoints (run TEXT PRIMARY KEY, sealed BYTEA NOT NULL)",
    "CREATE TABLE waits (id TEXT PRIMARY KEY, run TEXT NOT NULL) /* WITHOUT ROWID */",
    "CREATE TABLE tenants (id TEXT PRIMARY KEY, open_runs BIGINT NOT NULL, bytes BIGINT NOT NULL) /* WITHOUT ROWID */",
    "CREATE TABLE plugins (digest TEXT PRIMARY KEY, wasm BYTEA NOT NULL)",
    "CREATE TABLE plugin_uses (run TEXT NOT NULL, digest TEXT NOT NULL REFERENCES plugins, PRIMARY KEY (digest, run)) /* WITHOUT ROWID */",
];

const FORMAT_5: &[&str] = &[
    "CREATE TABLE moments (
        run TEXT NOT NULL,
        number BIGINT NOT NULL,
        sealed_brief BYTEA NOT NULL,
        sealed BYTEA NOT NULL,
        PRIMARY KEY (run, number)
    )",
    "CREATE TABLE journal_parts (
        run TEXT NOT NULL,
        journal BIGINT NOT NULL,
        start BIGINT NOT NULL,
        sealed BYTEA NOT NULL,
        PRIMARY KEY (run, journal, start)
    )",
    "CREATE TABLE repeats (call TEXT PRIMARY KEY, run TEXT NOT NULL, caller TEXT NOT NULL) /* WITHOUT ROWID */",
    "CREATE INDEX repeats_by_run ON repeats (run)",
    "CREATE INDEX waits_by_run ON waits (run)",
    "CREATE TABLE memory_tenants (tenant TEXT PRIMARY KEY, bytes BIGINT NOT NULL) /* WITHOUT ROWID */",
    "INSERT INTO memory_tenants SELECT tenant, SUM(length(sealed) + 256) FROM memories GROUP BY tenant",
];

const FORMAT_6: &[&str] = &[
    // As a column of `runs` it would lie behind the record, all of which SQLite walks to reach it.
    "CREATE TABLE run_tools (run TEXT PRIMARY KEY, tools TEXT) /* WITHOUT ROWID */",
    "INSERT INTO run_tools (run) SELECT id FROM runs",
    "CREATE INDEX runs_without_tools ON run_tools (run) WHERE tools IS NULL",
    "CREATE TABLE remembered (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        subject TEXT NOT NULL,
        run TEXT,
        expires_at BIGINT NOT NULL,
        sealed BYTEA NOT NULL
    )",
    "CREATE INDEX remembered_by_subject ON remembered (subject, run)",
    "CREATE INDEX remembered_by_run ON remembered (run, expires_at)",
    "CREATE TABLE notices (
        id TEXT PRIMARY KEY,
        receiver TEXT NOT NULL,
        tenant TEXT NOT NULL,
        run TEXT NOT NULL,
        number BIGINT NOT NULL,
        made_at BIGINT NOT NULL,
        due_at BIGINT NOT NULL,
        tries BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        sealed BYTEA NOT NULL
    )",
    "CREATE INDEX notices_by_turn ON notices (receiver, tenant, due_at)",
    "CREATE INDEX notices_by_run ON notices (run, receiver, number)",
    "ALTER TABLE search_wishes ADD COLUMN tenant TEXT",
    "CREATE INDEX search_wishes_by_tenant ON search_wishes (tenant, id)",
];

const VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM migrations";

pub(super) const FORMAT: usize = MIGRATIONS.len();

/// 0 for a database without tables.
pub(super) fn format_of(database: &dyn Database) -> Result<usize> {
    match database.read(VERSION, &[]) {
        // Damage and a lack of rights are the host's errors, and a missing table is not.
        Err(error) if error.kind != ErrorKind::HostError => Ok(0),
        rows => version_in(rows?),
    }
}

fn version_in(mut rows: Vec<Row>) -> Result<usize> {
    rows.pop().map_or(Ok(0), |mut row| row.integer()).map(|version| version as usize)
}

pub(super) fn migrate(database: &dyn Database) -> Result<()> {
    if format_of(database) == Ok(FORMAT) {
        return Ok(());
    }
    database.transaction(|sql| {
        database.exclude_others(sql)?;
        sql.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)", &[])?;
        let version = version_in(sql.query(VERSION, &[])?)?;
        let Some(missing) = MIGRATIONS.get(version..) else {
            return Err(broken(format!(
                "it has format {version}, and this witfold reads up to {FORMAT}; upgrade witfold"
            )));
        };
        for (statements, version) in missing.iter().zip(version as i64 + 1..) {
            statements.iter().try_for_each(|statement| sql.execute(&database.definition(statement), &[]).map(drop))?;
            sql.execute("INSERT INTO migrations VALUES ($1)", &[version.into()])?;
        }
        Ok(())
    })
}
