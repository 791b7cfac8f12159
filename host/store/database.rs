//! The little that the store needs of a database.

use super::{broken, unavailable};
use crate::tool::{Error, ErrorKind, Result, RunId};
use std::time::Duration;

pub(super) trait Database: Send + Sync {
    /// Runs `work` in one transaction, which is durable once this returns `Ok`.
    fn write(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()>;

    /// As [`Self::write`], unless another host has the database open. None can open it meanwhile.
    fn write_alone(&self, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()>;

    /// All use fails once `key_check` holds anything else.
    fn expect_key(&self, check: Vec<u8>);

    /// Takes what was deleted out of the database's files, as far as a client can.
    fn scrub(&self) -> Result<()>;

    /// Runs one query outside any transaction.
    fn read(&self, statement: &str, values: &[Cell]) -> Result<Vec<Row>>;

    /// A `CREATE` statement in this database's dialect.
    fn definition(&self, statement: &str) -> String;

    /// Makes every other transaction that calls this wait until this one has ended.
    fn exclude_others(&self, sql: &mut dyn Sql) -> Result<()>;

    /// How long a write that has failed is worth trying again.
    fn outage_to_ride_out(&self) -> Duration;

    /// Tells the hosts on other machines.
    fn announce(&self, news: &str) -> Result<()>;

    fn host_id(&self) -> &str;

    /// Whether that host still has this database open.
    fn is_alive(&self, host_id: &str) -> bool;
}

/// Statements name their values `$1`, `$2` and so on.
pub(super) trait Sql {
    /// Returns how many rows changed.
    fn execute(&mut self, statement: &str, values: &[Cell]) -> Result<u64>;

    fn query(&mut self, statement: &str, values: &[Cell]) -> Result<Vec<Row>>;
}

impl dyn Database + '_ {
    pub fn transaction<T>(&self, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        self.write(&mut |sql| {
            result = work.take().map(|work| work(sql)).transpose()?;
            Ok(())
        })?;
        result.ok_or_else(|| unavailable("the transaction did not run"))
    }
}

/// Some of a table's rows, however many. They are read a few at a time, as each can have megabytes.
pub(super) struct Rows<'r> {
    pub table: &'r str,
    /// The columns of the primary key.
    pub key: &'r str,
    pub columns: &'r str,
    pub test: &'r str,
}

impl Rows<'_> {
    /// Sets `column` to what `make` gives for each row, if it gives anything.
    pub fn replace(
        &self,
        sql: &mut dyn Sql,
        column: &str,
        mut make: impl FnMut(Row) -> Result<Option<Cell>>,
    ) -> Result<()> {
        let Self { table, key, columns, test } = self;
        let width = key.split(',').count();
        let values = placeholders(width);
        let update = format!("UPDATE {table} SET {column} = ${} WHERE ({key}) = ({values})", width + 1);
        let mut last = Vec::new();
        loop {
            let after = if last.is_empty() { String::new() } else { format!("AND ({key}) > ({values})") };
            let select = format!("SELECT {key}, {columns} FROM {table} WHERE {test} {after} ORDER BY {key} LIMIT 32");
            let rows = sql.query(&select, &last)?;
            if rows.is_empty() {
                return Ok(());
            }
            for mut row in rows {
                last = row.0.by_ref().take(width).collect();
                if let Some(cell) = make(row)? {
                    sql.execute(&update, &Vec::from_iter(last.iter().cloned().chain([cell])))?;
                }
            }
        }
    }
}

/// `$1, $2` and so on.
pub(super) fn placeholders(count: usize) -> String {
    Vec::from_iter((1..=count).map(|number| format!("${number}"))).join(", ")
}

#[derive(Clone, Debug)]
pub(super) enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<RunId> for Cell {
    fn from(id: RunId) -> Self {
        Self::Text(id.to_string())
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Option<&str>> for Cell {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Null, Self::from)
    }
}

/// Gives up its cells from left to right.
pub(super) struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    pub fn integer(&mut self) -> Result<i64> {
        let Some(Cell::Integer(number)) = self.0.next() else { return Err(damaged()) };
        Ok(number)
    }

    pub fn text(&mut self) -> Result<String> {
        self.optional_text().ok_or_else(damaged)
    }

    pub fn run_id(&mut self) -> Result<RunId> {
        self.text()?.parse().map_err(|_| damaged())
    }

    pub fn optional_text(&mut self) -> Option<String> {
        let Some(Cell::Text(text)) = self.0.next() else { return None };
        Some(text)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let Some(Cell::Bytes(bytes)) = self.0.next() else { return Err(damaged()) };
        Ok(bytes)
    }
}

pub(super) fn not_alone(others: usize) -> Error {
    ErrorKind::Conflict.because(format!(
        "the store is open in {others} other process(es); stop every `witfold serve`, `witfold mcp` and program that uses this project"
    ))
}

pub(super) fn damaged() -> Error {
    broken("a record in it is damaged; restore the database from a backup")
}
