//! An upstream call that goes on while its run waits for a person. It lives in this process alone.

use super::connection::Connection;
use crate::network::Secrets;
use crate::tool::{Error, ErrorKind, Object, Result};
use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

/// How long a question waits for the other calls on its connection to end.
const SORTING_TIME: Duration = Duration::from_secs(5);
/// Beyond this many that wait for a person, the oldest is given up.
const MAX_PARKED: usize = 1024;

/// What the server says next. It is recorded in journals.
#[derive(Serialize, Deserialize)]
pub(super) enum Said {
    Question {
        message: String,
        schema: Value,
    },
    /// MCP's result of the call.
    Result(Result<Value>),
}

type Utterance = (Said, Option<oneshot::Sender<ElicitResult>>);

/// Dropping it cancels the call upstream.
pub(super) struct Conversation {
    said: mpsc::Receiver<Utterance>,
    reply_to: Option<oneshot::Sender<ElicitResult>>,
    secrets: Secrets,
    _calling: AbortOnDropHandle<()>,
}

impl Conversation {
    pub fn begin(connection: Arc<Connection>, params: CallToolRequestParams) -> Self {
        let (sender, said) = mpsc::channel(1);
        connection.handler.questions.listen(sender.clone());
        let secrets = connection.secrets.clone();
        let calling = tokio::spawn(async move {
            let result = call(&connection, params, &sender).await;
            connection.handler.questions.forget(&sender);
            let _ = sender.send((Said::Result(result), None)).await;
        });
        Self { said, reply_to: None, secrets, _calling: AbortOnDropHandle::new(calling) }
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
    listener: &mpsc::Sender<Utterance>,
) -> Result<Value> {
    loop {
        let asked = match connection.peer.call_tool_once(params.clone()).await {
            Ok(CallToolResponse::Complete(result)) => return Ok(json!(result)),
            Ok(CallToolResponse::InputRequired(asked)) => asked,
            Ok(_) => return Err(Error::tool("the server answered with a task, which witfold did not ask for")),
            Err(ServiceError::McpError(error)) => return Err(Error::tool(error.message)),
            Err(_) => {
                connection.mark_broken();
                return Err(connection_lost());
            }
        };
        let mut replies = Object::new();
        for (key, request) in asked.input_requests.unwrap_or_default() {
            let InputRequest::Elicitation(question) = request else {
                return Err(Error::tool("the server asked for sampling or roots, which witfold does not pass on"));
            };
            replies.insert(key, json!(ask(listener, question.params).await));
        }
        (params.input_responses, params.request_state) = (Some(replies.into_iter().collect()), asked.request_state);
    }
}

async fn ask(listener: &mpsc::Sender<Utterance>, question: ElicitRequestParams) -> ElicitResult {
    let (reply_to, reply) = oneshot::channel();
    if let ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } = question {
        let _ = listener.send((Said::Question { message, schema: json!(requested_schema) }, Some(reply_to))).await;
    } else {
        drop(reply_to);
    }
    reply.await.unwrap_or(ElicitResult::new(ElicitationAction::Cancel))
}

pub(super) fn connection_lost() -> Error {
    ErrorKind::Interrupted.because(
        "the connection to the server was lost during the call, which may have had effects; check before calling again",
    )
}

/// The calls on one connection that a question could belong to.
#[derive(Default)]
pub(super) struct Questions(Mutex<Vec<mpsc::Sender<Utterance>>>);

impl Questions {
    fn listen(&self, call: mpsc::Sender<Utterance>) {
        let mut calls = self.0.lock();
        calls.retain(|call| !call.is_closed());
        calls.push(call);
    }

    fn forget(&self, call: &mpsc::Sender<Utterance>) {
        self.0.lock().retain(|other| !other.same_channel(call));
    }

    /// Before 2026-07-28 a question does not name its call, and must not reach another's caller. So
    /// it is put only when one call alone can have caused it.
    pub async fn put_to_the_only_call(&self, question: ElicitRequestParams) -> ElicitResult {
        let (began, mut candidates) = (Instant::now(), self.0.lock().clone());
        while candidates.len() > 1 && began.elapsed() < SORTING_TIME {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let open = self.0.lock().clone();
            candidates.retain(|call| !call.is_closed() && open.iter().any(|it| it.same_channel(call)));
        }
        let [call] = &candidates[..] else { return ElicitResult::new(ElicitationAction::Cancel) };
        self.forget(call);
        let reply = ask(call, question).await;
        self.listen(call.clone());
        reply
    }
}

/// Conversations whose runs wait, by a random name.
#[derive(Default)]
pub(super) struct Conversations(Mutex<HashMap<u64, (Instant, Conversation)>>);

impl Conversations {
    pub fn park(&self, name: u64, conversation: Conversation, until: Instant) {
        let mut parked = self.0.lock();
        parked.retain(|_, (until, _)| *until > Instant::now());
        if parked.len() >= MAX_PARKED
            && let Some(oldest) = parked.iter().min_by_key(|(_, (until, _))| *until).map(|(name, _)| *name)
        {
            parked.remove(&oldest);
        }
        parked.insert(name, (until, conversation));
    }

    pub fn holds(&self, name: u64) -> bool {
        self.0.lock().contains_key(&name)
    }

    pub fn take(&self, name: u64) -> Option<Conversation> {
        self.0.lock().remove(&name).map(|(_, conversation)| conversation)
    }
}
