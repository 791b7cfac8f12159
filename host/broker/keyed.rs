//! Calls that carry an idempotency key. They are stored before they run, and run once.

use super::Core;
use super::answers::supervise;
use super::ticket::Ticket;
use crate::call::{Attempt, Stop};
use crate::store::{RunState, StoredRun};
use crate::tool::{Error, ErrorKind, Outcome, Result};
use serde_json::Value;
use std::sync::Arc;

const MAX_KEY_BYTES: usize = 255;

impl Core {
    /// Runs the call, unless one with this key has come before: then that one's outcome is this one's.
    pub async fn call_once(
        self: &Arc<Self>,
        run: Arc<Attempt>,
        tool: String,
        input: Value,
        key: &str,
    ) -> Result<Outcome> {
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            return Err(ErrorKind::InvalidInput.because(format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes")));
        }
        let ticket = Ticket::unstored(self, &run, &tool)?;
        let fingerprint = ticket.fingerprint(&run.context, serde_json::json!([tool, input, run.context.toolsets]));
        if let Some(earlier) = ticket.begin_under(key, &fingerprint)? {
            if earlier.fingerprint.as_ref() != Some(&fingerprint) {
                return Err(ErrorKind::Conflict
                    .because("this idempotency key belongs to a call with other input or context; use a new key"));
            }
            let at_rest =
                |run: StoredRun| run.outcome.filter(|_| !matches!(run.state, RunState::Answered | RunState::Running));
            return self.follow_run(earlier.id, at_rest).await;
        }
        // In a task of its own, as the caller who will retry is one who has gone away.
        let core = self.clone();
        let running = self.background.spawn(async move {
            let stretch = async {
                let (ended, record) = core.pass_from_top(&run, &tool, input).await;
                let is_put_off = |error: &Error| error.kind == ErrorKind::Busy && !run.admission.has_had_effect();
                if matches!(&ended, Err(Stop::Failed(error)) if !record.has_run() || is_put_off(error)) {
                    ticket.give_up_key();
                }
                (ended, record)
            };
            core.shares.cores.run(&run.context.tenant, supervise(&ticket, &run, stretch)).await
        });
        running.await.map_err(|error| ErrorKind::Interrupted.because(format!("the host stopped in the call: {error}")))
    }
}
