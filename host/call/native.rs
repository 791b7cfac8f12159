//! A Rust closure as a tool.

use super::{Call, Tool};
use crate::tool::{ErrorKind, Output, Result, Schema, ToolOptions, ToolSpec};
use async_trait::async_trait;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

type Handler = dyn Fn(Value, Call) -> Result<BoxFuture<'static, Result<Output>>> + Send + Sync;

/// A tool whose schemas come from its closure's types. It is not sandboxed, but passes the same
/// pipeline as any other. For a model view or content blocks, implement [`Tool`] yourself.
pub struct NativeTool {
    spec: ToolSpec,
    handler: Box<Handler>,
}

impl NativeTool {
    /// `I` must be a struct or a map.
    pub fn new<I, O, F>(name: &str, description: &str, handler: impl Fn(I, Call) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let mut spec = ToolSpec::new(name, description, Schema::of::<I>());
        spec.output_schema = Some(Schema::of_output::<O>());
        let handler = Box::new(move |input, call| {
            let input =
                serde_json::from_value(input).map_err(|error| ErrorKind::InvalidInput.because(error.to_string()))?;
            let running = handler(input, call);
            Ok(Box::pin(async move {
                let output = serde_json::to_value(running.await?);
                output.map(Output::from).map_err(|error| ErrorKind::InvalidOutput.because(error.to_string()))
            }) as BoxFuture<_>)
        });
        Self { spec, handler }
    }

    /// Changes the tool's options, such as `require_approval` or `suspends`.
    pub fn with(mut self, change: impl FnOnce(&mut ToolOptions)) -> Self {
        change(&mut self.spec.options);
        self
    }
}

#[async_trait]
impl Tool for NativeTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, input: Value, call: Call) -> Result<Output> {
        (self.handler)(input, call)?.await
    }
}
