//! Waits as elicitation forms, and filled forms as answers.

use crate::tool::{Answer, Error, Object, TenantId, Wait};
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema};
use serde_json::{Value, json};

/// The key of a wait's only form, and its one field if the answer is not a flat object.
const ANSWER: &str = "answer";
/// Each form repeats the tool's message, so a tool must not choose how many there are.
const MAX_FORMS: usize = 8;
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

/// What a client's replies come to.
pub(super) enum Filled {
    Answer(Answer),
    /// That is no decline: some clients do it whenever nobody looks.
    Dismissed,
    /// Some form has no reply.
    Partly,
}

/// A wait's forms, by key. `refused` is why the last answer was not taken.
pub(super) fn of(wait: &Wait, tenant: &TenantId, refused: Option<&Error>) -> Vec<(String, ElicitRequestParams)> {
    let refused = refused.map_or(String::new(), |error| {
        format!("That answer was refused: {}\n\n", crate::tool::text::one_line(&error.message))
    });
    let form = |requested_schema, heading: &str| ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("{refused}{}{heading}", wait.account(tenant)),
        requested_schema,
    };
    if let Some(parts) = parts(wait) {
        let heading = |key: &str| format!("\n> ({})", crate::tool::text::one_line(key));
        return parts.into_iter().map(|(key, schema)| (key.into(), form(schema, &heading(key)))).collect();
    }
    let schema = wait.resume_schema.json();
    let requested_schema = if wait.kind.is_approved_or_declined() {
        let approve = json!({"type": "boolean", "title": "Approve", "default": true});
        let reason = json!({"type": "string", "title": "Reason, if you do not approve"});
        flat_form(&json!({"type": "object", "properties": {"approve": approve, "reason": reason}}))
    } else {
        let as_text = json!({"type": "string", "description": format!("JSON that matches {schema}")});
        flat_form(schema).or_else(|| single_field(schema)).or_else(|| single_field(&as_text))
    };
    vec![(ANSWER.into(), form(requested_schema.unwrap_or_else(|| ElicitationSchema::new(Default::default())), ""))]
}

pub(super) fn keys(wait: &Wait) -> Vec<&str> {
    parts(wait).map_or(vec![ANSWER], |parts| parts.into_iter().map(|(key, _)| key).collect())
}

/// An answer whose members are all flat objects has a form for each, under the member's name.
fn parts(wait: &Wait) -> Option<Vec<(&str, ElicitationSchema)>> {
    let members = wait.resume_schema.json()["properties"].as_object()?;
    let parts = members.iter().map(|(name, member)| Some((name.as_str(), flat_form(member)?)));
    parts.collect::<Option<Vec<_>>>().filter(|parts| (1..=MAX_FORMS).contains(&parts.len()))
}

/// `replies` holds elicitation results by their forms' keys. Declining one form declines the wait.
pub(super) fn read(wait: &Wait, replies: &Object) -> Filled {
    let reply = |key: &str| serde_json::from_value::<ElicitResult>(replies.get(key)?.clone()).ok();
    let (keys, has_parts, mut whole) = (keys(wait), parts(wait).is_some(), Object::new());
    for (key, reply) in keys.iter().filter_map(|&key| Some((key, reply(key)?))) {
        if !has_parts || reply.action != ElicitationAction::Accept {
            return answer(wait, reply).map_or(Filled::Dismissed, Filled::Answer);
        }
        whole.insert(key.into(), reply.content.unwrap_or_else(|| json!({})));
    }
    if whole.len() == keys.len() { Filled::Answer(Answer::Resume(whole.into())) } else { Filled::Partly }
}

/// `None` for a form that was dismissed.
fn answer(wait: &Wait, reply: ElicitResult) -> Option<Answer> {
    let mut content = reply.content.unwrap_or_else(|| json!({}));
    let reason = content["reason"].as_str().filter(|reason| !reason.is_empty()).map(String::from);
    let schema = wait.resume_schema.json();
    match reply.action {
        ElicitationAction::Decline => Some(Answer::Decline(reason)),
        ElicitationAction::Accept if wait.kind.is_approved_or_declined() => {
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
