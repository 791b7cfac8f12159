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
            Event::Answered { answer, by, value, reason } => {
                let value = (!value.is_null()).then(|| format!("\nAnswer: {value}"));
                let reason = reason.as_ref().map(|reason| format!("\nReason: {}", one_line(reason)));
                (format!("{answer}{}", by_whom(Some(by))), value.or(reason).unwrap_or_default())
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
