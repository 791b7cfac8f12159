//! The two ways of asking a person during a call: a request from the server, before 2026-07-28, and
//! since then a result that the client answers by repeating the call.

use super::forms::{self, Filled};
use super::server::{Exchange, Server, cancelled, is_stateless, takes_tasks};
use super::{progress, results, revisions};
use crate::tool::{Answer, Error, ErrorKind, Object, Outcome, Result, RunId, Wait, WaitKind};
use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, ElicitRequest, InputRequest, InputRequiredResult, InputResponses};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A client that fills in forms by itself would otherwise be asked for ever.
const MAX_REFUSED_ANSWERS: u32 = 3;

type Response = Result<CallToolResponse, ErrorData>;

impl Server {
    /// Responds with the outcome of a stored run. A client that knows the tool's first question may answer it in
    /// advance, but never an approval.
    pub(super) async fn take_up(
        &self,
        tool: &str,
        outcome: Outcome,
        in_advance: Option<InputResponses>,
        exchange: &Exchange,
    ) -> Response {
        if let (Outcome::Waiting { run, waiting }, Some(_)) = (&outcome, &in_advance)
            && is_stateless(exchange)
            && self.is_for_caller(waiting, exchange)
            && self.runs.head(*run).is_ok_and(|run| run.timeline.waits == 1)
        {
            return self.continue_call(tool, &waiting.id, in_advance, exchange).await;
        }
        self.respond(tool, outcome, exchange).await
    }

    /// Turns an outcome into a response, asking for as long as the run waits and the client can.
    async fn respond(&self, tool: &str, mut outcome: Outcome, exchange: &Exchange) -> Response {
        let (mut refused, mut refusals) = (None, 0);
        loop {
            let Outcome::Waiting { run, waiting } = &outcome else {
                // Nobody reads the reply to a client that has gone.
                if !exchange.ct.is_cancelled() {
                    self.note_given(outcome.run());
                }
                return Ok(results::of_outcome(self, tool, outcome, exchange).await.into());
            };
            let form = self.result_form(tool, exchange).await;
            let leave_waiting =
                |refused: Option<Error>| Ok(results::still_waiting(*run, waiting, refused.as_ref(), form).into());
            // The caller is at hand for a question, whereas an approver may take days.
            if takes_tasks(exchange) && !self.is_for_caller(waiting, exchange) {
                return self.new_task(*run);
            }
            if !self.can_ask(waiting, exchange) || refusals == MAX_REFUSED_ANSWERS {
                return leave_waiting(refused);
            }
            if is_stateless(exchange) {
                return Ok(self.input_required(waiting, None));
            }
            let answered = tokio::select! {
                filled = self.ask(waiting, refused.as_ref(), exchange) => match filled {
                    Filled::Answer(answer) => self.answer(*run, waiting, answer, exchange).await,
                    Filled::Unclear(why) => return leave_waiting(Some(why)),
                    Filled::Dismissed | Filled::Partly => return leave_waiting(None),
                },
                elsewhere = self.runs.outcome_after(*run, &waiting.id) => elsewhere,
                () = exchange.ct.cancelled() => return Err(cancelled()),
                () = self.closing.cancelled() => return leave_waiting(None),
            };
            let answered = match answered {
                Err(error) if error.kind == ErrorKind::Conflict => exchange
                    .ct
                    .run_until_cancelled(self.runs.outcome_after(*run, &waiting.id))
                    .await
                    .ok_or_else(cancelled)?,
                answered => answered,
            };
            match answered {
                Ok(next) => (outcome, refused, refusals) = (next, None, 0),
                Err(error) if error.kind == ErrorKind::InvalidInput => {
                    (refused, refusals) = (Some(error), refusals + 1)
                }
                Err(error) => return Ok(results::failure(&error).into()),
            }
        }
    }

    /// Sends the wait's forms one after another.
    async fn ask(&self, wait: &Wait, refused: Option<&Error>, exchange: &Exchange) -> Filled {
        let mut replies = Object::new();
        for (key, form) in forms::of(wait, &self.context.tenant, refused) {
            let Ok(reply) = exchange.peer.create_elicitation(revisions::form(form, exchange)).await else { break };
            replies.insert(key, serde_json::json!(reply));
            match forms::read(wait, &replies) {
                Filled::Partly => {}
                filled => return filled,
            }
        }
        Filled::Dismissed
    }

