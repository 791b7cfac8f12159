//! The tasks extension. A task is a stored run, so it outlives this process.

use super::results::protocol_error;
use super::server::{Exchange, Server};
use super::{forms, results};
use crate::store::StoredRun;
use crate::tool::{ErrorKind, Outcome, RunId};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResponse, CreateTaskResult, DetailedTask, GetTaskResult, InputResponses, Task, TaskPayload, TaskStatus,
};
use serde_json::{Value, json};
use std::time::Duration;

const POLL_MILLIS: u64 = 500;
/// How long an update waits for the resumed run, which goes on afterwards.
const UPDATE_PATIENCE: Duration = Duration::from_millis(500);

impl Server {
    pub(super) fn new_task(&self, run: RunId) -> Result<CallToolResponse, ErrorData> {
        Ok(CreateTaskResult::new(summary(&self.own_run(&run.to_string())?)).into())
    }

    pub(super) async fn task(&self, id: &str, exchange: &Exchange) -> Result<GetTaskResult, ErrorData> {
        let run = self.own_run(id)?;
        let payload = match (&run.outcome, run.open_wait()) {
            // The wait's id is the key, so that a late update cannot answer the next question.
            (_, Some(wait)) if self.can_ask(wait, exchange) => {
                TaskPayload::InputRequired { input_requests: self.question(&wait.id, wait, None) }
            }
            (None | Some(Outcome::Waiting { .. }), _) => TaskPayload::Working,
            (Some(Outcome::Failed { error, .. }), _) if error.kind == ErrorKind::Cancelled => TaskPayload::Cancelled,
            (Some(ended), _) => match json!(results::of_outcome(self, &run.tool, ended.clone(), exchange).await) {
                Value::Object(result) => TaskPayload::Completed { result },
                _ => return Err(ErrorData::internal_error("a result is no object", None)),
            },
        };
        Ok(GetTaskResult::new(DetailedTask::new(summary(&run), payload)))
    }

    /// Responses to questions that are no longer open are ignored, as the extension asks.
    pub(super) async fn answer_task(
        &self,
        id: &str,
        mut responses: InputResponses,
        exchange: &Exchange,
    ) -> Result<(), ErrorData> {
        let run = self.own_run(id)?;
        let Some((wait, reply)) = run.open_wait().and_then(|wait| Some((wait, responses.remove(&wait.id)?))) else {
            return Ok(());
        };
        self.check_may_answer(wait, exchange)?;
        let reply = serde_json::from_value(reply).map_err(|error| {
            ErrorData::invalid_params(format!("the response is no elicitation result: {error}"), None)
        })?;
        let Some(answer) = forms::answer(wait, reply) else { return Ok(()) };
        match tokio::time::timeout(UPDATE_PATIENCE, self.host.answer_as(&self.identity, &wait.id, answer)).await {
            Ok(Err(error)) if error.kind != ErrorKind::Conflict => Err(protocol_error(error)),
            _ => Ok(()),
        }
    }

    /// A task that has ended stays as it is.
    pub(super) fn end_task(&self, id: &str) -> Result<(), ErrorData> {
        match self.host.cancel_as(&self.identity, self.own_run(id)?.id) {
            Err(error) if error.kind != ErrorKind::Conflict => Err(protocol_error(error)),
            _ => Ok(()),
        }
    }

    /// Another tenant's run looks like one that does not exist.
    fn own_run(&self, id: &str) -> Result<StoredRun, ErrorData> {
        match self.host.run_for(&self.identity, id.parse().map_err(protocol_error)?) {
            Ok(run) => Ok(run),
            Err(error) if error.kind != ErrorKind::NotFound => Err(protocol_error(error)),
            _ => Err(ErrorData::invalid_params("there is no such task", None)),
        }
    }
}

fn summary(run: &StoredRun) -> Task {
    let time = |at| humantime::format_rfc3339_millis(at).to_string();
    let mut task = Task::new(run.id.to_string(), TaskStatus::Working, time(run.started_at), time(run.updated_at));
    task.ttl_ms = run.due_at.duration_since(run.started_at).ok().map(|life| life.as_millis() as u64);
    task.status_message = run.open_wait().map(|wait| format!("A person must answer before {} can go on.", wait.tool));
    task.with_poll_interval_ms(POLL_MILLIS)
}
