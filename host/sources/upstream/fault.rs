//! Why a request has no result, and how that is told.

use crate::network::{Scrubber, Secrets};
use crate::support::text::{clipped, one_line, printable};
use crate::tool::{Error, ErrorKind, Output};
use bytesize::ByteSize;
use http::StatusCode;
use serde_json::Value;

/// Of one message, and of all the pages of a list together.
pub(super) const MAX_MESSAGE_SIZE: ByteSize = ByteSize::mib(16);
pub(super) const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_SIZE.as_u64() as usize;
/// Of the body that comes with a status.
const MAX_QUOTED_BYTES: usize = 500;
/// Leaves room for a process's last words.
const MAX_CAUSE_BYTES: usize = 3000;

/// A request's result as the server wrote it.
pub(super) type Reply = Result<Value, Fault>;

#[derive(Clone)]
pub(super) enum Fault {
    /// The server's JSON-RPC error.
    Refused(Value),
    Status {
        status: StatusCode,
        said: String,
        retry_after: Option<String>,
    },
    /// Nothing was sent.
    Unreachable(String),
    /// With what is known of the cause.
    Lost(String),
    Silent,
    Unreadable(String),
    /// With the refusal.
    LostNumber(String),
    TooLarge,
}

impl Fault {
    /// Whether the server is known not to be working on the request.
    pub fn ends_the_work(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::LostNumber(_)) || self.is_turned_away()
    }

    /// Whether the request never ran.
    fn is_turned_away(&self) -> bool {
        match self {
            Self::Status { status, .. } => !status.is_server_error() || *status == StatusCode::SERVICE_UNAVAILABLE,
            other => matches!(other, Self::Unreachable(_)),
        }
    }

    /// Whether greeting the server in another way would meet the same.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Status { status, .. } => matches!(status.as_u16(), 429 | 502..=504) || self.is_denial(),
            other => matches!(other, Self::Unreachable(_)),
        }
    }

    fn is_denial(&self) -> bool {
        matches!(self, Self::Status { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. })
    }

    /// For a server that does not connect, or does not list its tools.
    pub fn of_server(&self, server: &str, secrets: &Secrets) -> Error {
        let scrubber = secrets.scrubber();
        let cause = self.cause(&scrubber);
        let table = format!("[servers.{server}]");
        let (kind, remedy) = match self {
            _ if self.is_denial() => (ErrorKind::Denied, format!("the operator must check `headers` under {table}")),
            Self::Unreachable(_) => {
                (ErrorKind::Busy, format!("check {table}: its `command` must be installed, or its `url` be served"))
            }
            Self::Status { .. } => (ErrorKind::Busy, format!("check {table}: its `url` must be an MCP endpoint")),
            _ => (ErrorKind::Busy, format!("check {table} and the log")),
        };
        let message = format!("the server {server} is not available: {}; {remedy}", clipped(&cause, MAX_CAUSE_BYTES));
        kind.because(with_scrubbing_note(message, scrubber.has_scrubbed()))
    }

    pub fn of_call(&self, server: &str, secrets: &Secrets) -> Error {
        let scrubber = secrets.scrubber();
        let cause = self.cause(&scrubber);
        let not_run = format!("the server {server} did not run the call: {cause}");
        let (kind, message) = match self {
            Self::Refused(_) => (ErrorKind::ToolError, cause),
            Self::Unreadable(_) | Self::LostNumber(_) => {
                (ErrorKind::InvalidOutput, format!("the server {server} may have run the call, but {cause}"))
            }
            Self::TooLarge => {
                (ErrorKind::Limit, format!("the server's result is over {MAX_MESSAGE_SIZE}; ask it for less"))
            }
            _ if self.is_denial() => {
                (ErrorKind::Denied, format!("{not_run}; the operator must check `headers` under [servers.{server}]"))
            }
            Self::Status { status, .. } if status.as_u16() < 500 && !matches!(status.as_u16(), 408 | 429) => {
                (ErrorKind::ToolError, not_run)
            }
            _ if self.is_turned_away() => (ErrorKind::Busy, format!("{not_run}; try again later")),
            _ => (
                ErrorKind::Interrupted,
                format!("the call to the server {server} may have had effects, so check before calling again: {cause}"),
            ),
        };
        kind.because(with_scrubbing_note(message, scrubber.has_scrubbed()))
    }

    fn cause(&self, scrubber: &Scrubber) -> String {
        let quote = |text: &str| one_line(&clipped(&scrubber.text(text.trim().into()), MAX_QUOTED_BYTES)).into_owned();
        match self {
            Self::Refused(error) => {
                let part =
                    |name: &str| error.get(name).filter(|part| !part.is_null()).map(|it| scrubber.json(it.clone()));
                let message = part("message").unwrap_or_else(|| scrubber.json(error.clone()));
                let code = part("code").map_or(String::new(), |code| format!(" {code}"));
                let data = part("data").map_or(String::new(), |data| format!(", with data {data}"));
                format!("{} (JSON-RPC error{code}{data})", message.as_str().map_or(message.to_string(), String::from))
            }
            Self::Status { status, said, retry_after } => {
                let wait =
                    retry_after.as_ref().map_or(String::new(), |after| format!(" (Retry-After: {})", quote(after)));
                let said = if said.trim().is_empty() { String::new() } else { format!(": {}", quote(said)) };
                format!("it answered HTTP {status}{wait}{said}")
            }
            Self::Unreachable(why) => quote(why),
            Self::Lost(why) => printable(&scrubber.pieces(why)).into(),
            Self::Silent => "it did not answer in time".into(),
            Self::Unreadable(why) => format!("its reply cannot be read: {}", quote(why)),
            Self::LostNumber(refusal) => quote(refusal),
            Self::TooLarge => format!("it sent a message of over {MAX_MESSAGE_SIZE}"),
        }
    }
}

pub(super) fn with_scrubbing_note(message: String, is_scrubbed: bool) -> String {
    if is_scrubbed { format!("{message}\n{}", Output::SCRUBBED_NOTE) } else { message }
}
