//! The pipeline's step for a call that needs approval.

use super::audit::AuditRecord;
use super::{Broker, Position};
use crate::call::{Attempt, BoundTool, Pause, Stop};
use crate::policy::Unevaluated;
use crate::tool::{Remembered, Result};
use serde_json::Value;
use std::time::SystemTime;

impl Broker {
    /// Gives the input back if an earlier yes covers the call, and otherwise stops it.
    pub(super) fn hold(
        &self,
        Position { attempt, caller }: Position,
        tool: &BoundTool,
        input: Value,
        rule: Option<Unevaluated>,
        record: &mut AuditRecord,
    ) -> Result<Value, Stop> {
        let (held, limits) =
            (Pause::for_approval(tool, input, rule), caller.map_or(&tool.limits, |it| it.limits_of_run()));
        // Such a call joins the identical one that is held. Otherwise approving that one would do it a second time.
        let may_join = caller.is_none() && attempt.store_gate.get().is_none();
        if let Some(remembered) = self.remembered_for(attempt, tool)?
            && !(may_join && self.store.open()?.is_held_already(&attempt.context, &held.call)?)
        {
            attempt.tally.lock().check_not_declined(&held.wait, limits)?;
            record.set_remembered(&remembered);
            return Ok(held.wait.input);
        }
        attempt.tally.lock().check_may_wait(&held.wait, limits)?;
        Err(Stop::Waiting(held.into()))
    }

    fn remembered_for(&self, attempt: &Attempt, tool: &BoundTool) -> Result<Option<Remembered>> {
        let (name, longest) = (&tool.spec.name, tool.policy.longest_approval(&tool.spec.name));
        if longest.is_none() && !attempt.is_resumed() {
            return Ok(None);
        }
        // The operator may allow less than when it was given.
        let is_allowed = |it: &Remembered| {
            it.expires_at.is_none() || longest.is_some_and(|longest| SystemTime::now() < it.given_at + longest)
        };
        let found = self.store.open()?.remembered_for(&attempt.context.tenant, name, &tool.digest(), attempt.run)?;
        Ok(found.into_iter().filter(is_allowed).max_by_key(|it| it.given_at))
    }
}
