//! A run's timeline as text: who called, what each wait showed, and who answered what.

use crate::format::timeline::{Event, Moment};
use crate::runs::StoredRun;
use crate::support::text::one_line;

pub(super) fn describe(run: &StoredRun) -> String {
    let (open, mut text) = (run.open_wait().map(|wait| &wait.id), String::new());
    for Moment { at, event } in &run.timeline {
        let (what, particulars) = match event {
            Event::Started { by } => (format!("called{}", by_whom(by.as_deref())), String::new()),
            Event::Waiting { wait, kind, tool, message, input, payload } => {
                let input = if input.is_null() { String::new() } else { format!("\nInput: {input}") };
                // The open wait is shown in full below.
                let shown =
                    if open == Some(wait) { String::new() } else { input + &kind.particulars(message, payload) };
                (format!("{tool} waited ({kind}), as {wait}"), shown)
            }
            Event::Answered { answer, by, value, reason, input, left_out, remember } => {
                let lines = [
                    (!value.is_null()).then(|| format!("Answer: {value}")),
                    reason.as_ref().map(|reason| format!("Reason: {reason}")),
                    (!input.is_null()).then(|| format!("Edited input: {input}")),
                    (!left_out.is_empty()).then(|| format!("Left out: {}", left_out.join(", "))),
                    remember.map(|remember| format!("Remembered for: {remember}")),
                ];
                let lines = lines.iter().flatten().map(|line| format!("\n{}", one_line(line)));
                (format!("{answer}{}", by_whom(Some(by))), lines.collect())
            }
            Event::NotApplied { error, message } => {
                (format!("not applied ({error})"), format!("\n{}", one_line(message)))
            }
            Event::Done => ("done".into(), String::new()),
            Event::Failed { error, by } => (format!("failed ({error}){}", by_whom(by.as_deref())), String::new()),
        };
        let at = humantime::format_rfc3339_seconds(*at);
        text.push_str(&format!("{at}  {}{}\n", one_line(&what), particulars.replace('\n', "\n    ")));
    }
    text
}

fn by_whom(name: Option<&str>) -> String {
    name.map_or(String::new(), |name| format!(" by {name}"))
}
