//! What becomes of a reviewed call's changes once its tool has ended well.

use super::checkpoint::{Finished, new_wait};
use super::{Checkpoint, Frame, Paused, Stop};
use crate::files::{FileError, Footprint, Plan};
use crate::tool::{Error, ErrorKind, Output, Result, WaitKind, blocking};

impl Frame {
    pub fn is_reviewed(&self) -> bool {
        self.stage.is_some()
    }

    /// Returns the output if nothing has changed, or the operator's rule lets the changes through.
    pub async fn review(&self, output: Output) -> Result<Output, Stop> {
        let Some((stage, authority)) = self.stage.as_ref().zip(self.tool.authority.as_ref()) else { return Ok(output) };
        let Some(report) = self.files().report(stage).map_err(explain)? else { return Ok(output) };
        let (policy, input) = (&self.tool.policy, self.input.clone().unwrap_or_default());
        if blocking(|| policy.applies_unasked(&authority.plugin, &input, &self.run.context, || report.for_rule())) {
            // The tool may have had other effects, so this must not invite a retry.
            let is_final = |error: Error| {
                if error.kind == ErrorKind::Busy { ErrorKind::Timeout.because(error.message) } else { error }
            };
            self.apply(&report.plan).await.map_err(is_final)?;
            return Ok(output);
        }
        let mut changes = blocking(|| report.for_person());
        changes.not_held_back = authority.beyond_review();
        stage.keep().map_err(explain)?;
        let message = format!("{} has changes to review: {}.", self.tool.spec.name, changes.summary());
        let wait = new_wait(&self.tool, &input, WaitKind::Changes, message, serde_json::json!(changes), None);
        let finished = Some(Finished { output, plan: report.plan }.into());
        let checkpoint = Checkpoint { finished, ..Checkpoint::new(&self.tool, serde_json::Value::Null, None) };
        Err(Stop::Waiting(Paused { wait, checkpoint, footprint: Footprint::default() }.into()))
    }

    pub async fn apply(&self, plan: &Plan) -> Result<()> {
        self.files().apply(plan, self.run.id).await.map_err(reason_for)
    }
}

/// For a call whose tool has run, and which cannot be taken up again.
pub(super) fn explain(error: FileError) -> Error {
    reason_for(error).without_retry()
}

fn reason_for(error: FileError) -> Error {
    match error {
        FileError::Refused(_, reason) | FileError::Halted(reason) => reason,
        FileError::Failed(fault) => ErrorKind::Limit
            .because(format!("nothing was applied, as the disk failed ({fault}); the operator must check it")),
    }
}
