//! Waits as elicitation forms, and filled forms as answers.

use crate::tool::{Answer, Error, Object, TenantId, Wait, WaitKind};
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema};
use serde_json::{Value, json};

/// The one field of the form for an answer that is not a flat object.
const ANSWER: &str = "answer";
/// All that a form's field may say.
const KEYWORDS: [&str; 14] = [
    "title",
    "description",
    "default",
    "enum",
    "enumNames",
    "oneOf",
    "items",
    "format",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// `refused` is why the last answer was not taken.
pub(super) fn form(wait: &Wait, tenant: &TenantId, refused: Option<&Error>) -> ElicitRequestParams {
    let refused = refused.map_or(String::new(), |error| {
        format!("That answer was refused: {}\n\n", crate::tool::text::one_line(&error.message))
    });
    let schema = wait.resume_schema.json();
    let requested_schema = if wait.kind == WaitKind::Approval {
        let approve = json!({"type": "boolean", "title": "Approve", "default": true});
        let reason = json!({"type": "string", "title": "Reason, if you do not approve"});
        flat_form(&json!({"type": "object", "properties": {"approve": approve, "reason": reason}}))
    } else {
        let as_text = json!({"type": "string", "description": format!("JSON that matches {schema}")});
        flat_form(schema).or_else(|| single_field(schema)).or_else(|| single_field(&as_text))
    };
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("{refused}{}", wait.account(tenant)),
        requested_schema: requested_schema.unwrap_or_else(|| ElicitationSchema::new(Default::default())),
    }
}

/// `None` for a form that was dismissed. That is no decline: some clients do it whenever nobody looks.
pub(super) fn answer(wait: &Wait, reply: ElicitResult) -> Option<Answer> {
    let mut content = reply.content.unwrap_or_else(|| json!({}));
    let reason = content["reason"].as_str().filter(|reason| !reason.is_empty()).map(String::from);
    let schema = wait.resume_schema.json();
    match reply.action {
        ElicitationAction::Decline => Some(Answer::Decline(reason)),
        ElicitationAction::Accept if wait.kind == WaitKind::Approval => {
            let approves = matches!(content["approve"], Value::Null | Value::Bool(true));
            Some(if approves { Answer::Approve } else { Answer::Decline(reason) })
        }
        ElicitationAction::Accept if flat_form(schema).is_some() => Some(Answer::Resume(content)),
        ElicitationAction::Accept => Some(Answer::Resume(match content.get_mut(ANSWER).map(Value::take) {
            Some(Value::String(text)) if single_field(schema).is_none() => {
                serde_json::from_str(&text).unwrap_or(text.into())
            }
            Some(value) => value,
            None => content,
        })),
        _ => None,
    }
}

fn single_field(schema: &Value) -> Option<ElicitationSchema> {
    flat_form(&json!({"type": "object", "properties": {ANSWER: schema}, "required": [ANSWER]}))
}

/// The form for an object of primitives, which is all that MCP's forms can show.
fn flat_form(schema: &Value) -> Option<ElicitationSchema> {
    let properties =
        schema["properties"].as_object()?.iter().map(|(name, property)| Some((name.clone(), field(property)?)));
    let properties = properties.collect::<Option<Object>>()?;
    serde_json::from_value(json!({"type": "object", "properties": properties, "required": schema["required"]})).ok()
}

/// A form has no `null`: an optional field is left empty instead.
fn field(property: &Value) -> Option<Value> {
    fn only<'v>(mut items: impl Iterator<Item = &'v Value>) -> Option<&'v Value> {
        items.next().filter(|_| items.next().is_none())
    }
    let mut field = match (property["anyOf"].as_array(), &property["type"]) {
        (Some(branches), _) => field(only(branches.iter().filter(|branch| branch["type"] != "null"))?)?,
        (_, Value::Array(types)) => json!({"type": only(types.iter().filter(|name| *name != "null"))?}),
        (_, Value::String(name)) => json!({"type": name}),
        _ => return None,
    };
    for keyword in KEYWORDS {
        match (keyword, &property[keyword]) {
            (_, Value::Null) => {}
            ("format", format) if !matches!(format.as_str(), Some("email" | "uri" | "date" | "date-time")) => {}
            ("enum", Value::Array(values)) => {
                field[keyword] = values.iter().filter(|value| !value.is_null()).cloned().collect()
            }
            (_, value) => field[keyword] = value.clone(),
        }
    }
    Some(field)
}
