//! What the built-in tools have in common.

use crate::call::{Call, Tool};
use crate::tool::{Annotations, Content, Error, ErrorKind, Output, Result, Schema, ToolSpec};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conduct {
    Reads,
    Adds,
    Destroys,
}

/// A tool's typed result.
pub(super) trait Report: Serialize + JsonSchema {
    /// Whether [`Self::for_model`] ever gives one.
    const HAS_VIEW: bool = false;

    /// What a model reads in place of the JSON, where that is shorter.
    fn for_model(&self) -> Option<String> {
        None
    }

    /// What a model is given besides.
    fn blocks(&self) -> Vec<Content> {
        Vec::new()
    }
}

pub(super) struct Builtin<F> {
    pub spec: ToolSpec,
    run: F,
}

/// The input type's doc comment is the tool's description.
pub(super) fn builtin<I, O, R>(
    name: &str,
    conduct: Conduct,
    run: impl Fn(I, Call) -> R + Send + Sync + 'static,
) -> Builtin<impl Fn(Value, Call) -> futures::future::BoxFuture<'static, Result<Output>> + Send + Sync + 'static>
where
    I: DeserializeOwned + JsonSchema,
    O: Report,
    R: Future<Output = Result<O>> + Send + 'static,
{
    let mut input = Schema::of::<I>().json().clone();
    let description = input.as_object_mut().and_then(|input| input.shift_remove("description")).unwrap_or_default();
    let mut spec = ToolSpec::new(name, description.as_str().unwrap_or_default().replace('\n', " "), Schema::new(input));
    spec.output_schema = Some(Schema::of_output::<O>());
    spec.options.model_view = O::HAS_VIEW;
    spec.options.annotations = Annotations::new()
        .read_only(conduct == Conduct::Reads)
        .destructive(conduct == Conduct::Destroys)
        .open_world(false);
    let run = move |input, call| {
        let running = serde_json::from_value(input).map(|input| run(input, call));
        Box::pin(async move {
            let report = running.map_err(|error| ErrorKind::InvalidInput.because(error.to_string()))?.await?;
            let value = serde_json::json!(report);
            let (model_view, content) = (report.for_model().map(Value::String), report.blocks());
            Ok(Output { value, model_view, content, ..Output::default() })
        }) as futures::future::BoxFuture<_>
    };
    Builtin { spec, run }
}

impl<F> Builtin<F>
where
    Self: Tool,
{
    pub fn shared(self) -> Arc<dyn Tool> {
        Arc::new(self)
    }
}

#[async_trait]
impl<F> Tool for Builtin<F>
where
    F: Fn(Value, Call) -> futures::future::BoxFuture<'static, Result<Output>> + Send + Sync + 'static,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, input: Value, call: Call) -> Result<Output> {
        (self.run)(input, call).await
    }
}

/// Comes before a change to the store, as the file layers do it before a change to a file.
pub(super) fn before_storing(call: &Call) -> Result<()> {
    if call.frame.is_read_only() {
        return Err(ErrorKind::Denied
            .because("a tool that called this one declares itself read-only; its author must remove that"));
    }
    call.frame.journal.before_effect()
}

/// Runs slow work on a thread of its own, so that the call can still time out or be cancelled.
pub(super) async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.unwrap_or_else(|_| Err(Error::panicked()))
}

/// For `#[serde(default = …)]`.
pub(super) fn number<const N: usize>() -> usize {
    N
}

pub(super) fn root() -> String {
    "/".into()
}
