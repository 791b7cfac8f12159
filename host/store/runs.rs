//! Stored runs. Every change names the revision that it builds on, so of two racing hosts one wins.

use super::Store;
use super::database::{Cell, Row, Sql, damaged};
use crate::tool::{Answer, Outcome, Result, RunId, TenantId, Wait};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::time::SystemTime;

const SELECT: &str = "SELECT id, revision, owner, retry_key, sealed FROM runs";

/// Where a stored run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// It waits for a person.
    Waiting,
    /// The answer is stored and has had no effect yet, so any host can go on with it.
    Answered,
    /// One host is running it, and it may have had effects.
    Running,
    /// It finished.
    Done,
    /// It failed, or was declined, cancelled, interrupted or left to expire.
    Failed,
}

impl RunState {
    /// Whether the run will never change again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A run that waited, or outlasted its request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredRun {
    /// Its id.
    pub id: RunId,
    /// Whose it is.
    pub tenant: TenantId,
    /// The tool that was called.
    pub tool: String,
    /// Where it stands.
    pub state: RunState,
    /// When it began.
    #[serde(with = "humantime_serde")]
    pub started_at: SystemTime,
    /// When it last changed.
    #[serde(with = "humantime_serde")]
    pub updated_at: SystemTime,
    /// When it expires or, once it has ended, is cleared.
    #[serde(with = "humantime_serde")]
    pub due_at: SystemTime,
    /// Its latest outcome, unless it is running for the first time.
    pub outcome: Option<Outcome>,
    /// The answer to its latest wait.
    pub answer: Option<Answer>,
    /// The plugins that it has waited in.
    pub(crate) plugins: Vec<PluginVersion>,
    /// The ids of all its waits.
    pub(crate) waits: Vec<String>,
    /// Zero until it is stored.
    #[serde(skip)]
    pub(crate) revision: i64,
    /// The host that is working on it.
    #[serde(skip)]
    pub(crate) owner: Option<String>,
    /// Shared by calls that one approval would cover.
    #[serde(skip)]
    pub(crate) retry_key: Option<String>,
}

impl StoredRun {
    /// The wait that is open now.
    pub fn open_wait(&self) -> Option<&Wait> {
        self.last_wait().filter(|_| self.state == RunState::Waiting)
    }

