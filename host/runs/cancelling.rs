//! Stops a run, on whichever host it is.

use super::Runs;
use super::lease::Lease;
use super::state::Trigger;
use crate::format::run::Phase;
use crate::tool::{ErrorKind, Outcome, Result, RunId};
use std::time::Duration;

/// A host notices within a fraction of a second, unless it is stuck or is applying many changes.
const PATIENCE: Duration = Duration::from_secs(30);

impl Runs {
    /// Ends a run that has not ended. Once this has returned `Ok`, the run begins no effect on any host.
    /// It fails as `conflict` if the run ends otherwise first.
    pub async fn cancel(&self, id: RunId) -> Result<Outcome> {
        tokio::time::timeout(PATIENCE, self.stop(id)).await.unwrap_or_else(|_| {
            Err(ErrorKind::Busy.because(format!("the host of run {id} has not stopped it yet; cancel it again")))
        })
    }

    async fn stop(&self, id: RunId) -> Result<Outcome> {
        let mut was_open = false;
        loop {
            let run = self.head(id)?;
            match run.phase() {
                Phase::Failed { error, cancelled_by: Some(_), .. } if was_open => {
                    return Ok(Outcome::Failed { run: id, error: error.clone() });
                }
                Phase::Failed { cancelled_by: Some(_), .. } => {
                    return Err(ErrorKind::Conflict.because(format!("run {id} has already ended: it was cancelled")));
                }
                phase if run.has_ended() => {
                    return Err(
                        ErrorKind::Conflict.because(format!("run {id} has already ended, as {}", phase.as_shown()))
                    );
                }
                Phase::Running { cancelled_by: Some(_), .. } | Phase::Applying { .. } => {
                    self.runner.until_changed(id, run.row.revision).await?;
                }
                _ => drop(Lease::new(&self.runner.broker, run)?.step(Trigger::Cancel { by: self.who.name.clone() })?),
            }
            was_open = true;
        }
    }
}
