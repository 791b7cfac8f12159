mod simulation;
mod table;

use crate::tool::{Schema, Wait, WaitKind};
use serde_json::{Value, json};
use std::time::SystemTime;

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
