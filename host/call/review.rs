//! What becomes of a reviewed call's changes once its tool has ended well.

use super::checkpoint::{Finished, new_wait, note_on};
use super::{Checkpoint, Frame, Paused, Stop};
use crate::files::FileError;
use crate::format::files::FileState;
use crate::format::staging::Plan;
use crate::support::blocking;
use crate::tool::{Error, ErrorKind, Output, Result, WaitKind};

impl Frame {
    pub fn is_reviewed(&self) -> bool {
        self.stage.is_some()
    }

    /// Returns the output if nothing has changed, or the operator's rule lets the changes through.
    pub async fn review(&self, output: Output) -> Result<Output, Stop> {
        let Some((stage, authority)) = self.stage.as_ref().zip(self.tool.authority.as_ref()) else { return Ok(output) };
        let Some(report) = self.files().report(stage).map_err(explain)? else { return Ok(output) };
        let (policy, context) = (&self.tool.policy, &self.attempt.context);
        let is_let_through =
            blocking(|| policy.applies_unasked(&authority.plugin, &self.input, context, || report.for_rule()));
        if is_let_through == Ok(true) {
            // The tool may have had other effects, so this must not invite a retry.
            let is_final = |error: Error| {
                if error.kind == ErrorKind::Busy { ErrorKind::Timeout.because(error.message) } else { error }
            };
            self.apply(&report.plan).await.map_err(is_final)?;
            return Ok(output);
        }
        let mut changes = blocking(|| report.for_person());
        changes.not_held_back = authority.beyond_review();
        let (name, note) = (&self.tool.spec.name, note_on(is_let_through.err()));
        let message = format!("{name} has changes to review: {}.{note}", changes.summary());
        let wait = new_wait(&self.tool, &self.input, WaitKind::Changes, message, serde_json::json!(changes), None);
        self.attempt.tally.lock().check_may_wait(&wait, self.limits_of_run())?;
        let plan = report.keep(stage).map_err(explain)?;
        let finished = Some(Finished { output, plan }.into());
        let checkpoint = Checkpoint { finished, ..Checkpoint::new(&self.tool, serde_json::Value::Null, None) };
        Err(Stop::Waiting(Paused { wait, checkpoint, footprint: FileState::default() }.into()))
    }

    pub async fn apply(&self, plan: &Plan) -> Result<()> {
        self.files().apply(plan, self.attempt.id, || self.journal.before_effect()).await.map_err(reason_for)
    }
}

/// For a call whose tool has run, and which cannot be taken up again.
pub(super) fn explain(error: FileError) -> Error {
    reason_for(error).without_retry()
}

fn reason_for(error: FileError) -> Error {
    if let FileError::Failed(_) = error {
        error.into_reason().about("nothing was applied")
    } else {
        error.into_reason()
    }
}
