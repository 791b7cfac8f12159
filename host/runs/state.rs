//! Every way from one state of a stored run to the next.
//!
//! ```text
//! waiting --answer--> answered --first effect--> running --> waiting, done or failed
//!                         \_______ applying _______/
//! ```
//!
//! A change counts only if the store still has the revision that it began from. With that:
//! - An answer counts once, as only `waiting` takes one.
//! - No effect is repeated. Each needs `running`, which no other host can take over.
//! - No answer is wasted. Until `running` it is kept, whatever becomes of the host.
//! - No effect follows a cancellation. A `running` run ends only once its host has stopped it, or is gone.

use crate::format::run::{Finished, HostId, Phase, State, Unspent};
use crate::tool::{Answer, Approval, Error, ErrorKind, Object, Remembered, Result, Wait};

const CANCELLED: &str = "the run was cancelled";
const MIDWAY: &str =
    "the run was cancelled while it was having effects; check what it did before calling the tool anew";

#[derive(Clone, Debug)]
pub(super) enum Trigger {
    // From the host that is working on the run.
    /// It is about to have an effect. A run that is stored before it waits begins with this.
    Effect,
    /// It is about to make staged changes real. If they are a nested call's, it is not finished then.
    Apply {
        stage: String,
        is_approved: bool,
        finished: Option<Box<Finished>>,
    },
    Wait(Box<Wait>),
    /// Not now: the answer is kept for a later try.
    PutOff,
    Finish(Box<Finished>),
    Fail(Error),

    // From any host.
    AnswerPart(Object),
    Answer {
        answer: Answer,
        terms: Box<Approval>,
        /// It is stored with the answer, or not at all.
        remembered: Option<Box<Remembered>>,
        by: String,
        host: HostId,
    },
    TakeOver(HostId),
    Cancel {
        by: String,
    },
    Expire,
    /// With what applying gave, if the host was doing that and the changes have become real.
    HostGone(Option<Result<()>>),
}

impl Trigger {
    pub fn is_from_its_host(&self) -> bool {
        use Trigger::*;
        matches!(self, Effect | Apply { .. } | Wait(_) | PutOff | Finish(_) | Fail(_))
    }
}

/// `busy` means that the trigger may work once the run's host has moved it on.
pub(super) fn next(State { phase, has_applied }: State, trigger: Trigger) -> Result<State> {
    use {Phase::*, Trigger::*};
    let has_applied = has_applied || matches!(phase, Applying { .. }) && !matches!(trigger, HostGone(None));
    let failed = |error| Failed { error, cancelled_by: None, was_waiting: false };
    let phase = match (phase, trigger) {
        (Waiting { wait, .. }, AnswerPart(parts)) => Waiting { wait, parts },
        (Waiting { wait, .. }, Answer { answer, terms, by, host, .. }) => {
            Answered { unspent: Unspent { wait: *wait, answer, terms: *terms, by }.into(), host: Some(host) }
        }
        (Waiting { .. }, Cancel { by }) => cancelled(by, CANCELLED, has_applied, true),
        (Waiting { .. }, Expire) => Failed { error: expired(), cancelled_by: None, was_waiting: true },

        (Answered { unspent, .. }, TakeOver(host)) => Answered { unspent, host: Some(host) },
        (Answered { unspent, .. }, PutOff) => Answered { unspent, host: None },
        (Answered { unspent, host: Some(host) }, Apply { stage, is_approved, finished }) => {
            Applying { host, stage, is_approved, finished, unspent: Some(unspent) }
        }
        (Answered { .. }, Cancel { by }) => cancelled(by, CANCELLED, has_applied, false),
        (Answered { .. }, Expire) => failed(expired()),

        (Running { host, cancelled_by: None }, Cancel { by }) => Running { host, cancelled_by: Some(by) },
        (Running { .. } | Applying { .. }, Cancel { .. }) => {
            return Err(ErrorKind::Busy.because("the run's host has not stopped it yet"));
        }
        (Running { cancelled_by: Some(_), .. }, Effect | Apply { .. }) => {
            return Err(ErrorKind::Cancelled.because(CANCELLED));
        }
        (Running { cancelled_by: Some(by), .. }, Wait(_) | Fail(_)) => cancelled(by, MIDWAY, has_applied, false),
        (Running { cancelled_by, .. }, HostGone(_)) => {
            Failed { error: interrupted("while the run was having effects"), cancelled_by, was_waiting: false }
        }

        (Applying { is_approved, finished, unspent, .. }, HostGone(applied)) => match (applied, finished, unspent) {
            (Some(Ok(())), Some(finished), _) => Done(finished),
            (Some(Err(error)), Some(_), _) => failed(error),
            (None, _, Some(unspent)) => Answered { unspent, host: None },
            // The same approval leads to the same plan, which its receipt keeps from being applied again.
            (Some(_), None, Some(unspent)) if is_approved => Answered { unspent, host: None },
            (Some(_), None, _) => failed(interrupted("after it had applied the changes of a tool that the run called")),
            (None, _, None) => failed(interrupted("before the run's staged changes were applied, and none was")),
        },

        (Running { host, .. } | Applying { host, .. }, Apply { stage, is_approved, finished }) => {
            Applying { host, stage, is_approved, finished, unspent: None }
        }
        (Answered { host: Some(host), .. } | Running { host, .. } | Applying { host, .. }, trigger) => match trigger {
            Effect => Running { host, cancelled_by: None },
            Wait(wait) => Waiting { wait, parts: Object::new() },
            Finish(finished) => Done(finished),
            Fail(error) => failed(error),
            _ => return Err(moved_on()),
        },
        _ => return Err(moved_on()),
    };
    Ok(State { phase, has_applied })
}

/// Whether a host whose run was `ours` is still the one to end it, now that the store has `stored`.
pub(super) fn is_told_to_stop(ours: &Phase, stored: &Phase) -> bool {
    matches!((ours, stored), (Phase::Running { .. }, Phase::Running { cancelled_by: Some(_), .. }))
}

/// A run that reads `cancelled` has applied nothing.
fn cancelled(by: String, message: &str, has_applied: bool, was_waiting: bool) -> Phase {
    let partly = "the run was cancelled after staged changes of it had been applied, and those stay";
    let error =
        if has_applied { ErrorKind::Interrupted.because(partly) } else { ErrorKind::Cancelled.because(message) };
    Phase::Failed { error, cancelled_by: Some(by), was_waiting }
}

fn expired() -> Error {
    ErrorKind::Expired.because("the wait expired before the run could go on; call the tool again")
}

fn interrupted(when: &str) -> Error {
    ErrorKind::Interrupted.because(format!(
        "the host died {when}, so the run is not run again; check what it did before calling the tool anew"
    ))
}

pub(super) fn moved_on() -> Error {
    ErrorKind::Conflict
        .because("someone else has cancelled or taken over the run; `witfold runs` shows where it stands")
}
