//! How a call stops short of an output, and how it is taken up again.

use super::BoundTool;
use crate::format::files::FileState;
use crate::format::snapshot::{Continuation, PausedCall, PluginTool};
use crate::policy::Unevaluated;
use crate::tool::{Answer, Approval, Error, Schema, Wait, WaitKind};
use serde_json::Value;
use std::time::SystemTime;

/// Why a call gave no output.
pub(crate) enum Stop {
    Failed(Error),
    /// This host cannot go on just now. A run whose answer is unspent keeps it for a later try.
    NotNow(Error),
    Waiting(Box<Pause>),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.is_the_hosts() { Self::NotNow(error) } else { Self::Failed(error) }
    }
}

/// A wait that is not stored yet.
pub(crate) struct Pause {
    pub wait: Wait,
    pub call: PausedCall,
    pub files: FileState,
}

/// A stored call and the answer that it, or a call nested in it, waited for.
pub(crate) struct Resumption {
    pub call: PausedCall,
    pub kind: WaitKind,
    pub answer: Answer,
}

impl Pause {
    /// A call held before any of its code runs.
    pub fn for_approval(tool: &BoundTool, input: Value, rule: Option<Unevaluated>) -> Self {
        let message = format!("{} needs approval before it runs.{}", tool.spec.name, note_on(rule));
        Self {
            wait: new_wait(tool, &input, WaitKind::Approval, message, Value::Null, None),
            call: tool.paused(Continuation::Start(input)),
            files: FileState::default(),
        }
    }
}

impl PausedCall {
    /// Makes the call that waited what the approver let through.
    pub fn amend(&mut self, wait: &Wait, terms: &Approval) {
        match (&mut self.innermost().continuation, &terms.input) {
            (Continuation::Start(input), Some(edited)) => input.clone_from(edited),
            (Continuation::Apply(_, plan), _) if !terms.leave_out.is_empty() => {
                let changes = wait.changes().expect("its paths were checked against these changes");
                let left_out = changes.places_of(&terms.leave_out);
                plan.steps.retain(|path, _| !left_out.contains(&**path));
            }
            _ => {}
        }
    }
}

impl BoundTool {
    pub(super) fn paused(&self, continuation: Continuation) -> PausedCall {
        let plugin = self.plugin.clone().zip(self.authority.as_ref()).map(|(version, authority)| {
            PluginTool(version, self.tool.spec().name.clone(), authority.first_grant().clone())
        });
        PausedCall { name: self.spec.name.clone(), plugin, continuation }
    }
}

/// A further line for the host's message, if a rule failed.
pub(super) fn note_on(rule: Option<Unevaluated>) -> String {
    rule.map_or(String::new(), |why| format!("\nThe operator's rule could not decide this, as {why}."))
}

pub(super) fn new_wait(
    tool: &BoundTool,
    input: &Value,
    kind: WaitKind,
    message: String,
    payload: Value,
    schema: Option<Schema>,
) -> Wait {
    Wait {
        id: format!("w{}", hex::encode(rand::random::<[u8; 12]>())),
        kind,
        message,
        payload,
        resume_schema: schema.unwrap_or_else(|| Schema::new(serde_json::json!({}))),
        tool: tool.spec.name.clone(),
        input: input.clone(),
        expires_at: SystemTime::now() + tool.policy.runs.expire,
    }
}
