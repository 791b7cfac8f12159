//! The tools that the MCP conformance suite calls by name. See tests/conformance.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, fs, thread, time::Duration};
use witfold_sdk::{Context, Level, Output, Reply, Result, Value, bail, json, tool};

/// One grey pixel.
const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9bU\
    \0\0\0\x0aIDATx\x9cch\0\0\0\x82\0\x81w\xcdr\xb6\0\0\0\0IEND\xaeB\x60\x82";
/// Two samples of silence.
const WAV: &[u8] =
    b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\x02\0\0\0\x80\x80";

/// Any JSON, under a schema that is written out because the suite looks for its very keywords.
macro_rules! with_schema {
    ($name:ident, $schema:tt) => {
        #[derive(Deserialize, Serialize)]
        struct $name(Value);

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

// Results

/// Returns text.
#[tool]
fn test_simple_text() -> Result<String> {
    Ok("Plain text.".into())
}

/// Returns an image.
#[tool]
fn test_image_content() -> Result<Output<()>> {
    Ok(Output::new(()).image("image/png", PNG))
}

/// Returns a sound.
#[tool]
fn test_audio_content() -> Result<Output<()>> {
    Ok(Output::new(()).audio("audio/wav", WAV))
}

/// Returns a document.
#[tool]
fn test_embedded_resource() -> Result<Output<()>> {
    Ok(Output::new(()).block(document()))
}

/// Returns text, an image and a document.
#[tool]
fn test_multiple_content_types() -> Result<Output<()>> {
    Ok(Output::new(()).text("A pixel and a note:").image("image/png", PNG).block(document()))
}

fn document() -> Value {
    json!({"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}})
}

/// Fails.
#[tool]
fn test_error_handling() -> Result<()> {
    bail!("this tool always fails")
}

// Schemas

with_schema!(Contact, {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}, "email": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": false,
});

/// Echoes a contact, whose schema has references and conditions.
#[tool]
fn json_schema_2020_12_tool(contact: Contact) -> Result<Value> {
    Ok(contact.0)
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

/// Echoes an argument that clients repeat in a header.
#[tool]
fn test_custom_header(input: Routed) -> Result<String> {
    Ok(input.region)
}

// Streams

/// Reports its progress three times.
#[tool]
fn test_tool_with_progress(cx: Context) -> Result<String> {
    for done in [0.0, 50.0, 100.0] {
        cx.progress(done, Some(100.0), None);
        sleep(0.05);
    }
    Ok("Finished.".into())
}

/// Takes long enough for a client to lose its stream.
#[tool]
fn test_reconnection() -> Result<String> {
    sleep(0.1);
    Ok("Still here.".into())
}

/// Writes to the operator's log, which no client may see.
#[tool]
fn test_logging_tool(cx: Context) -> Result<String> {
    cx.log(Level::Info, "for the operator");
    Ok("Logged.".into())
}

/// No plugin can change the list of tools, so this leaves a request for the operator.
#[tool(workspace = "write")]
fn test_trigger_tool_change(cx: Context) -> Result<()> {
    Ok(fs::create_dir(cx.workspace().join(cx.run_id()))?)
}

/// The operator switches this on and off.
#[tool]
fn comes_and_goes() -> Result<()> {
    Ok(())
}

// Questions

#[derive(Deserialize, JsonSchema)]
struct Prompt {
    message: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Account {
    username: String,
    email: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Colour {
    color: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Consent {
    ok: bool,
}

/// Its field is a form, and gives that form its key.
#[derive(Deserialize, JsonSchema)]
struct Introduction {
    user_name: Person,
}

with_schema!(Defaults, {
    "type": "object",
    "properties": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    },
});

with_schema!(Choices, {
    "type": "object",
    "properties": {
        "untitledSingle": {"type": "string", "enum": ["option1", "option2"]},
        "titledSingle": {"type": "string", "oneOf": titled_values()},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2"]}},
        "titledMulti": {"type": "array", "items": {"anyOf": titled_values()}},
    },
});

fn titled_values() -> Value {
    json!([{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}])
}

/// Asks for an account.
#[tool(suspends)]
fn test_elicitation(prompt: Prompt, cx: Context) -> Result<Account> {
    accepted(cx.ask(&prompt.message)?)
}

/// Asks with a default for each type of field.
#[tool(suspends)]
fn test_elicitation_sep1034_defaults(cx: Context) -> Result<Defaults> {
    accepted(cx.ask("Is this right?")?)
}

/// Asks with each way of offering a choice.
#[tool(suspends)]
fn test_elicitation_sep1330_enums(cx: Context) -> Result<Choices> {
    accepted(cx.ask("Take your pick.")?)
}

/// Asks for consent.
#[tool(suspends)]
fn test_streaming_elicitation(cx: Context) -> Result<Consent> {
    accepted(cx.ask("Go on?")?)
}

/// Asks whom to greet.
#[tool(suspends)]
fn test_input_required_result_elicitation(cx: Context) -> Result<String> {
    greet(accepted::<Introduction>(cx.ask("Who are you?")?)?.user_name)
}

/// Gets past its question only if the host takes the request's state.
#[tool(suspends)]
fn test_input_required_result_request_state(cx: Context) -> Result<String> {
    let Consent { ok } = accepted(cx.ask("Go on?")?)?;
    Ok(format!("state-ok, and the answer was {ok}"))
}

/// Asks for consent.
#[tool(suspends)]
fn test_input_required_result_tampered_state(cx: Context) -> Result<Consent> {
    accepted(cx.ask("Go on?")?)
}

/// Asks one question after another.
#[tool(suspends)]
fn test_input_required_result_multi_round(cx: Context) -> Result<String> {
    let Person { name } = accepted(cx.ask("Who are you?")?)?;
    let Colour { color } = accepted(cx.ask("Which colour?")?)?;
    Ok(format!("{name} chose {color}."))
}

fn accepted<T>(reply: Reply<T>) -> Result<T> {
    match reply {
        Reply::Accepted(answer) => Ok(answer),
        Reply::Declined(_) => bail!("the question was declined"),
    }
}

// Tasks

#[derive(Deserialize, JsonSchema)]
struct Job {
    seconds: f64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Target {
    filename: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Confirmation {
    confirm: bool,
}

/// Two forms, which are open at the same time.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Signature {
    signer: Person,
    confirmation: Confirmation,
}

/// Greets at once.
#[tool]
fn greet(person: Person) -> Result<String> {
    Ok(format!("Hello, {}!", person.name))
}

/// Takes as long as it is told to.
#[tool(meta = json!({"witfold/task": "preferred"}))]
fn slow_compute(job: Job) -> Result<String> {
    sleep(job.seconds);
    Ok(format!("That took {} s.", job.seconds))
}

/// Fails after a while.
#[tool(meta = json!({"witfold/task": "required"}))]
fn failing_job() -> Result<()> {
    sleep(0.3);
    bail!("this job always fails")
}

/// Crashes after a while.
#[tool(meta = json!({"witfold/task": "preferred"}))]
fn protocol_error_job() -> Result<()> {
    sleep(0.3);
    panic!("this job always crashes")
}

/// Waits for a confirmation.
#[tool(suspends)]
fn confirm_delete(target: Target, cx: Context) -> Result<Confirmation> {
    cx.suspend("Delete this?", &target)
}

/// Waits for two forms.
#[tool(suspends)]
fn multi_input(cx: Context) -> Result<Signature> {
    cx.suspend("Sign and confirm.", &())
}

/// Asks a question, and then outlasts the two seconds after which a call becomes a task.
#[tool(suspends)]
fn test_tool_with_task(cx: Context) -> Result<String> {
    let person = accepted(cx.ask("Who are you?")?)?;
    sleep(3.0);
    greet(person)
}

fn sleep(seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}
