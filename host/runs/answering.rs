//! Answers waits, and resumes their runs.

use super::ending::Work;
use super::lease::Lease;
use super::state::{Trigger, moved_on};
use super::{Hold, Runner, Runs};
use crate::broker::Position;
use crate::call::{OnProgress, Resumption};
use crate::files::discard_unused_drafts;
use crate::format::run::{Phase, Run};
use crate::format::snapshot::Snapshot;
use crate::tool::{Answer, Approval, Context, Error, ErrorKind, Object, Outcome, Result, json};
use serde_json::json;
use std::sync::Arc;

impl Runs {
    /// Without `terms`, the answer is stored before the first await.
    pub(crate) async fn answer_with(
        &self,
        wait_id: &str,
        answer: Answer,
        terms: Approval,
        on_progress: Option<OnProgress>,
    ) -> Result<Outcome> {
        self.check_size(if terms.is_plain() { json!(answer) } else { json!(terms) })?;
        let runner = &self.runner;
        loop {
            let run = self.head_of_wait(wait_id)?;
            let Some(wait) = run.latest_wait().filter(|wait| wait.id == wait_id) else { return Err(too_late(&run)) };
            self.who.check_may_answer(wait.kind)?;
            let accepted = async {
                let answer = wait.accept(answer.clone())?;
                let (terms, remembered) = self.check_terms(&run, wait, terms.clone()).await?;
                Ok::<_, Error>((answer, terms, remembered))
            };
            let host = runner.broker.store.open()?.host_id().into();
            let trigger = match (run.phase().unspent(), accepted.await) {
                (None, accepted) => {
                    let (answer, terms, remembered) = accepted?;
                    let remembered = remembered.map(Box::new);
                    Trigger::Answer { answer, terms: terms.into(), remembered, by: self.who.name.clone(), host }
                }
                // The same answer again, after its host died or was busy, is a retry and no second answer.
                (Some(stored), Ok((answer, terms, _)))
                    if answer == stored.answer && terms == stored.terms && runner.is_abandoned(&run)? =>
                {
                    Trigger::TakeOver(host)
                }
                _ => return Err(too_late(&run)),
            };
            if let Some(resumed) = runner.resume(run, trigger, on_progress.clone())? {
                return resumed.await;
            }
        }
    }

    /// Changes the stored parts of an open wait's answer, and returns them. A closed wait has none.
    pub(crate) fn change_parts(&self, wait_id: &str, change: impl Fn(&mut Object)) -> Result<Object> {
        loop {
            let run = self.head_of_wait(wait_id)?;
            let (wait, stored) = match run.phase() {
                Phase::Waiting { wait, parts } if wait.id == wait_id => (wait, parts),
                _ => return Ok(Object::new()),
            };
            self.who.check_may_answer(wait.kind)?;
            let mut parts = stored.clone();
            change(&mut parts);
            self.check_size(json!(parts))?;
            if parts == *stored || Lease::new(&self.runner.broker, run)?.step(Trigger::AnswerPart(parts.clone()))? {
                return Ok(parts);
            }
        }
    }

    fn check_size(&self, answer: serde_json::Value) -> Result<()> {
        let what = "the answer";
        self.runner.broker.policy().limits(None).input().check(json::size(&answer, what)?, what)
    }
}

impl Runner {
    /// Takes over a run whose answer is stored but which no host is working on.
    pub(super) async fn take_over(self: &Arc<Self>, run: Run) -> Result<Outcome> {
        let (id, state, host) = (run.id, run.phase().as_shown(), self.broker.store.open()?.host_id().into());
        if self.is_abandoned(&run)?
            && let Some(resumed) = self.resume(run, Trigger::TakeOver(host), None)?
        {
            return resumed.await;
        }
        Err(ErrorKind::Conflict.because(format!(
            "run {id} is {state}, and only an answered run that no host is working on can be continued"
        )))
    }

    /// Makes the run this host's, and sets it going. `None` if it has changed meanwhile.
    fn resume(
        self: &Arc<Self>,
        run: Run,
        trigger: Trigger,
        on_progress: Option<OnProgress>,
    ) -> Result<Option<impl Future<Output = Result<Outcome>> + use<>>> {
        let (tenant, hold, lease) = (run.tenant.clone(), self.hold(run.id), Lease::new(&self.broker, run)?);
        Ok(lease.step(trigger)?.then(|| self.detach(tenant, self.clone().go_on(lease, hold, on_progress))))
    }

    async fn go_on(self: Arc<Self>, lease: Lease, hold: Hold, on_progress: Option<OnProgress>) -> Outcome {
        let Run { id, tenant, tool, state, .. } = lease.run().clone();
        let (mut attempt, resumption) = match (lease.store.snapshot(id), state.phase) {
            (Ok(Some(snapshot)), Phase::Answered { unspent, .. }) => {
                let Snapshot { context, workflow_state, clock, span, files, mut tally, mut call } = snapshot;
                let (layout, volumes) = (&self.broker.policy().layout, &self.broker.builtins.volumes);
                discard_unused_drafts(layout, volumes, &tenant, id, &call, || lease.is_current() == Ok(true));
                let mut attempt = self.broker.new_attempt(id, context);
                attempt.restore(workflow_state, files, clock);
                tally.note_answer(&unspent);
                call.amend(&unspent.wait, &unspent.terms);
                let resumption = Resumption { call, kind: unspent.wait.kind, answer: unspent.answer.clone() };
                (attempt.tally, attempt.span, attempt.answer) = (tally.into(), span.into(), Some(unspent));
                (attempt, Ok(resumption))
            }
            (read, _) => (self.broker.new_attempt(id, Context::new(tenant)), Err(read.err().unwrap_or_else(moved_on))),
        };
        attempt.on_progress = on_progress;
        let mut work = Work { runner: self.clone(), attempt: attempt.into(), tool, digest: None, lease: None };
        work.attach(lease, hold);
        let running = async {
            let mut record = self.broker.audit.begin(&work.attempt, &work.tool, None);
            let at = Position { attempt: &work.attempt, caller: None };
            let ended = match resumption {
                Ok(resumption) => self.broker.pass_again(at, resumption, &mut record).await,
                Err(error) => Err(error.into()),
            };
            (ended, record)
        };
        work.supervise(running).await
    }
}

pub(super) fn too_late(run: &Run) -> Error {
    match run.phase() {
        Phase::Failed { error, was_waiting: true, .. } => error.clone(),
        phase => ErrorKind::Conflict.because(format!(
            "this wait has already been answered, and run {} is now {}",
            run.id,
            phase.as_shown()
        )),
    }
}
