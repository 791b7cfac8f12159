//! An upstream call that goes on while its run waits for a person. It lives in this process alone.

use super::calls::{Caller, Listener, QUESTION_BYTES};
use super::connection::{Connection, MAX_MESSAGE_SIZE};
use super::lines::Seat;
use super::{Upstream, json_size, wire};
pub(super) use crate::format::journal::Said;
use crate::network::Secrets;
use crate::tool::{Context, Error, ErrorKind, Object, Result};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

pub(super) type Utterance = (Said, Option<oneshot::Sender<ElicitResult>>);

/// Dropping it cancels the call upstream.
pub(super) struct Conversation {
    said: mpsc::Receiver<Utterance>,
    reply_to: Option<oneshot::Sender<ElicitResult>>,
    secrets: Secrets,
    listener: Arc<Listener>,
    /// What is kept in order to repeat the call: its input, and what the server has asked.
    kept_bytes: Arc<AtomicUsize>,
    _seat: Seat,
    _calling: AbortOnDropHandle<()>,
}

impl Conversation {
    pub async fn begin(
        server: &Upstream,
        context: &Context,
        params: CallToolRequestParams,
        time: Duration,
    ) -> Result<Self> {
        let (sender, said) = mpsc::channel(1);
        let listener = Listener::new(Caller::of(context), sender);
        let (seat, connection) = server.seat(context, &listener, time).await?;
        let (secrets, kept_bytes) = (connection.secrets.clone(), Arc::new(AtomicUsize::new(json_size(&params))));
        let calling = tokio::spawn({
            let (listener, kept_bytes) = (listener.clone(), kept_bytes.clone());
            async move {
                let result = call(&connection, params, &listener, &kept_bytes).await;
                let _ = listener.said.send((Said::Result(result), None)).await;
            }
        });
        let _calling = AbortOnDropHandle::new(calling);
        Ok(Self { said, reply_to: None, secrets, listener, kept_bytes, _seat: seat, _calling })
    }

    /// About what it holds while it waits.
    pub fn size(&self) -> usize {
        QUESTION_BYTES.max(self.kept_bytes.load(Relaxed) + self.listener.caller.size())
    }

    /// Gives the reply to the last question, if there was one, and waits for what comes next.
    pub async fn next(&mut self, reply: Option<ElicitResult>) -> Said {
        if let Some((reply, to)) = reply.zip(self.reply_to.take()) {
            let _ = to.send(reply);
        }
        let (said, reply_to) = self.said.recv().await.unwrap_or((Said::Result(Err(connection_lost())), None));
        self.reply_to = reply_to;
        let secrets = &self.secrets;
        match said {
            Said::Question { message, schema } => {
                Said::Question { message: secrets.scrub_text(message), schema: secrets.scrub_json(schema) }
            }
            Said::Result(Ok(result)) => Said::Result(Ok(secrets.scrub_json(result))),
            Said::Result(Err(error)) => Said::Result(Err(error.kind.because(secrets.scrub_text(error.message)))),
        }
    }
}

/// On 2026-07-28 a server asks by returning, and the call is repeated with the replies.
async fn call(
    connection: &Connection,
    mut params: CallToolRequestParams,
    listener: &Listener,
    kept_bytes: &AtomicUsize,
) -> Result<Value> {
    loop {
        let asked = match connection.peer.call_tool_once(wire::tagged(params.clone(), listener.tag)).await {
            Ok(CallToolResponse::Complete(result)) => return Ok(json!(result)),
            Ok(CallToolResponse::InputRequired(asked)) => asked,
            Ok(_) => return Err(Error::tool("the server answered with a task, which witfold did not ask for")),
            Err(ServiceError::McpError(error)) => return Err(Error::tool(error.message)),
            Err(ServiceError::ResponseTooLarge { .. }) => {
                let why = format!("the server's result is over {MAX_MESSAGE_SIZE}; ask it for less");
                return Err(ErrorKind::Limit.because(why));
            }
            Err(_) => {
                connection.mark_broken();
                return Err(connection_lost());
            }
        };
        kept_bytes.store(json_size(&params) + json_size(&asked), Relaxed);
        let mut replies = Object::new();
        for (key, request) in asked.input_requests.unwrap_or_default() {
            let InputRequest::Elicitation(question) = request else {
                return Err(Error::tool("the server asked for sampling or roots, which witfold does not pass on"));
            };
            replies.insert(key, json!(ask(&listener.said, question.params).await));
        }
        (params.input_responses, params.request_state) = (Some(replies.into_iter().collect()), asked.request_state);
    }
}

pub(super) async fn ask(listener: &mpsc::Sender<Utterance>, question: ElicitRequestParams) -> ElicitResult {
    let (reply_to, reply) = oneshot::channel();
    if let ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } = question {
        let _ = listener.send((Said::Question { message, schema: json!(requested_schema) }, Some(reply_to))).await;
    } else {
        drop(reply_to);
    }
    reply.await.unwrap_or_else(|_| cancelled())
}

pub(super) fn cancelled() -> ElicitResult {
    ElicitResult::new(ElicitationAction::Cancel)
}

pub(super) fn connection_lost() -> Error {
    ErrorKind::Interrupted.because(
        "the connection to the server was lost during the call, which may have had effects; check before calling again",
    )
}
