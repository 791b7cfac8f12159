//! Encrypts every record anew with another key, in one transaction.

use super::database::{Cell, Rows, Sql};
use super::key::KeyHolder;
use super::sealing::Sealer;
use super::{LazyStore, Store};
use crate::tool::{ErrorKind, Result};
use serde::Serialize;

struct SealedColumn {
    table: &'static str,
    /// The table's primary key.
    key: &'static str,
    column: &'static str,
    /// What the record is bound to, as an SQL expression.
    place: &'static str,
}

const fn sealed(table: &'static str, key: &'static str, column: &'static str, place: &'static str) -> SealedColumn {
    SealedColumn { table, key, column, place }
}

const SEALED: [SealedColumn; 13] = [
    sealed("runs", "id", "sealed", "'run ' || id"),
    sealed("runs", "id", "sealed_brief", "'run ' || id"),
    sealed("checkpoints", "run", "sealed", "'checkpoint ' || run"),
    sealed("moments", "run, number", "sealed", "'moment ' || run || ' ' || number"),
    sealed("moments", "run, number", "sealed_brief", "'moment ' || run || ' ' || number"),
    sealed("journal_parts", "run, journal, start", "sealed", "'journal ' || run || ' ' || journal || ' ' || start"),
    sealed("remembered", "id", "sealed", "'remembered ' || id"),
    sealed("notices", "id", "sealed", "'notice ' || id"),
    sealed("secrets", "tenant, name", "sealed", "'secret ' || name || ' ' || tenant"),
    sealed("tokens", "hash", "sealed", "'token ' || hash"),
    sealed("memories", "tenant, owner", "sealed", "'memory of ' || owner || ' ' || tenant"),
    sealed("search_wishes", "id", "sealed", "'wish ' || space"),
    sealed("search_wishes", "id", "sealed_text", "'text ' || id"),
];

#[derive(Default, Serialize)]
pub(crate) struct Rotated {
    pub records: u64,
    /// Left as they were.
    pub damaged: u64,
    /// Otherwise the operator has it, for the variable.
    pub key_is_in_file: bool,
}

impl LazyStore {
    /// On a connection of its own, so it is refused once this host has opened the store, as it is beside any other.
    pub fn rotate_key(&self, skip_damaged: bool) -> Result<Rotated> {
        if !self.exists() {
            return Err(ErrorKind::NotFound.because("this project has no store yet, and so no key"));
        }
        let (Store { database, sealer: old, .. }, keys) = (self.connect()?, self.key_holder());
        let mut rotated = Rotated { key_is_in_file: matches!(keys, KeyHolder::File(_)), ..Rotated::default() };
        database.write_alone(&mut |sql| {
            let new = old.with_key(&keys.make_next()?);
            for column in &SEALED {
                column.reseal(sql, (&old, &new), skip_damaged, &mut rotated)?;
            }
            new.store_check(sql).map(drop)
        })?;
        keys.switch_to_next()?;
        let scrubbed = database.scrub();
        scrubbed
            .map_err(|error| error.about("the key is changed, but free space may hold records under the old one"))?;
        Ok(rotated)
    }
}

impl SealedColumn {
    fn reseal(
        &self,
        sql: &mut dyn Sql,
        (old, new): (&Sealer, &Sealer),
        skip_damaged: bool,
        rotated: &mut Rotated,
    ) -> Result<()> {
        let Self { table, key, column, place } = self;
        let rows = Rows { table, key, columns: &format!("{place}, {column}"), test: &format!("length({column}) > 0") };
        rows.replace(sql, column, |mut row| {
            let place = row.text()?;
            match row.bytes().ok().and_then(|sealed| old.open(&place, &sealed)) {
                Some(plain) => {
                    rotated.records += 1;
                    Ok(Some(Cell::Bytes(new.seal_bytes(&place, &plain)?)))
                }
                None if skip_damaged => {
                    rotated.damaged += 1;
                    Ok(None)
                }
                None => Err(ErrorKind::HostError.because(format!(
                    "the key is not changed, as the record {place:?} is damaged; restore the database from a backup, or add --skip-damaged"
                ))),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::database::Database;
    use crate::store::{migrations, sqlite};

    #[test]
    fn no_sealed_column_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let database = sqlite::Sqlite::open(&folder.path().join("db"), folder.path().join("hosts")).unwrap();
        migrations::migrate(&database).unwrap();
        let select = "SELECT t.name || '.' || c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' AND c.type = 'BYTEA' AND t.name NOT IN ('key_check', 'plugins') ORDER BY 1";
        let stored = database.read(select, &[]).unwrap().into_iter().map(|mut row| row.text().unwrap());
        let mut known = SEALED.map(|it| format!("{}.{}", it.table, it.column));
        known.sort();
        assert_eq!(Vec::from_iter(stored), known);
    }
}
