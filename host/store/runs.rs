//! Stored runs. Every change names the revision that it builds on, so of two racing hosts one wins.

use super::database::{Cell, Row, Sql, damaged};
use super::{PluginVersion, RunState, Store, StoredRun};
use crate::policy::RunSettings;
use crate::support::{idling, lock_patiently, sweep_if_full};
use crate::tool::{Result, RunId, TenantId, Wait};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A smaller run is its own brief.
const BRIEF_FROM_BYTES: usize = 32 << 10;
/// What a run costs besides its contents.
const ROW_COST: usize = 512;

const SELECT: &str = "SELECT id, revision, owner, retry_key, bytes, sealed FROM runs";
const SELECT_BRIEF: &str = "SELECT id, revision, owner, retry_key, bytes,
    CASE WHEN length(sealed_brief) > 0 THEN sealed_brief ELSE sealed END FROM runs";

/// Chooses a page of runs, newest first.
#[derive(Clone, Debug)]
pub struct RunFilter {
    /// Only this tenant's.
    pub tenant: Option<TenantId>,
    /// Only those in this state.
    pub state: Option<RunState>,
    /// Only those older than this one: the last of the page before.
    pub before: Option<RunId>,
    /// At most this many.
    pub limit: u32,
}

impl Default for RunFilter {
    fn default() -> Self {
        Self { tenant: None, state: None, before: None, limit: 50 }
    }
}

impl RunFilter {
    fn clause(&self, scope: Option<String>) -> (String, Vec<Cell>) {
        // Written out, so that the index of waiting runs can be chosen.
        let mut clause = self.state.map_or("WHERE 1 = 1".into(), |state| format!("WHERE state = '{state}'"));
        let mut values = vec![i64::from(self.limit).into()];
        let conditions = [
            ("tenant =", self.tenant.as_ref().map(TenantId::to_string)),
            ("scope =", scope),
            ("id <", self.before.map(|id| id.to_string())),
        ];
        for (test, value) in conditions {
            if let Some(value) = value {
                values.push(Cell::Text(value));
                clause.push_str(&format!(" AND {test} ${}", values.len()));
            }
        }
        (format!("{clause} ORDER BY id DESC LIMIT $1"), values)
    }
}

/// What is stored in one transaction with a new wait.
pub(crate) struct Attachment<'a> {
    sealed_checkpoint: Vec<u8>,
    read_plugin: ReadPlugin<'a>,
}

/// Gives the bytes of a plugin that the store does not have yet.
type ReadPlugin<'a> = &'a dyn Fn(&PluginVersion) -> Result<Vec<u8>>;

struct Revision<'a> {
    sealed: Vec<u8>,
    /// Empty for a small run.
    brief: Vec<u8>,
    bytes: i64,
    attachment: Option<Attachment<'a>>,
}

pub(crate) enum Saved {
    Yes,
    /// Someone else changed the run first.
    Superseded,
    /// The tenant has too many open runs, or its runs take too much space.
    Full,
    /// This run already has the same key.
    Duplicate(Box<StoredRun>),
}

