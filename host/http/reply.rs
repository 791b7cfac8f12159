//! Outcomes and errors as HTTP replies.

use crate::tool::{Error, ErrorKind, Outcome};
use axum::Json;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

pub(super) type Handled = Result<Response, Refusal>;

/// A request that changed no run.
pub(super) struct Refusal {
    status: StatusCode,
    error: Error,
    header: Option<(HeaderName, HeaderValue)>,
}

impl Refusal {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, header: retry_header(&error), error }
    }

    pub fn kind(&self) -> ErrorKind {
        self.error.kind
    }

    pub fn with_header(self, name: HeaderName, value: String) -> Self {
        Self { header: value.try_into().ok().map(|value| (name, value)), ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::Limit => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Expired | ErrorKind::Cancelled => StatusCode::CONFLICT,
            kind => status_of(kind).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(serde_json::json!({"status": "failed", "error": self.error}));
        (self.status, self.header.map(|header| [header]), body).into_response()
    }
}

/// The kinds that are about the request or the host, and not about what a tool did.
fn status_of(kind: ErrorKind) -> Option<StatusCode> {
    match kind {
        ErrorKind::NotFound => Some(StatusCode::NOT_FOUND),
        ErrorKind::InvalidInput | ErrorKind::InvalidContext => Some(StatusCode::BAD_REQUEST),
        ErrorKind::Conflict => Some(StatusCode::CONFLICT),
        ErrorKind::Busy => Some(StatusCode::SERVICE_UNAVAILABLE),
        ErrorKind::HostError => Some(StatusCode::INTERNAL_SERVER_ERROR),
        _ => None,
    }
}

fn retry_header(error: &Error) -> Option<(HeaderName, HeaderValue)> {
    (error.kind == ErrorKind::Busy).then(|| (RETRY_AFTER, HeaderValue::from_static("1")))
}

/// A tool's own failure is a 200, so that no proxy or client repeats the call for it.
pub(super) fn of_call(outcome: &Outcome) -> Response {
    match outcome {
        Outcome::Failed { error, .. } => {
            let status = status_of(error.kind).unwrap_or(StatusCode::OK);
            (status, retry_header(error).map(|header| [header]), Json(outcome)).into_response()
        }
        Outcome::Waiting { .. } => (StatusCode::ACCEPTED, Json(outcome)).into_response(),
        Outcome::Done { .. } => Json(outcome).into_response(),
    }
}

pub(super) fn ok(body: impl Serialize) -> Handled {
    Ok(Json(body).into_response())
}

pub(super) fn too_many(why: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, ErrorKind::Busy.because(why))
}

pub(super) async fn no_such_route() -> Refusal {
    ErrorKind::NotFound.because("there is no such route; /openapi.json lists them").into()
}

pub(super) async fn no_such_method() -> Refusal {
    let error =
        ErrorKind::InvalidInput.because("this route does not take that method; /openapi.json says which it does");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, error)
}
