//! Which notices a change of a run calls for, and who gets them.

use crate::format::notice::{Asked, Facts, Notice};
use crate::format::run::{Phase, Run};
use crate::policy::{NoticeKind, Policy};
use crate::store::Addressed;
use crate::support::text::{clipped, one_line};
use crate::tool::{Wait, json};

/// Receivers commonly refuse large bodies.
const MAX_INPUT_BYTES: u64 = 16 << 10;
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_NAME_BYTES: usize = 200;

/// In the order in which they happened.
pub(crate) fn notices_of(before: &Run, after: &Run) -> Vec<Notice> {
    let name = |name: &str| clipped(name, MAX_NAME_BYTES).into_owned();
    let (error, cancelled_by) = match after.phase() {
        Phase::Failed { error, cancelled_by, .. } => (Some(error.kind), cancelled_by.as_deref().map(name)),
        _ => (None, None),
    };
    let about = |wait: Option<&Wait>| Facts {
        run: after.id,
        tenant: after.tenant.clone(),
        tool: wait.map_or(&after.tool, |wait| &wait.tool).clone(),
        caller: after.caller.as_deref().map(name),
        wait_kind: wait.map(|wait| wait.kind),
        wait_number: wait.map(|_| after.timeline.waits),
        expires_at: None,
        outcome: None,
        error: None,
        by: cancelled_by.clone(),
        request: None,
    };
    let mut notices = Vec::new();
    let mut add = |kind, facts| notices.push(Notice { kind, at: after.updated_at, facts });
    match (before.open_wait(), after.open_wait(), after.phase().unspent()) {
        (None, wait @ Some(Wait { expires_at, .. }), _) => {
            add(NoticeKind::WaitOpened, Facts { expires_at: Some(*expires_at), ..about(wait) });
        }
        (wait @ Some(_), None, Some(unspent)) => {
            let (outcome, by) = (Some(unspent.answer.verb().into()), Some(name(&unspent.by)));
            add(NoticeKind::WaitClosed, Facts { outcome, by, ..about(wait) });
        }
        (wait @ Some(_), None, None) => {
            let outcome = if cancelled_by.is_some() { "cancelled" } else { "expired" };
            add(NoticeKind::WaitClosed, Facts { outcome: Some(outcome.into()), ..about(wait) });
        }
        _ => {}
    }
    if after.has_ended() && after.timeline.waits > 0 {
        add(NoticeKind::RunEnded, Facts { outcome: Some(after.phase().as_shown().to_string()), error, ..about(None) });
    }
    notices
}

/// A copy of each of the run's notices for each receiver that wants it.
pub(crate) fn address<'p>(notices: &[Notice], run: &Run, policy: &'p Policy) -> Vec<Addressed<'p>> {
    let mut addressed = Vec::new();
    for notice in notices {
        for receiver in policy.notify.iter().filter(|receiver| receiver.wants(notice.kind, &run.tenant)) {
            let mut notice = notice.clone();
            notice.facts.request = run.open_wait().filter(|_| receiver.input).map(asked);
            addressed.push(Addressed { receiver, notice });
        }
    }
    addressed
}

fn asked(Wait { message, input, .. }: &Wait) -> Asked {
    let fits = json::size(input, "").is_ok_and(|bytes| bytes <= MAX_INPUT_BYTES);
    Asked {
        message: clipped(message, MAX_MESSAGE_BYTES).into(),
        input_summary: json::summary(input),
        input: fits.then(|| input.clone()),
    }
}

pub(crate) fn log(Notice { kind, facts, .. }: &Notice) {
    let Facts { run, tenant, tool, wait_kind, outcome, by, .. } = facts;
    let (tenant, wait_kind) = (one_line(tenant.as_str()), wait_kind.map(tracing::field::display));
    match kind {
        NoticeKind::WaitOpened => tracing::info!(%run, %tenant, %tool, kind = wait_kind, "a wait opened"),
        NoticeKind::WaitClosed => {
            let (outcome, by) = (outcome.as_deref().map(tracing::field::display), by.as_deref());
            tracing::info!(%run, %tenant, %tool, kind = wait_kind, outcome, by, "a wait closed");
        }
        NoticeKind::RunEnded => {}
    }
}