impl Store {
    pub fn attachment<'a>(
        &self,
        run: RunId,
        checkpoint: &impl Serialize,
        read_plugin: ReadPlugin<'a>,
    ) -> Result<Attachment<'a>> {
        Ok(Attachment { sealed_checkpoint: self.sealer.seal(&format!("checkpoint {run}"), checkpoint)?, read_plugin })
    }

    /// The same for equal values, and tells nothing about them.
    pub fn tag(&self, mut value: Value) -> String {
        value.sort_all_objects();
        self.sealer.tag(&value.to_string())
    }

    /// Stores the next revision of `run`, waiting for the database if it is restarting.
    pub fn save(&self, run: &mut StoredRun, attachment: Option<Attachment>, limits: &RunSettings) -> Result<Saved> {
        let sealed = self.sealer.seal(&format!("run {}", run.id), run)?;
        let brief =
            (sealed.len() > BRIEF_FROM_BYTES).then(|| self.sealer.seal(&format!("run {}", run.id), &run.brief()));
        // A run keeps its last checkpoint until it has ended.
        let bytes = match &attachment {
            None if run.revision > 0 && !run.state.has_ended() => run.bytes,
            new => (ROW_COST + sealed.len() + new.as_ref().map_or(0, |it| it.sealed_checkpoint.len())) as i64,
        };
        let next = Revision { sealed, brief: brief.transpose()?.unwrap_or_default(), bytes, attachment };
        let (give_up_at, mut is_retry) = (Instant::now() + self.database.outage_to_ride_out(), false);
        let line = {
            let mut writers = self.writers.lock();
            sweep_if_full(&mut writers, |line| Arc::strong_count(line) > 1);
            writers.entry(run.tenant.clone()).or_default().clone()
        };
        let saved = loop {
            let first = lock_patiently(&line);
            let tried = self.database.transaction(|sql| {
                if is_retry && has_landed(sql, run, &next.sealed)? {
                    return Ok(Saved::Yes);
                }
                self.write_run(sql, run, &next, limits)
            });
            drop(first);
            match tried {
                Err(_) if Instant::now() < give_up_at => idling(|| std::thread::sleep(RETRY_AFTER)),
                tried => break tried?,
            }
            is_retry = true;
        };
        if let Saved::Yes = saved {
            (run.revision, run.bytes) = (run.revision + 1, bytes);
        }
        Ok(saved)
    }

    fn write_run(&self, sql: &mut dyn Sql, run: &StoredRun, next: &Revision, limits: &RunSettings) -> Result<Saved> {
        let (id, tenant) = (Cell::Text(run.id.to_string()), Cell::from(run.tenant.as_str()));
        if let Some(key) = run.retry_key.as_deref().filter(|_| run.revision == 0)
            && let Some(row) = sql.query(&format!("{SELECT} WHERE retry_key = $1"), &[key.into()])?.pop()
        {
            return Ok(Saved::Duplicate(self.read_run(row)?.into()));
        }
        let values = [
            id.clone(),
            tenant.clone(),
            Cell::Text(run.state.to_string()),
            run.revision.into(),
            run.owner.as_deref().into(),
            run.retry_key.as_deref().into(),
            millis(run.due_at).into(),
            self.scope_tag(run.scope.as_deref()).as_deref().into(),
            next.bytes.into(),
            Cell::Bytes(next.brief.clone()),
            Cell::Bytes(next.sealed.clone()),
        ];
        if run.revision == 0 {
            let count = "INSERT INTO tenants VALUES ($1, 1, $2) ON CONFLICT (id)
                DO UPDATE SET open_runs = tenants.open_runs + 1, bytes = tenants.bytes + $2
                WHERE tenants.open_runs < $3 AND tenants.bytes < $4";
            let (open, space) =
                (i64::from(limits.open_per_tenant), limits.space_per_tenant.as_u64().min(i64::MAX as u64));
            if open == 0 || sql.execute(count, &[tenant, next.bytes.into(), open.into(), (space as i64).into()])? == 0 {
                return Ok(Saved::Full);
            }
            sql.execute("INSERT INTO runs VALUES ($1, $2, $3, $4 + 1, $5, $6, $7, $8, $9, $10, $11)", &values)?;
        } else {
            let update = "UPDATE runs SET state = $3, revision = $4 + 1, owner = $5, retry_key = $6, due_at = $7,
                scope = $8, bytes = $9, sealed_brief = $10, sealed = $11 WHERE id = $1 AND tenant = $2 AND revision = $4";
            if sql.execute(update, &values)? == 0 {
                return Ok(Saved::Superseded);
            }
            if run.state.has_ended() || next.bytes != run.bytes {
                release(sql, tenant, run.state.has_ended().into(), run.bytes - next.bytes)?;
            }
        }
        if let Some((attachment, wait)) = next.attachment.as_ref().zip(run.open_wait()) {
            attach(sql, &id, wait, &run.plugins, attachment)?;
        }
        if run.state.has_ended() {
            sql.execute("DELETE FROM checkpoints WHERE run = $1", std::slice::from_ref(&id))?;
            for plugin in &run.plugins {
                sql.execute(
                    "DELETE FROM plugin_uses WHERE digest = $1 AND run = $2",
                    &[plugin.digest.as_str().into(), id.clone()],
                )?;
            }
        }
        Ok(Saved::Yes)
    }

    pub fn run(&self, id: RunId) -> Result<Option<StoredRun>> {
        Ok(self.select(SELECT, "WHERE id = $1", &[Cell::Text(id.to_string())])?.pop())
    }

    pub fn revision(&self, id: RunId) -> Result<Option<i64>> {
        let mut rows = self.database.read("SELECT revision FROM runs WHERE id = $1", &[Cell::Text(id.to_string())])?;
        rows.pop().map(|mut row| row.integer()).transpose()
    }

    /// The run that has or once had this wait.
    pub fn run_of_wait(&self, wait: &str) -> Result<Option<StoredRun>> {
        Ok(self.select(SELECT, "WHERE id = (SELECT run FROM waits WHERE id = $1)", &[wait.into()])?.pop())
    }

    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        let (clause, values) = filter.clause(None);
        self.select(SELECT, &clause, &values)
    }

    /// As [`Self::runs`], in brief, and only those of `scope` if one is given.
    pub fn briefs(&self, filter: &RunFilter, scope: Option<&str>) -> Result<Vec<StoredRun>> {
        let (clause, values) = filter.clause(self.scope_tag(scope));
        self.select(SELECT_BRIEF, &clause, &values)
    }

    /// The ids and revisions of a page, which are far quicker to read than the page.
    #[cfg(feature = "server")]
    pub fn revisions(&self, filter: &RunFilter, scope: Option<&str>) -> Result<Vec<(String, i64)>> {
        let (clause, values) = filter.clause(self.scope_tag(scope));
        let rows = self.database.read(&format!("SELECT id, revision FROM runs {clause}"), &values)?;
        rows.into_iter().map(|mut row| Ok((row.text()?, row.integer()?))).collect()
    }

    /// Runs that have expired, or have been kept long enough, in brief.
    pub fn due_runs(&self, now: SystemTime, limit: u32) -> Result<Vec<StoredRun>> {
        self.select(
            SELECT_BRIEF,
            "WHERE due_at <= $1 ORDER BY due_at LIMIT $2",
            &[millis(now).into(), i64::from(limit).into()],
        )
    }

    pub fn checkpoint<T: DeserializeOwned>(&self, run: RunId) -> Result<Option<T>> {
        let mut rows =
            self.database.read("SELECT sealed FROM checkpoints WHERE run = $1", &[Cell::Text(run.to_string())])?;
        rows.pop().map(|mut row| self.sealer.unseal(&format!("checkpoint {run}"), &row.bytes()?)).transpose()
    }

    pub fn plugin_bytes(&self, digest: &str) -> Result<Vec<u8>> {
        let mut rows = self.database.read("SELECT wasm FROM plugins WHERE digest = $1", &[digest.into()])?;
        rows.pop().ok_or_else(damaged)?.bytes()
    }

    /// Forgets runs that have ended.
    pub fn clear_runs(&self, ended: &[StoredRun]) -> Result<()> {
        self.database.transaction(|sql| {
            for wait in ended.iter().flat_map(StoredRun::waits) {
                sql.execute("DELETE FROM waits WHERE id = $1", &[wait.into()])?;
            }
            for run in ended {
                // Another host may be clearing the same runs.
                if sql.execute("DELETE FROM runs WHERE id = $1", &[Cell::Text(run.id.to_string())])? > 0 {
                    release(sql, run.tenant.as_str().into(), 0, run.bytes)?;
                }
            }
            Ok(())
        })
    }

    /// Forgets the bytes of plugins that no open run needs and `is_current` does not claim.
    pub fn clear_plugins(&self, is_current: impl Fn(&str) -> bool) -> Result<()> {
        const UNUSED: &str = "NOT EXISTS (SELECT 1 FROM plugin_uses WHERE plugin_uses.digest = plugins.digest)";
        for mut row in self.database.read(&format!("SELECT digest FROM plugins WHERE {UNUSED}"), &[])? {
            let digest = row.text()?;
            if !is_current(&digest) {
                let delete = format!("DELETE FROM plugins WHERE digest = $1 AND {UNUSED}");
                self.database.transaction(|sql| sql.execute(&delete, &[Cell::Text(digest)]))?;
            }
        }
        Ok(())
    }

    fn scope_tag(&self, scope: Option<&str>) -> Option<String> {
        scope.map(|scope| self.sealer.tag(scope))
    }

    fn select(&self, columns: &str, clause: &str, values: &[Cell]) -> Result<Vec<StoredRun>> {
        self.database.read(&format!("{columns} {clause}"), values)?.into_iter().map(|row| self.read_run(row)).collect()
    }

    fn read_run(&self, mut row: Row) -> Result<StoredRun> {
        let (id, revision, owner, retry_key) = (row.text()?, row.integer()?, row.optional_text(), row.optional_text());
        Ok(StoredRun {
            revision,
            owner,
            retry_key,
            bytes: row.integer()?,
            ..self.sealer.unseal(&format!("run {id}"), &row.bytes()?)?
        })
    }
}

