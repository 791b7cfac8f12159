//! Chooses, counts and pages runs by their open columns.

use super::Detail;
use crate::format::run::{Run, RunState};
use crate::store::Store;
use crate::store::database::{Cell, Sql};
use crate::tool::{Result, RunId, TenantId};

/// No index finds a part of a text, so a search looks at only this many runs.
const MOST_SEARCHED: u32 = 50_000;

/// Chooses a page of runs.
#[derive(Clone, Debug)]
pub struct RunFilter {
    /// Only this tenant's.
    pub tenant: Option<TenantId>,
    /// Only those in this state.
    pub state: Option<RunState>,
    /// Only those that have this text in their id, their tool's name or that of the tool that waits.
    pub search: Option<String>,
    /// Only those older than this one: the last of the page before.
    pub before: Option<RunId>,
    /// Only those newer than this one: with `oldest_first`, the last of the page before.
    pub since: Option<RunId>,
    /// Otherwise the newest come first.
    pub oldest_first: bool,
    /// At most this many.
    pub limit: u32,
}

impl Default for RunFilter {
    fn default() -> Self {
        Self { tenant: None, state: None, search: None, before: None, since: None, oldest_first: false, limit: 50 }
    }
}

#[derive(Default)]
pub(crate) struct RunPage {
    pub runs: Vec<Run>,
    pub unreadable: Vec<RunId>,
    /// The page's last run, if there may be a further page.
    pub next: Option<RunId>,
}

/// A `WHERE` clause with its values.
struct Clause(String, Vec<Cell>);

impl Clause {
    /// `test` has a `?` for the value.
    fn and(mut self, test: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.1.push(Cell::Text(value.to_string()));
            self.0 = format!("{} AND {}", self.0, test.replace('?', &format!("${}", self.1.len())));
        }
        self
    }
}

impl RunFilter {
    /// For all pages together.
    fn matches(&self, scope: Option<String>) -> Clause {
        // Written out, so that the index of waiting runs can be chosen.
        let state = self.state.map_or("WHERE 1 = 1".into(), |state| format!("WHERE state = '{state}'"));
        let clause = Clause(state, Vec::new()).and("tenant = ?", self.tenant.as_ref()).and("scope = ?", scope);
        let Some(text) = self.search.as_deref().map(str::trim).filter(|text| !text.is_empty()) else { return clause };
        if let Ok(id) = text.parse::<RunId>() {
            return clause.and("id = ?", Some(id));
        }
        let newest = format!("SELECT id FROM runs {} ORDER BY id DESC LIMIT {MOST_SEARCHED}", clause.0);
        let found = format!(
            "id IN (SELECT id FROM ({newest}) AS newest
            WHERE id LIKE ? ESCAPE '!' OR (SELECT tools FROM run_tools WHERE run = newest.id) LIKE ? ESCAPE '!')"
        );
        clause.and(&found, Some(format!("%{}%", literally(&text.to_lowercase()))))
    }

    fn page(&self, scope: Option<String>) -> Clause {
        let Clause(test, values) = self.matches(scope).and("id < ?", self.before).and("id > ?", self.since);
        let order = if self.oldest_first { "ASC" } else { "DESC" };
        let clause = format!("{test} ORDER BY id {order} LIMIT ${}", values.len() + 1);
        Clause(clause, [values, vec![i64::from(self.limit).into()]].concat())
    }
}

/// For a `LIKE` with `ESCAPE '!'`.
fn literally(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// In the transaction that stores the run.
pub(super) fn note_tools(sql: &mut dyn Sql, run: &Run) -> Result<()> {
    let upsert = "INSERT INTO run_tools VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET tools = $2
        WHERE COALESCE(run_tools.tools, '') <> $2";
    sql.execute(upsert, &[run.id.into(), tools_of(run)]).map(drop)
}

fn tools_of(run: &Run) -> Cell {
    let waiting = run.open_wait().map_or("", |wait| &wait.tool);
    Cell::Text(format!("{} {waiting}", run.tool).to_lowercase().replace('\0', ""))
}

impl Store {
    /// Only the runs of `scope`, if one is given.
    pub fn runs(&self, filter: &RunFilter, scope: Option<&str>, detail: Detail) -> Result<RunPage> {
        let Clause(clause, values) = filter.page(self.scope_tag(scope));
        self.read_page(&clause, &values, filter.limit, detail)
    }

    /// Makes up to `limit` runs of an earlier format found by their tools.
    pub fn note_tools_of_old_runs(&self, limit: u32) -> Result<()> {
        let old = "WHERE id IN (SELECT run FROM run_tools WHERE tools IS NULL LIMIT $1)";
        let page = self.read_page(old, &[i64::from(limit).into()], limit, Detail::Brief)?;
        let unreadable = page.unreadable.iter().map(|id| [(*id).into(), "".into()]);
        let rows = Vec::from_iter(page.runs.iter().map(|run| [run.id.into(), tools_of(run)]).chain(unreadable));
        if rows.is_empty() {
            return Ok(());
        }
        let update = "UPDATE run_tools SET tools = $2 WHERE run = $1 AND tools IS NULL";
        self.database.transaction(|sql| rows.iter().try_for_each(|row| sql.execute(update, row).map(drop)))
    }

    /// How many runs all of the filter's pages have, up to `most`.
    #[cfg(any(feature = "server", feature = "telemetry"))]
    pub fn count_runs(&self, filter: &RunFilter, scope: Option<&str>, most: u32) -> Result<u64> {
        let Clause(clause, values) = filter.matches(self.scope_tag(scope));
        self.count_rows(&format!("SELECT 1 FROM runs {clause} LIMIT {most}"), &values)
    }

    #[cfg(any(feature = "server", feature = "telemetry"))]
    pub(in crate::store) fn count_rows(&self, select: &str, values: &[Cell]) -> Result<u64> {
        let row = self.database.read(&format!("SELECT COUNT(*) FROM ({select}) AS counted"), values)?.pop();
        row.map_or(Ok(0), |mut row| row.integer()).map(i64::unsigned_abs)
    }

    /// The ids and revisions of a page, which are far quicker to read than the page.
    #[cfg(feature = "server")]
    pub fn revisions(&self, filter: &RunFilter, scope: Option<&str>) -> Result<Vec<(String, i64)>> {
        let Clause(clause, values) = filter.page(self.scope_tag(scope));
        let rows = self.database.read(&format!("SELECT id, revision FROM runs {clause}"), &values)?;
        rows.into_iter().map(|mut row| Ok((row.text()?, row.integer()?))).collect()
    }

    /// Those that have had stored runs, and begin with `prefix` in any case. The busiest come first.
    #[cfg(feature = "server")]
    pub fn tenants(&self, prefix: &str, limit: u32) -> Result<Vec<String>> {
        let select =
            "SELECT id FROM tenants WHERE lower(id) LIKE lower($1) ESCAPE '!' ORDER BY open_runs DESC, id LIMIT $2";
        let rows = self.database.read(select, &[Cell::Text(literally(prefix) + "%"), i64::from(limit).into()])?;
        rows.into_iter().map(|mut row| row.text()).collect()
    }

    fn read_page(&self, clause: &str, values: &[Cell], limit: u32, detail: Detail) -> Result<RunPage> {
        let mut page = RunPage::default();
        for (mut row, count) in self.database.read(&detail.select_runs(clause), values)?.into_iter().zip(1..) {
            let id = row.run_id()?;
            match self.read_run(id, row, detail) {
                Ok(run) => page.runs.push(run),
                Err(_) => page.unreadable.push(id),
            }
            page.next = (count == limit).then_some(id);
        }
        Ok(page)
    }
}