    /// The latest wait of a run that has not ended, answered or not.
    pub(crate) fn last_wait(&self) -> Option<&Wait> {
        match &self.outcome {
            Some(Outcome::Waiting { waiting, .. }) => Some(waiting),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PluginVersion {
    pub name: String,
    pub digest: String,
}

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

/// What is stored in one transaction with a new wait.
pub(crate) struct Attachment<'a> {
    sealed_checkpoint: Vec<u8>,
    read_plugin: ReadPlugin<'a>,
}

/// Gives the bytes of a plugin that the store does not have yet.
type ReadPlugin<'a> = &'a dyn Fn(&PluginVersion) -> Result<Vec<u8>>;

pub(crate) enum Saved {
    Yes,
    /// Someone else changed the run first.
    Superseded,
    /// The tenant has too many open runs.
    Full,
    /// This run already holds the same call for approval.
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

    pub fn retry_key(&self, mut call: Value) -> String {
        call.sort_all_objects();
        self.sealer.tag(&call.to_string())
    }

    /// Stores the next revision of `run`.
    pub fn save(&self, run: &mut StoredRun, attachment: Option<Attachment>, max_open: u32) -> Result<Saved> {
        let sealed = self.sealer.seal(&format!("run {}", run.id), run)?;
        let saved = self.database.transaction(|sql| self.write_run(sql, run, sealed, attachment, max_open))?;
        if let Saved::Yes = saved {
            run.revision += 1;
        }
        Ok(saved)
    }

    fn write_run(
        &self,
        sql: &mut dyn Sql,
        run: &StoredRun,
        sealed: Vec<u8>,
        attachment: Option<Attachment>,
        max_open: u32,
    ) -> Result<Saved> {
        let (id, tenant) = (Cell::Text(run.id.to_string()), Cell::from(run.tenant.as_str()));
        if let Some(key) = run.retry_key.as_deref()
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
            Cell::Bytes(sealed),
        ];
        if run.revision == 0 {
            let count = "INSERT INTO tenants VALUES ($1, 1) ON CONFLICT (id)
                DO UPDATE SET open_runs = tenants.open_runs + 1 WHERE tenants.open_runs < $2";
            if max_open == 0 || sql.execute(count, &[tenant.clone(), i64::from(max_open).into()])? == 0 {
                return Ok(Saved::Full);
            }
            sql.execute("INSERT INTO runs VALUES ($1, $2, $3, $4 + 1, $5, $6, $7, $8)", &values)?;
        } else {
            let update =
                "UPDATE runs SET state = $3, revision = $4 + 1, owner = $5, retry_key = $6, due_at = $7, sealed = $8
                WHERE id = $1 AND tenant = $2 AND revision = $4";
            if sql.execute(update, &values)? == 0 {
                return Ok(Saved::Superseded);
            }
        }
        if let Some((attachment, wait)) = attachment.zip(run.open_wait()) {
            attach(sql, &id, wait, &run.plugins, attachment)?;
        }
        if run.state.has_ended() {
            sql.execute("UPDATE tenants SET open_runs = open_runs - 1 WHERE id = $1", &[tenant])?;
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
        Ok(self.select("WHERE id = $1", &[Cell::Text(id.to_string())])?.pop())
    }

    pub fn revision(&self, id: RunId) -> Result<Option<i64>> {
        let mut rows = self.database.read("SELECT revision FROM runs WHERE id = $1", &[Cell::Text(id.to_string())])?;
        rows.pop().map(|mut row| row.integer()).transpose()
    }

    /// The run that has or once had this wait.
    pub fn run_of_wait(&self, wait: &str) -> Result<Option<StoredRun>> {
        Ok(self.select("WHERE id = (SELECT run FROM waits WHERE id = $1)", &[wait.into()])?.pop())
    }

    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        let conditions = [
            ("tenant =", filter.tenant.as_ref().map(TenantId::to_string)),
            ("state =", filter.state.map(|state| state.to_string())),
            ("id <", filter.before.map(|id| id.to_string())),
        ];
        let (mut clause, mut values) = ("WHERE 1 = 1".to_owned(), vec![i64::from(filter.limit).into()]);
        for (test, value) in conditions {
            if let Some(value) = value {
                values.push(Cell::Text(value));
                clause.push_str(&format!(" AND {test} ${}", values.len()));
            }
        }
        self.select(&format!("{clause} ORDER BY id DESC LIMIT $1"), &values)
    }

    /// Runs that have expired, or have been kept long enough.
    pub fn due_runs(&self, now: SystemTime, limit: u32) -> Result<Vec<StoredRun>> {
        self.select("WHERE due_at <= $1 ORDER BY due_at LIMIT $2", &[millis(now).into(), i64::from(limit).into()])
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
            for wait in ended.iter().flat_map(|run| &run.waits) {
                sql.execute("DELETE FROM waits WHERE id = $1", &[wait.as_str().into()])?;
            }
            ended.iter().try_for_each(|run| {
                sql.execute("DELETE FROM runs WHERE id = $1", &[Cell::Text(run.id.to_string())]).map(drop)
            })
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

    fn select(&self, clause: &str, values: &[Cell]) -> Result<Vec<StoredRun>> {
        self.database.read(&format!("{SELECT} {clause}"), values)?.into_iter().map(|row| self.read_run(row)).collect()
    }

    fn read_run(&self, mut row: Row) -> Result<StoredRun> {
        let (id, revision, owner, retry_key) = (row.text()?, row.integer()?, row.optional_text(), row.optional_text());
        Ok(StoredRun { revision, owner, retry_key, ..self.sealer.unseal(&format!("run {id}"), &row.bytes()?)? })
    }
}

fn attach(sql: &mut dyn Sql, run: &Cell, wait: &Wait, plugins: &[PluginVersion], attachment: Attachment) -> Result<()> {
    sql.execute("INSERT INTO waits VALUES ($1, $2)", &[wait.id.as_str().into(), run.clone()])?;
    sql.execute(
        "INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET sealed = excluded.sealed",
        &[run.clone(), Cell::Bytes(attachment.sealed_checkpoint)],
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

fn millis(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
