//! Stores a run's next revision. It names the one that it builds on, so of two racing hosts one wins.
//!
//! The run's row and its snapshot are replaced. Its timeline and its journals are only added to.

use super::listing::note_tools;
use super::repeats::{self, CallKey};
use super::{SealedAs, millis};
use crate::format;
use crate::format::run::Run;
use crate::format::snapshot::{PluginVersion, Snapshot};
use crate::store::database::{Cell, Sql};
use crate::store::{Addressed, Store, broken};
use crate::support::{idling, lock_patiently, shared_entry};
use crate::tool::{ErrorKind, Remembered, Result, RunId};
use serde::Serialize;
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A smaller record is its own brief.
const BRIEF_FROM_BYTES: usize = 32 << 10;
/// What a run costs besides its contents.
const ROW_COST: usize = 512;

/// What goes with a revision.
pub(crate) struct Saving<'s> {
    /// Of a new wait.
    pub snapshot: Option<&'s Snapshot>,
    /// Of the call that began to wait, if its caller may repeat it.
    pub call: Option<&'s CallKey>,
    /// Of an answer that also approves later calls.
    pub remembered: Option<&'s Remembered>,
    pub notices: &'s [Addressed<'s>],
    /// Gives the bytes of a plugin that the store does not have yet.
    pub read_plugin: &'s dyn Fn(&PluginVersion) -> Result<Vec<u8>>,
    /// A new run is refused if its tenant has this many open ones.
    pub open_runs: u32,
    /// The revision is refused if its tenant's runs take this many bytes.
    pub space: Option<u64>,
    /// A database that fails is tried until then, or for as long as it takes to restart.
    pub try_until: Instant,
}

pub(crate) enum Saved {
    Yes,
    /// Someone else changed the run first.
    Superseded,
    Full(Full),
    /// This run already has the same retry key.
    SameKey(RunId),
    /// This run is for the same call by the same caller.
    SameCall(RunId),
}

/// What the tenant has no more room for.
pub(crate) enum Full {
    OpenRuns,
    Space,
}

/// All that is written, sealed before the database is locked.
#[derive(Default)]
struct Sealed {
    /// The brief and the whole.
    run: [Vec<u8>; 2],
    moments: Vec<(u32, [Vec<u8>; 2])>,
    snapshot: Vec<u8>,
    /// For each journal: its id, and where its new part starts.
    parts: Vec<(i64, usize, Vec<u8>)>,
    /// What the run will count for.
    bytes: i64,
}

impl Store {
    /// Unless this gives [`Saved::Yes`], `run` must be thrown away.
    pub fn save(&self, run: &mut Run, saving: &Saving) -> Result<Saved> {
        let sealed = self.seal_revision(run, saving.snapshot)?;
        let give_up_at = saving.try_until.max(Instant::now() + self.database.outage_to_ride_out());
        let (line, mut pause) = (shared_entry(&self.writers, run.tenant.clone()), Duration::ZERO);
        let saved = loop {
            let first = lock_patiently(&line);
            let tried = self.database.transaction(|sql| {
                if !pause.is_zero() && has_landed(sql, run, &sealed.run[1])? {
                    return Ok(Saved::Yes);
                }
                self.write_revision(sql, run, &sealed, saving)
            });
            drop(first);
            match tried {
                Err(error) if error.kind == ErrorKind::Busy && Instant::now() < give_up_at => {}
                tried => break tried?,
            }
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            idling(|| std::thread::sleep(pause));
        };
        (run.row.revision, run.row.bytes) = (run.row.revision + 1, sealed.bytes);
        Ok(saved)
    }

    fn seal_revision(&self, run: &mut Run, snapshot: Option<&Snapshot>) -> Result<Sealed> {
        let (mut sealed, timeline, mut added) = (Sealed::default(), &mut run.timeline, 0);
        for moment in timeline.new_moments.drain(..) {
            let place = SealedAs::Moment(run.id, timeline.stored_moments);
            let both = self.seal_with_brief(&place, &moment, || moment.clone().in_brief())?;
            added += both[0].len() + both[1].len();
            sealed.moments.push((timeline.stored_moments, both));
            timeline.stored_moments += 1;
        }
        timeline.stored_bytes += added as u64;
        sealed.run = self.seal_with_brief(&SealedAs::Run(run.id), run, || run.clone().in_brief())?;
        let mut bytes = ROW_COST + sealed.run[1].len() + run.timeline.stored_bytes as usize;
        if let Some(snapshot) = snapshot.filter(|_| run.open_wait().is_some()) {
            sealed.snapshot = self.seal_record(&SealedAs::Snapshot(run.id), snapshot)?;
            bytes += sealed.snapshot.len();
            for recording in snapshot.call.chain().filter_map(|call| Some(&call.replay()?.recording)) {
                let place = SealedAs::JournalPart(run.id, recording.id, recording.stored);
                let part = self.sealer.seal_bytes(&place.name(), &recording.entries[recording.stored..])?;
                sealed.parts.push((recording.id, recording.stored, part));
                bytes += recording.length;
            }
        } else if run.row.revision > 0 && !run.has_ended() {
            // It keeps its last snapshot.
            bytes = run.row.bytes as usize + added;
        }
        Ok(Sealed { bytes: bytes as i64, ..sealed })
    }

