//! Every state against every trigger.

use super::{answer, wait};
use crate::format::run::{Phase, State, Unspent};
use crate::runs::state::{Trigger, next};
use crate::tool::{Answer, ErrorKind, Object};

/// `-` is refused as `conflict`, and `later` as `busy`. `+` marks a run whose changes count as applied.
const TABLE: &str = "
             | waiting    answered   left       running     stopping    applying     nested       reviewed     spent
effect       | -          running    -          running     refused     +running     +running     +running     +running
apply        | -          applying   -          spent       refused     +spent       +spent       +spent       +spent
wait         | -          waiting    -          waiting     cancelled   +waiting     +waiting     +waiting     +waiting
put_off      | -          left       left       -           -           -            -            -            -
finish       | -          done       -          done        done        +done        +done        +done        +done
fail         | -          tool_error -          tool_error  cancelled   +tool_error  +tool_error  +tool_error  +tool_error
part         | waiting    -          -          -           -           -            -            -            -
answer       | answered   -          -          -           -           -            -            -            -
take_over    | -          answered   answered   -           -           -            -            -            -
cancel       | cancelled  cancelled  cancelled  stopping    later       later        later        later        later
expire       | expired    expired    expired    -           -           -            -            -            -
gone         | -          -          -          interrupted interrupted left         left         left         interrupted
gone_applied | -          -          -          interrupted interrupted +done        +interrupted +left        +done
gone_clashed | -          -          -          interrupted interrupted +conflict    +interrupted +left        +conflict
";

fn phase(name: &str) -> Phase {
    let host = || "host".to_owned();
    let unspent =
        || Box::new(Unspent { wait: wait(0), answer: Answer::Approve, terms: Default::default(), by: "ada".into() });
    let applying = |finished, unspent| Phase::Applying {
        host: host(),
        stage: "stage".into(),
        is_approved: name == "reviewed",
        finished,
        unspent,
    };
    match name {
        "waiting" => Phase::Waiting { wait: wait(0).into(), parts: Object::new() },
        "answered" => Phase::Answered { unspent: unspent(), host: Some(host()) },
        "left" => Phase::Answered { unspent: unspent(), host: None },
        "running" => Phase::Running { host: host(), cancelled_by: None },
        "stopping" => Phase::Running { host: host(), cancelled_by: Some("bo".into()) },
        // The run's own changes; a nested call's that a rule let through, or that were approved; after an effect.
        "applying" => applying(Some(Box::default()), Some(unspent())),
        "nested" | "reviewed" => applying(None, Some(unspent())),
        "spent" => applying(Some(Box::default()), None),
        "done" => Phase::Done(Box::default()),
        _ => Phase::Failed { error: ErrorKind::Crashed.because(""), cancelled_by: None, was_waiting: false },
    }
}

fn trigger(name: &str) -> Trigger {
    match name {
        "effect" => Trigger::Effect,
        "apply" => Trigger::Apply { stage: "stage".into(), is_approved: false, finished: Some(Box::default()) },
        "wait" => Trigger::Wait(wait(0).into()),
        "put_off" => Trigger::PutOff,
        "finish" => Trigger::Finish(Box::default()),
        "fail" => Trigger::Fail(ErrorKind::ToolError.because("")),
        "part" => Trigger::AnswerPart(Object::new()),
        "answer" => answer(Answer::Approve, "ada", "host"),
        "take_over" => Trigger::TakeOver("host".into()),
        "cancel" => Trigger::Cancel { by: "bo".into() },
        "expire" => Trigger::Expire,
        "gone" => Trigger::HostGone(None),
        "gone_applied" => Trigger::HostGone(Some(Ok(()))),
        "gone_clashed" => Trigger::HostGone(Some(Err(ErrorKind::Conflict.because("")))),
        other => panic!("no trigger {other}"),
    }
}

fn cell(phase_before: Phase, has_applied: bool, trigger: Trigger) -> String {
    let State { phase: after, has_applied } = match next(State { phase: phase_before, has_applied }, trigger) {
        Ok(state) => state,
        Err(error) if error.kind == ErrorKind::Conflict => return "-".into(),
        Err(error) if error.kind == ErrorKind::Busy => return "later".into(),
        Err(_) => return "refused".into(),
    };
    let name = match &after {
        Phase::Failed { error, .. } => error.kind.to_string(),
        Phase::Answered { host: None, .. } => "left".into(),
        after => {
            let names = ["waiting", "answered", "running", "stopping", "applying", "spent", "done"];
            names.into_iter().find(|name| phase(name) == *after).unwrap_or_else(|| panic!("{after:?}")).into()
        }
    };
    format!("{}{name}", if has_applied { "+" } else { "" })
}

fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let halves = TABLE.lines().filter_map(|line| line.split_once('|'));
    halves.map(|(name, cells)| (name.trim(), cells.split_whitespace().collect()))
}

#[test]
fn each_trigger_leads_where_the_table_says() {
    let (_, phases) = rows().next().unwrap();
    for (name, expected) in rows().skip(1) {
        assert_eq!(Vec::from_iter(phases.iter().map(|it| cell(phase(it), false, trigger(name)))), expected, "{name}");
    }
}

#[test]
fn a_run_that_has_ended_never_changes() {
    for (name, _) in rows().skip(1) {
        assert_eq!(["done", "failed"].map(|ended| cell(phase(ended), false, trigger(name))), ["-", "-"], "{name}");
    }
}

#[test]
fn a_run_that_has_applied_changes_never_reads_cancelled() {
    for (before, name) in [("waiting", "cancel"), ("answered", "cancel"), ("stopping", "fail"), ("stopping", "wait")] {
        assert_eq!(cell(phase(before), true, trigger(name)), "+interrupted");
    }
}
