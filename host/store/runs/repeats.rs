//! The calls whose runs have waited, and whose callers have not been given the outcome.

use crate::format::snapshot::{Continuation, PausedCall};
use crate::store::Store;
use crate::store::database::Sql;
use crate::tool::{Context, Result, RunId};
use serde_json::{Value, json};

pub(super) const FIND: &str = "SELECT run FROM repeats WHERE call = $1";

/// Tags for a call with all that tells it from another, and for its caller alone.
pub(crate) struct CallKey {
    pub call: String,
    pub caller: String,
}

impl Store {
    /// A model's retry differs in its call id, its messages and its MCP metadata, so those are left out.
    pub fn fingerprint(&self, context: &Context, call: Value) -> String {
        let Context { tenant, scope, request, claimed, agent, workflow, .. } = context;
        let agent = agent.as_ref().map(|agent| (&agent.thread_id, &agent.resource_id));
        self.tag(json!([tenant, scope, call, request, claimed, agent, workflow]))
    }

    /// The same for all calls that one approval would cover. `None` for a call that has begun to run.
    pub fn key_of_held(&self, context: &Context, call: &PausedCall) -> Option<String> {
        let Continuation::Start(input) = &call.continuation else { return None };
        Some(self.fingerprint(context, json!([call.name, call.plugin, input])))
    }

    pub fn is_held_already(&self, context: &Context, call: &PausedCall) -> Result<bool> {
        let key = self.key_of_held(context, call);
        let select = "SELECT 1 FROM runs WHERE retry_key = $1 AND state = 'waiting'";
        Ok(!self.database.read(select, &[key.as_deref().into()])?.is_empty())
    }

    /// Keys are kept apart as runs are: by tenant, and by a credential's scope.
    pub fn tag_of_key(&self, context: &Context, key: &str) -> String {
        self.tag(json!(["idempotency key", context.tenant, context.scope, key]))
    }

    #[cfg(feature = "server")]
    pub fn run_of_key(&self, context: &Context, key: &str) -> Result<Option<RunId>> {
        let tag = self.tag_of_key(context, key);
        let found = self.database.read("SELECT id FROM runs WHERE retry_key = $1", &[tag.as_str().into()])?.pop();
        found.map(|mut row| row.run_id()).transpose()
    }

    pub fn run_of_call(&self, key: &CallKey) -> Result<Option<RunId>> {
        self.database.read(FIND, &[key.call.as_str().into()])?.pop().map(|mut row| row.run_id()).transpose()
    }

    /// For a call that joins a run which another began.
    pub fn add_call(&self, key: &CallKey, run: RunId) -> Result<()> {
        self.database.transaction(|sql| add(sql, key, run, false))
    }

    /// From now on, the same call by this caller is a new run, if this one has ended.
    pub fn forget_calls(&self, run: RunId, caller: &str) -> Result<()> {
        let ended = "FROM repeats WHERE run = $1 AND caller = $2
            AND EXISTS (SELECT 1 FROM runs WHERE id = $1 AND state IN ('done', 'failed'))";
        let values = [run.into(), caller.into()];
        if !self.database.read(&format!("SELECT 1 {ended}"), &values)?.is_empty() {
            self.database.transaction(|sql| sql.execute(&format!("DELETE {ended}"), &values))?;
        }
        Ok(())
    }
}

/// Of two hosts that add an `is_only` call at once, one fails, and finds the other's when it tries again.
pub(super) fn add(sql: &mut dyn Sql, CallKey { call, caller }: &CallKey, run: RunId, is_only: bool) -> Result<()> {
    let insert =
        format!("INSERT INTO repeats VALUES ($1, $2, $3) {}", if is_only { "" } else { "ON CONFLICT DO NOTHING" });
    sql.execute(&insert, &[call.as_str().into(), run.into(), caller.as_str().into()]).map(drop)
}
