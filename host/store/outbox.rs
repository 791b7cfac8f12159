//! The notices that have not arrived yet. Each is stored with the change that it tells of, and takes
//! its tenant's space until it has gone.

use super::Store;
use super::database::{Cell, Sql};
use super::runs::{count, millis};
use crate::format::notice::Notice;
use crate::format::run::Run;
use crate::policy::Receiver;
use crate::tool::Result;
use std::time::SystemTime;

/// What a notice costs besides its contents.
const ROW_COST: i64 = 256;

pub(crate) struct Addressed<'a> {
    pub receiver: &'a Receiver,
    pub notice: Notice,
}

pub(crate) struct Queued {
    /// The same for each try.
    pub id: String,
    pub tenant: String,
    /// How often it has been taken.
    pub tries: i64,
    /// `None` if its record is damaged.
    pub notice: Option<Notice>,
}

impl Store {
    /// In the transaction that stores the run's next revision.
    pub(super) fn queue(&self, sql: &mut dyn Sql, run: &Run, notices: &[Addressed]) -> Result<()> {
        let mut added = 0;
        for (Addressed { receiver, notice }, index) in notices.iter().zip(0..) {
            let id = format!("msg_{}", hex::encode(rand::random::<[u8; 16]>()));
            let sealed = self.sealer.seal(&place(&id), notice)?;
            let bytes = ROW_COST + sealed.len() as i64;
            let row = [
                Cell::Text(id),
                self.receiver_tag(receiver),
                run.tenant.as_str().into(),
                run.id.into(),
                (run.row.revision << 32 | index).into(),
                millis(notice.at).into(),
                bytes.into(),
                Cell::Bytes(sealed),
            ];
            sql.execute("INSERT INTO notices VALUES ($1, $2, $3, $4, $5, $6, $6, 0, $7, $8)", &row)?;
            added += bytes;
        }
        if added > 0 { count(sql, run.tenant.as_str().into(), 0, added) } else { Ok(()) }
    }

    /// Those of the tenants that sort after `tenant`. Of a run's notices, only the earliest is due.
    pub fn due_notices(&self, receiver: &Receiver, tenant: &str, limit: u32) -> Result<Vec<Queued>> {
        let select =
            "SELECT id, tenant, tries, sealed FROM notices WHERE receiver = $1 AND tenant > $2 AND due_at <= $3
            AND NOT EXISTS (
                SELECT 1 FROM notices AS earlier
                WHERE earlier.run = notices.run AND earlier.receiver = $1 AND earlier.number < notices.number
            ) ORDER BY tenant, due_at LIMIT $4";
        let values =
            [self.receiver_tag(receiver), tenant.into(), millis(SystemTime::now()).into(), i64::from(limit).into()];
        let rows = self.database.read(select, &values)?.into_iter();
        rows.map(|mut row| {
            let (id, tenant, tries) = (row.text()?, row.text()?, row.integer()?);
            let notice = row.bytes().and_then(|sealed| self.sealer.unseal(&place(&id), &sealed)).ok();
            Ok(Queued { id, tenant, tries, notice })
        })
        .collect()
    }

    /// Returns those that no other host was quicker to take. They are due again at `until`, in case this host dies.
    pub fn take_notices(&self, due: Vec<Queued>, until: SystemTime) -> Result<Vec<Queued>> {
        let update = "UPDATE notices SET tries = $2 + 1, due_at = $3 WHERE id = $1 AND tries = $2";
        self.database.transaction(|sql| {
            let mut taken = Vec::new();
            for queued in due {
                if sql.execute(update, &[queued.id.as_str().into(), queued.tries.into(), millis(until).into()])? > 0 {
                    taken.push(Queued { tries: queued.tries + 1, ..queued });
                }
            }
            Ok(taken)
        })
    }

    /// Each notice is tried again at its time, or is done with if it has none.
    pub fn settle_notices(&self, tried: &[(&Queued, Option<SystemTime>)]) -> Result<()> {
        self.database.transaction(|sql| {
            for (Queued { id, .. }, again_at) in tried {
                match again_at {
                    None => remove(sql, "id = $1", id.as_str().into())?,
                    Some(time) => sql.execute(
                        "UPDATE notices SET due_at = $2 WHERE id = $1",
                        &[id.as_str().into(), millis(*time).into()],
                    )?,
                };
            }
            Ok(())
        })
    }

    /// Returns how many there were.
    pub fn give_up_notices(&self, made_before: SystemTime) -> Result<u64> {
        let time = [millis(made_before).into()];
        if self.database.read("SELECT 1 FROM notices WHERE made_at < $1 LIMIT 1", &time)?.is_empty() {
            return Ok(0);
        }
        let [time] = time;
        self.database.transaction(|sql| remove(sql, "made_at < $1", time))
    }

    #[cfg(feature = "telemetry")]
    pub fn count_notices(&self) -> Result<u64> {
        self.count_rows("SELECT 1 FROM notices", &[])
    }

    /// By its URL as it is written, so that a new secret is used for the notices that are queued.
    fn receiver_tag(&self, receiver: &Receiver) -> Cell {
        Cell::Text(self.tag(serde_json::json!(["receiver", receiver.url.unfilled()])))
    }
}

fn remove(sql: &mut dyn Sql, condition: &str, value: Cell) -> Result<u64> {
    let rows = sql.query(&format!("DELETE FROM notices WHERE {condition} RETURNING tenant, bytes"), &[value])?;
    let removed = rows.len() as u64;
    for mut row in rows {
        count(sql, Cell::Text(row.text()?), 0, -row.integer()?)?;
    }
    Ok(removed)
}

fn place(id: &str) -> String {
    format!("notice {id}")
}
