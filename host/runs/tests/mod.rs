mod simulation;
mod table;

use super::state::Trigger;
use crate::tool::{Answer, Schema, Wait, WaitKind};
use serde_json::{Value, json};
use std::time::SystemTime;

fn answer(answer: Answer, by: &str, host: &str) -> Trigger {
    Trigger::Answer { answer, terms: Box::default(), remembered: None, by: by.into(), host: host.into() }
}

fn wait(number: usize) -> Wait {
    Wait {
        id: number.to_string(),
        kind: WaitKind::Input,
        message: String::new(),
        payload: Value::Null,
        resume_schema: Schema::new(json!({})),
        tool: "tool".into(),
        input: Value::Null,
        expires_at: SystemTime::UNIX_EPOCH,
    }
}