    fn seal_with_brief<T: Serialize>(
        &self,
        place: &SealedAs,
        whole: &T,
        brief: impl FnOnce() -> T,
    ) -> Result<[Vec<u8>; 2]> {
        let whole = self.seal_record(place, whole)?;
        let brief = if whole.len() > BRIEF_FROM_BYTES { self.seal_record(place, &brief())? } else { Vec::new() };
        Ok([brief, whole])
    }

    fn seal_record(&self, place: &SealedAs, value: &impl Serialize) -> Result<Vec<u8>> {
        self.sealer.seal_bytes(&place.name(), &format::encode(value).map_err(broken)?)
    }

    fn write_revision(&self, sql: &mut dyn Sql, run: &Run, sealed: &Sealed, saving: &Saving) -> Result<Saved> {
        if let Some(call) = saving.call
            && let Some(mut row) = sql.query(repeats::FIND, &[call.call.as_str().into()])?.pop()
        {
            return row.run_id().map(Saved::SameCall);
        }
        let saved = if run.row.revision == 0 {
            self.insert(sql, run, sealed, saving)
        } else {
            self.update(sql, run, sealed, saving)
        }?;
        if !matches!(saved, Saved::Yes) {
            return Ok(saved);
        }
        note_tools(sql, run)?;
        for (number, both) in &sealed.moments {
            let [brief, whole] = both.clone().map(Cell::Bytes);
            sql.execute(
                "INSERT INTO moments VALUES ($1, $2, $3, $4)",
                &[run.id.into(), i64::from(*number).into(), brief, whole],
            )?;
        }
        if let Some(wait) = run.open_wait().filter(|_| saving.snapshot.is_some()) {
            sql.execute("INSERT INTO waits VALUES ($1, $2)", &[wait.id.as_str().into(), run.id.into()])?;
            write_snapshot(sql, run, sealed)?;
            keep_plugins(sql, run, saving)?;
            saving.call.map_or(Ok(()), |call| repeats::add(sql, call, run.id, true))?;
        }
        saving.remembered.map_or(Ok(()), |remembered| self.remember(sql, remembered))?;
        self.queue(sql, run, saving.notices)?;
        if run.has_ended() && run.timeline.waits > 0 {
            sql.execute("DELETE FROM remembered WHERE run = $1", &[run.id.into()])?;
            sql.execute("DELETE FROM checkpoints WHERE run = $1", &[run.id.into()])?;
            sql.execute("DELETE FROM journal_parts WHERE run = $1", &[run.id.into()])?;
            for PluginVersion { digest, .. } in &run.plugins {
                sql.execute(
                    "DELETE FROM plugin_uses WHERE digest = $1 AND run = $2",
                    &[digest.as_str().into(), run.id.into()],
                )?;
            }
        }
        Ok(Saved::Yes)
    }

    fn insert(&self, sql: &mut dyn Sql, run: &Run, sealed: &Sealed, saving: &Saving) -> Result<Saved> {
        if let Some(key) = run.row.retry_key.as_deref()
            && let Some(mut row) = sql.query("SELECT id FROM runs WHERE retry_key = $1", &[key.into()])?.pop()
        {
            return row.run_id().map(Saved::SameKey);
        }
        let count = "INSERT INTO tenants VALUES ($1, 1, $2) ON CONFLICT (id)
            DO UPDATE SET open_runs = tenants.open_runs + 1, bytes = tenants.bytes + $2
            WHERE tenants.open_runs < $3 AND tenants.bytes < $4";
        let values =
            [run.tenant.as_str().into(), sealed.bytes.into(), i64::from(saving.open_runs).into(), saving.space_cell()];
        if saving.open_runs == 0 || sql.execute(count, &values)? == 0 {
            return Ok(Saved::Full(if lacks_space(sql, run, saving)? { Full::Space } else { Full::OpenRuns }));
        }
        sql.execute(
            "INSERT INTO runs VALUES ($1, $2, $3, $4 + 1, $5, $6, $7, $8, $9, $10, $11)",
            &self.cells(run, sealed),
        )?;
        Ok(Saved::Yes)
    }

