//! What entered a tool, in order.
//!
//! An entry is an event's fingerprint, in 8 bytes with the lowest first, and then its result. An event
//! that others overlap, or that the tool waits in, has two entries: its own, with [`BEGUN`] for a result,
//! and later an [`Event::Ended`] with the real one. The file layer's events are in [`super::file_events`].

use super::network::ExchangeId;
use crate::tool::{Object, Result, WaitKind};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// The one byte that no MessagePack value starts with.
pub(crate) const BEGUN: u8 = 0xc1;

/// A journal at the moment that its tool began to wait. Its entries are stored apart, in parts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    /// Tells it from the run's other journals.
    #[serde(rename = "id")]
    pub id: i64,
    #[serde(rename = "length")]
    pub length: usize,
    #[serde(skip)]
    pub entries: Vec<u8>,
    /// How many of those bytes the store has.
    #[serde(skip)]
    pub stored: usize,
}

pub(crate) fn fingerprint(event: &impl Serialize) -> Result<u64, rmp_serde::encode::Error> {
    rmp_serde::to_vec(event).map(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes))
}

pub(crate) enum Event<'e> {
    /// The result of the event that was begun at this place in the journal.
    Ended(usize),
    Context,
    State,
    MergeState(&'e Object),
    Step(&'e str),
    Call {
        tool: &'e str,
        input: &'e Value,
    },
    Wait {
        kind: WaitKind,
        message: &'e str,
        payload: &'e Value,
    },
    WallClock,
    MonotonicClock,
    Poll {
        pollables: usize,
        waits: bool,
    },
    Request {
        id: ExchangeId,
        method: &'e str,
        authority: &'e str,
        path: &'e str,
        body_hash: u64,
    },
    Response(ExchangeId),
    RequestAbandoned(ExchangeId),
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Ended(begun_at) => ("ended", begun_at).serialize(to),
            Self::Context => "context".serialize(to),
            Self::State => "state".serialize(to),
            Self::MergeState(patch) => ("merge state", patch).serialize(to),
            Self::Step(name) => ("step", name).serialize(to),
            Self::Call { tool, input } => ("call", tool, input).serialize(to),
            Self::Wait { kind, message, payload } => (kind, message, payload).serialize(to),
            Self::WallClock => "wall clock".serialize(to),
            Self::MonotonicClock => "monotonic clock".serialize(to),
            Self::Poll { pollables, waits } => ("poll", pollables, waits).serialize(to),
            Self::Request { id, method, authority, path, body_hash } => {
                ("http", id, method, authority, path, body_hash).serialize(to)
            }
            Self::Response(id) => ("http response", id).serialize(to),
            Self::RequestAbandoned(id) => ("http abandoned", id).serialize(to),
        }
    }
}

/// A person's reply to a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// It matches the question's schema.
    #[serde(rename = "Accepted")]
    Accepted(Value),
    /// With the reason, if one was given.
    #[serde(rename = "Declined")]
    Declined(Option<String>),
}

/// What an upstream server says next.
#[derive(Serialize, Deserialize)]
pub(crate) enum Said {
    #[serde(rename = "Question")]
    Question {
        #[serde(rename = "message")]
        message: String,
        #[serde(rename = "schema")]
        schema: Value,
    },
    /// MCP's result of the call.
    #[serde(rename = "Result")]
    Result(Result<Value>),
}
