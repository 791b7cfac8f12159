//! Reads stored runs, and clears them. A run that cannot be read is no other run's trouble.

mod listing;
mod repeats;
mod saving;

pub use listing::RunFilter;
pub(crate) use listing::RunPage;
pub(crate) use repeats::CallKey;
pub(super) use saving::count;
pub(crate) use saving::{Full, Saved, Saving};

use super::database::{Cell, Row, damaged};
use super::{Store, broken};
use crate::format::run::Run;
use crate::format::snapshot::Snapshot;
use crate::format::timeline::Moment;
use crate::format::{self, v4};
use crate::policy::Reach;
use crate::tool::{Error, Result, RunId};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::SystemTime;

/// Whether to read the parts that can be megabytes long.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Whole,
    Brief,
}

impl Detail {
    /// A small record is its own brief.
    fn column(self) -> &'static str {
        match self {
            Self::Whole => "sealed",
            Self::Brief => "CASE WHEN length(sealed_brief) > 0 THEN sealed_brief ELSE sealed END",
        }
    }

    fn select_runs(self, clause: &str) -> String {
        format!("SELECT id, revision, owner, retry_key, bytes, {} FROM runs {clause}", self.column())
    }
}

impl Store {
    /// The same for equal values, and tells nothing about them.
    pub fn tag(&self, mut value: Value) -> String {
        value.sort_all_objects();
        self.sealer.tag(&value.to_string())
    }

    pub fn run(&self, id: RunId) -> Result<Option<Run>> {
        let row = self.database.read(&Detail::Whole.select_runs("WHERE id = $1"), &[id.into()])?.pop();
        row.map(|mut row| self.read_run(row.run_id()?, row, Detail::Whole)).transpose()
    }

    /// By the row's open columns, so that a run of another is never unsealed.
    pub fn is_within(&self, reach: &Reach, id: RunId) -> Result<bool> {
        let row = self.database.read("SELECT tenant, scope FROM runs WHERE id = $1", &[id.into()])?.pop();
        let Some(mut row) = row else { return Ok(false) };
        let (tenant, scope) = (row.text()?, row.optional_text());
        let is_tenants = reach.tenant.as_ref().is_none_or(|own| own.as_str() == tenant);
        Ok(is_tenants && (reach.scope.is_none() || self.scope_tag(reach.scope.as_deref()) == scope))
    }

    pub fn revision(&self, id: RunId) -> Result<Option<i64>> {
        let mut rows = self.database.read("SELECT revision FROM runs WHERE id = $1", &[id.into()])?;
        rows.pop().map(|mut row| row.integer()).transpose()
    }

    /// The run that has or once had this wait.
    pub fn run_of_wait(&self, wait: &str) -> Result<Option<RunId>> {
        let mut rows = self.database.read("SELECT run FROM waits WHERE id = $1", &[wait.into()])?;
        rows.pop().map(|mut row| row.run_id()).transpose()
    }

    pub fn timeline(&self, run: &Run, detail: Detail) -> Result<Vec<Moment>> {
        let select = format!("SELECT {} FROM moments WHERE run = $1 AND number < $2 ORDER BY number", detail.column());
        let rows = self.database.read(&select, &[run.id.into(), i64::from(run.timeline.stored_moments).into()])?;
        let stored = rows.into_iter().zip(0..).map(|(mut row, number)| {
            self.open(&SealedAs::Moment(run.id, number), &row.bytes()?, |_| None).ok_or_else(|| unreadable(run.id))
        });
        let moments = stored.chain(run.timeline.new_moments.iter().cloned().map(Ok));
        moments.map(|moment| moment.map(|it| if detail == Detail::Brief { it.in_brief() } else { it })).collect()
    }