fn release(sql: &mut dyn Sql, tenant: Cell, open_runs: i64, bytes: i64) -> Result<()> {
    let update = "UPDATE tenants SET open_runs = open_runs - $2, bytes = bytes - $3 WHERE id = $1";
    sql.execute(update, &[tenant, open_runs.into(), bytes.into()]).map(drop)
}

/// Whether a commit went through although its reply was lost. No two sealings are alike, and only
/// the host that began a run can store its first revision.
fn has_landed(sql: &mut dyn Sql, run: &StoredRun, sealed: &[u8]) -> Result<bool> {
    let row = sql.query("SELECT sealed FROM runs WHERE id = $1", &[Cell::Text(run.id.to_string())])?.pop();
    row.map_or(Ok(false), |mut row| Ok(run.revision == 0 || row.bytes()? == sealed))
}

fn attach(
    sql: &mut dyn Sql,
    run: &Cell,
    wait: &Wait,
    plugins: &[PluginVersion],
    attachment: &Attachment,
) -> Result<()> {
    sql.execute("INSERT INTO waits VALUES ($1, $2)", &[wait.id.as_str().into(), run.clone()])?;
    sql.execute(
        "INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET sealed = excluded.sealed",
        &[run.clone(), Cell::Bytes(attachment.sealed_checkpoint.clone())],
    )?;
    for plugin in plugins {
        let digest = Cell::from(plugin.digest.as_str());
        if sql.query("SELECT 1 FROM plugins WHERE digest = $1", std::slice::from_ref(&digest))?.is_empty() {
            let wasm = (attachment.read_plugin)(plugin)?;
            sql.execute(
                "INSERT INTO plugins VALUES ($1, $2) ON CONFLICT DO NOTHING",
                &[digest.clone(), Cell::Bytes(wasm)],
            )?;
        }
        sql.execute(
            "INSERT INTO plugin_uses (run, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            &[run.clone(), digest],
        )?;
    }
    Ok(())
}

pub(super) fn millis(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