    /// A repeated call. Its state is the wait's id, which cannot be guessed and is answered once.
    pub(super) async fn continue_call(
        &self,
        tool: &str,
        wait_id: &str,
        responses: Option<InputResponses>,
        exchange: &Exchange,
    ) -> Response {
        let run = match self.runs.head_of_wait(wait_id) {
            Ok(run) if run.tool == tool => run,
            Err(error) if error.kind != ErrorKind::NotFound => return Ok(results::failure(&error).into()),
            _ => {
                return Err(ErrorData::invalid_params(
                    "`requestState` is not one that this server gave for this tool",
                    None,
                ));
            }
        };
        let Some(wait) = run.latest_wait().filter(|wait| wait.id == wait_id) else {
            return Ok(results::failure(&closed(run.id)).into());
        };
        self.check_may_answer(wait, exchange)?;
        let form = self.result_form(tool, exchange).await;
        let answer = match forms::read(wait, &responses.into_iter().flatten().collect()) {
            Filled::Answer(answer) => answer,
            Filled::Dismissed => return Ok(results::still_waiting(run.id, wait, None, form).into()),
            // Whatever sent it would only send it again.
            Filled::Unclear(why) => return Ok(results::still_waiting(run.id, wait, Some(&why), form).into()),
            Filled::Partly => return Ok(self.input_required(wait, None)),
        };
        let answering = self.answer(run.id, wait, answer, exchange);
        let answered = if takes_tasks(exchange) {
            // The answer is stored before the first await, and the run goes on by itself.
            let Ok(answered) = tokio::time::timeout(self.patience(tool), answering).await else {
                return self.new_task(run.id);
            };
            answered
        } else {
            answering.await
        };
        match answered {
            Ok(outcome) => self.respond(tool, outcome, exchange).await,
            Err(error) if error.kind == ErrorKind::InvalidInput => Ok(self.input_required(wait, Some(&error))),
            Err(error) => Ok(results::failure(&error).into()),
        }
    }

    fn input_required(&self, wait: &Wait, refused: Option<&Error>) -> CallToolResponse {
        let forms = forms::of(wait, &self.context.tenant, refused).into_iter();
        let requests = forms.map(|(key, form)| (key, InputRequest::Elicitation(ElicitRequest::new(form))));
        InputRequiredResult::new(Some(requests.collect()), Some(wait.id.clone())).into()
    }

    /// A client that cancels now stops the run. One that only goes away lets it finish.
    async fn answer(&self, run: RunId, wait: &Wait, answer: Answer, exchange: &Exchange) -> Result<Outcome> {
        let answering =
            progress::relay(exchange, |report| self.runs.answer_with(&wait.id, answer, Default::default(), report));
        match exchange.ct.run_until_cancelled(answering).await {
            Some(answered) => answered,
            None if self.may_have_gone(exchange) => Err(ErrorKind::Cancelled.because("the client has gone")),
            // A client that times out cancels too, so its retry is still to be told how the run ended.
            None => self.runs.cancel(run).await,
        }
    }

    /// Over stateless HTTP, a lost connection cannot be told from a cancellation.
    fn may_have_gone(&self, exchange: &Exchange) -> bool {
        let is_over_http = exchange.extensions.get::<http::request::Parts>().is_some();
        self.closing.is_cancelled() || exchange.peer.is_transport_closed() || is_over_http && is_stateless(exchange)
    }

    pub(super) fn note_given(&self, run: RunId) {
        self.host.runner().note_given(run, &self.context);
    }

    pub(super) fn is_for_caller(&self, wait: &Wait, exchange: &Exchange) -> bool {
        wait.kind == WaitKind::Question && self.can_ask(wait, exchange)
    }

    pub(super) fn can_ask(&self, wait: &Wait, exchange: &Exchange) -> bool {
        let forms = exchange.client_capabilities().and_then(|client| client.elicitation);
        self.identity.may_answer(wait.kind) && forms.is_some_and(|forms| forms.supports_form())
    }

    pub(super) fn check_may_answer(&self, wait: &Wait, exchange: &Exchange) -> Result<(), ErrorData> {
        self.identity.check_may_answer(wait.kind).map_err(|error| {
            let http = exchange.extensions.get::<http::request::Parts>();
            http.and_then(|request| request.extensions.get::<Forbidden>()).inspect(|flag| flag.0.store(true, Relaxed));
            ErrorData::invalid_request(error.message, None)
        })
    }
}

/// Put in an HTTP request, it is set if the credential forbids the request.
#[derive(Clone, Default)]
pub(crate) struct Forbidden(pub Arc<AtomicBool>);

fn closed(run: RunId) -> Error {
    ErrorKind::Conflict.because(format!(
        "that question is closed, and this answer did not count; run_status with {} tells how the call went on",
        serde_json::json!({"run": run})
    ))
}