    /// With its journals. `None` once the run has ended.
    pub fn snapshot(&self, run: RunId) -> Result<Option<Snapshot>> {
        let row = self.database.read("SELECT sealed FROM checkpoints WHERE run = $1", &[run.into()])?.pop();
        let Some(mut row) = row else { return Ok(None) };
        let mut snapshot =
            self.open(&SealedAs::Snapshot(run), &row.bytes()?, v4::snapshot).ok_or_else(|| unreadable(run))?;
        for recording in snapshot.call.recordings_mut().into_iter().filter(|it| it.entries.is_empty()) {
            let select =
                "SELECT sealed FROM journal_parts WHERE run = $1 AND journal = $2 AND start < $3 ORDER BY start";
            for mut row in
                self.database.read(select, &[run.into(), recording.id.into(), (recording.length as i64).into()])?
            {
                let place = SealedAs::JournalPart(run, recording.id, recording.entries.len());
                recording
                    .entries
                    .extend(self.sealer.open(&place.name(), &row.bytes()?).ok_or_else(|| unreadable(run))?);
            }
            recording.stored = recording.entries.len();
            if recording.stored != recording.length {
                return Err(unreadable(run));
            }
        }
        Ok(Some(snapshot))
    }

    pub fn plugin_bytes(&self, digest: &str) -> Result<Vec<u8>> {
        let mut rows = self.database.read("SELECT wasm FROM plugins WHERE digest = $1", &[digest.into()])?;
        rows.pop().ok_or_else(damaged)?.bytes()
    }

    /// Forgets up to `limit` runs that have been kept long enough, and returns those that may have expired.
    pub fn clear_due_runs(&self, now: SystemTime, limit: u32) -> Result<Vec<RunId>> {
        let (mut ended, mut open) = (Vec::new(), Vec::new());
        let select = "SELECT id, state FROM runs WHERE due_at <= $1 ORDER BY due_at LIMIT $2";
        for mut row in self.database.read(select, &[millis(now).into(), i64::from(limit).into()])? {
            let id = row.run_id()?;
            if ["done", "failed"].contains(&&*row.text()?) { ended.push(id) } else { open.push(id) }
        }
        if !ended.is_empty() {
            self.database.transaction(|sql| {
                for id in ended {
                    for table in ["waits", "moments", "repeats", "run_tools"] {
                        sql.execute(&format!("DELETE FROM {table} WHERE run = $1"), &[id.into()])?;
                    }
                    // Another host may be clearing the same runs.
                    for mut row in sql.query("DELETE FROM runs WHERE id = $1 RETURNING tenant, bytes", &[id.into()])? {
                        count(sql, Cell::Text(row.text()?), 0, -row.integer()?)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(open)
    }

    /// Keeps a run that cannot be read from standing first among the due ones for ever.
    pub fn look_again_at(&self, id: RunId, time: SystemTime) -> Result<()> {
        let update = "UPDATE runs SET due_at = $2 WHERE id = $1";
        self.database.transaction(|sql| sql.execute(update, &[id.into(), millis(time).into()]).map(drop))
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

    fn read_run(&self, id: RunId, mut row: Row, detail: Detail) -> Result<Run> {
        let (revision, host, retry_key, bytes) =
            (row.integer()?, row.optional_text(), row.optional_text(), row.integer()?);
        let run =
            row.bytes().ok().and_then(|sealed| self.open(&SealedAs::Run(id), &sealed, |bytes| v4::run(bytes, host)));
        let row = format::run::Columns { revision, bytes, retry_key, is_brief: detail == Detail::Brief };
        Ok(Run { row, ..run.ok_or_else(|| unreadable(id))? })
    }

    fn open<T: DeserializeOwned>(
        &self,
        place: &SealedAs,
        sealed: &[u8],
        from_v4: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        format::decode(&self.sealer.open(&place.name(), sealed)?, from_v4)
    }
}

/// What a sealed record is bound to, so that it cannot be moved to another.
enum SealedAs {
    Run(RunId),
    Moment(RunId, u32),
    Snapshot(RunId),
    JournalPart(RunId, i64, usize),
}

impl SealedAs {
    fn name(&self) -> String {
        match self {
            Self::Run(run) => format!("run {run}"),
            Self::Moment(run, number) => format!("moment {run} {number}"),
            Self::Snapshot(run) => format!("checkpoint {run}"),
            Self::JournalPart(run, journal, start) => format!("journal {run} {journal} {start}"),
        }
    }
}

pub(crate) fn unreadable(run: RunId) -> Error {
    broken(format!("the record of run {run} is damaged; restore the database from a backup"))
}

pub(super) fn millis(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