    fn update(&self, sql: &mut dyn Sql, run: &Run, sealed: &Sealed, saving: &Saving) -> Result<Saved> {
        if saving.space.is_some() && lacks_space(sql, run, saving)? {
            return Ok(Saved::Full(Full::Space));
        }
        let update = "UPDATE runs SET state = $3, revision = $4 + 1, owner = $5, retry_key = $6, due_at = $7,
            scope = $8, bytes = $9, sealed_brief = $10, sealed = $11
            WHERE id = $1 AND tenant = $2 AND revision = $4";
        if sql.execute(update, &self.cells(run, sealed))? == 0 {
            return Ok(Saved::Superseded);
        }
        if run.has_ended() || sealed.bytes != run.row.bytes {
            count(sql, run.tenant.as_str().into(), -i64::from(run.has_ended()), sealed.bytes - run.row.bytes)?;
        }
        Ok(Saved::Yes)
    }

    fn cells(&self, run: &Run, sealed: &Sealed) -> [Cell; 11] {
        let [brief, whole] = sealed.run.clone().map(Cell::Bytes);
        [
            run.id.into(),
            run.tenant.as_str().into(),
            Cell::Text(run.phase().as_shown().to_string()),
            run.row.revision.into(),
            run.phase().host().into(),
            run.row.retry_key.as_deref().into(),
            millis(run.due_at).into(),
            self.scope_tag(run.scope.as_deref()).as_deref().into(),
            sealed.bytes.into(),
            brief,
            whole,
        ]
    }
}

impl Saving<'_> {
    fn space_cell(&self) -> Cell {
        self.space.and_then(|bytes| bytes.try_into().ok()).unwrap_or(i64::MAX).into()
    }
}

fn lacks_space(sql: &mut dyn Sql, run: &Run, saving: &Saving) -> Result<bool> {
    let values = [run.tenant.as_str().into(), saving.space_cell()];
    Ok(!sql.query("SELECT 1 FROM tenants WHERE id = $1 AND bytes >= $2", &values)?.is_empty())
}

/// Adds to what a tenant has.
pub(in crate::store) fn count(sql: &mut dyn Sql, tenant: Cell, open_runs: i64, bytes: i64) -> Result<()> {
    let update = "UPDATE tenants SET open_runs = open_runs + $2, bytes = bytes + $3 WHERE id = $1";
    sql.execute(update, &[tenant, open_runs.into(), bytes.into()]).map(drop)
}

/// Whether a commit went through although its reply was lost. No two sealings are alike, and only
/// the host that began a run can store its first revision.
fn has_landed(sql: &mut dyn Sql, run: &Run, sealed: &[u8]) -> Result<bool> {
    let row = sql.query("SELECT sealed FROM runs WHERE id = $1", &[run.id.into()])?.pop();
    row.map_or(Ok(false), |mut row| Ok(run.row.revision == 0 || row.bytes()? == sealed))
}

fn write_snapshot(sql: &mut dyn Sql, run: &Run, sealed: &Sealed) -> Result<()> {
    sql.execute(
        "INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET sealed = excluded.sealed",
        &[run.id.into(), Cell::Bytes(sealed.snapshot.clone())],
    )?;
    // The journals of nested calls that have ended are never replayed.
    for mut row in sql.query("SELECT journal FROM journal_parts WHERE run = $1 AND start = 0", &[run.id.into()])? {
        let journal = row.integer()?;
        if sealed.parts.iter().all(|(id, ..)| *id != journal) {
            sql.execute("DELETE FROM journal_parts WHERE run = $1 AND journal = $2", &[run.id.into(), journal.into()])?;
        }
    }
    for (journal, start, part) in &sealed.parts {
        // A caller whose callee waits again has nothing new.
        let add = "INSERT INTO journal_parts VALUES ($1, $2, $3, $4)
            ON CONFLICT (run, journal, start) DO UPDATE SET sealed = excluded.sealed";
        sql.execute(add, &[run.id.into(), (*journal).into(), (*start as i64).into(), Cell::Bytes(part.clone())])?;
    }
    Ok(())
}

fn keep_plugins(sql: &mut dyn Sql, run: &Run, saving: &Saving) -> Result<()> {
    for plugin in &run.plugins {
        let digest = Cell::from(plugin.digest.as_str());
        if sql.query("SELECT 1 FROM plugins WHERE digest = $1", std::slice::from_ref(&digest))?.is_empty() {
            let wasm = Cell::Bytes((saving.read_plugin)(plugin)?);
            sql.execute("INSERT INTO plugins VALUES ($1, $2) ON CONFLICT DO NOTHING", &[digest.clone(), wasm])?;
        }
        let used = "INSERT INTO plugin_uses (run, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        sql.execute(used, &[run.id.into(), digest])?;
    }
    Ok(())
}
