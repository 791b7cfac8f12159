//! What becomes of a reviewed call's changes once its tool has ended well.

use super::pause::{new_wait, note_on};
use super::{Frame, Pause, Stop};
use crate::files::FileError;
use crate::format::files::FileState;
use crate::format::snapshot::Continuation;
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
        let Some(report) = self.files().report(stage).map_err(|error| self.after_running(error, ErrorKind::Limit))?
        else {
            return Ok(output);
        };
        let (policy, context, naming) = (&self.tool.policy, &self.attempt.context, self.tool.naming(&self.attempt));
        let is_let_through =
            blocking(|| policy.applies_unasked(&authority.plugin, naming, &self.input, context, || report.for_rule()));
        if is_let_through == Ok(true) {
            return self.apply(&report.plan, false, output).await;
        }
        let mut changes =
            blocking(|| report.for_person()).map_err(|error| self.after_running(error, ErrorKind::Limit))?;
        changes.not_held_back = authority.beyond_review();
        let (name, note) = (&self.tool.spec.name, note_on(is_let_through.err()));
        let message = format!("{name} has changes to review: {}.{note}", changes.summary());
        let wait = new_wait(&self.tool, &self.input, WaitKind::Changes, message, serde_json::json!(changes), None);
        self.attempt.tally.lock().check_may_wait(&wait, self.limits_of_run())?;
        let plan = report.keep(stage).map_err(|error| self.after_running(error, ErrorKind::Limit))?;
        let call = self.tool.paused(Continuation::Apply(output.into(), plan.into()));
        Err(Stop::Waiting(Pause { wait, call, files: FileState::default() }.into()))
    }

    /// Makes the changes real, and so ends the call with `output`. A person has approved them, or else a rule.
    pub async fn apply(&self, plan: &Plan, is_approved: bool, output: Output) -> Result<Output, Stop> {
        let finished = || self.attempt.finished(output.clone());
        let commit = || {
            self.attempt.ask_store(|gate| {
                gate.before_applying(&plan.stage, is_approved, self.caller.is_none().then(finished))?;
                self.stage.iter().for_each(|stage| stage.keep_receipt());
                Ok(())
            })
        };
        let applied = self.files().apply(plan, self.attempt.run, commit).await;
        applied.map_err(|error| self.after_running(error, ErrorKind::Timeout))?;
        self.attempt.note_applied();
        if self.caller.is_some() {
            // Its caller goes on, and can be cancelled again.
            self.journal.before_effect()?;
        }
        Ok(output)
    }

    /// The tool may have had other effects, so `busy` becomes `instead`, unless the run keeps its answer for a later try.
    pub(super) fn after_running(&self, error: FileError, instead: ErrorKind) -> Error {
        let error = explain(error);
        let invites_retry = error.kind == ErrorKind::Busy && !self.journal.has_unspent_answer();
        if invites_retry { instead.because(error.message) } else { error }
    }
}

fn explain(error: FileError) -> Error {
    if let FileError::Failed(_) = error {
        error.into_reason().about("nothing was applied")
    } else {
        error.into_reason()
    }
}
