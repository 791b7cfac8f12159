//! The built-in tool through which an agent fetches the outcome of a run that waited.

use super::Core;
use super::upkeep::no_such_run;
use crate::call::{Call, Tool};
use crate::store::{RunState, StoredRun};
use crate::tool::{Annotations, Context, ErrorKind, Outcome, Output, Result, Schema, ToolSpec};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::sync::Weak;

pub(super) const NAME: &str = "run_status";

pub(super) struct RunStatus {
    spec: ToolSpec,
    core: Weak<Core>,
}

impl RunStatus {
    pub fn new(core: Weak<Core>) -> Self {
        let input = json!({
            "type": "object",
            "properties": {"run": {"type": "string", "description": "The run's id, from the result that said it was waiting."}},
            "required": ["run"],
        });
        let description = "Fetch the outcome of a call that had to wait for a person. \
            `status` is waiting, running, done or failed. This cannot answer for the person.";
        let mut spec = ToolSpec::new(NAME, description, Schema::new(input));
        spec.options.annotations = Annotations::new().read_only(true).open_world(false);
        Self { spec, core }
    }
}

#[async_trait]
impl Tool for RunStatus {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, input: Value, call: Call) -> Result<Output> {
        let core = self.core.upgrade().ok_or_else(|| ErrorKind::Busy.because("the host is stopping"))?;
        let id = input["run"].as_str().unwrap_or_default().parse()?;
        let Context { tenant, scope, .. } = call.context();
        let run =
            Some(core.stored_run(id)?).filter(|run| run.tenant == *tenant && (scope.is_none() || run.scope == *scope));
        Ok(for_model(run.ok_or_else(|| no_such_run(id))?))
    }
}

/// Holds no wait id: whoever has one can answer.
fn for_model(StoredRun { id, state, outcome, .. }: StoredRun) -> Output {
    match (state, outcome) {
        (_, Some(Outcome::Done { output, .. })) => {
            let with = |output: Value| json!({"status": "done", "run": id, "output": output});
            Output { value: with(output.value), model_view: output.model_view.map(with), content: output.content }
        }
        (_, Some(failed @ Outcome::Failed { .. })) => json!(failed).into(),
        (RunState::Waiting, Some(Outcome::Waiting { waiting, .. })) => {
            json!({"status": "waiting", "run": id, "waiting": {"kind": waiting.kind, "tool": waiting.tool}}).into()
        }
        _ => json!({"status": "running", "run": id}).into(),
    }
}
