//! `/v1/files`.

mod conditions;
mod download;
mod upload;

pub(super) use download::get;
pub(super) use upload::put;

use super::caller::Caller;
use super::input::Nothing;
use super::reply::{self, Handled, Refusal};
use crate::broker::DirectCall;
use crate::files::{Kind, Stat};
use crate::policy::FileAccess;
use crate::policy::workspace::WorkspacePath;
use crate::sources::builtin::transfer;
use crate::support::names::as_text;
use crate::tool::{Error, ErrorKind, TenantId};
use axum::http::StatusCode;
use conditions::{Conditions, etag, modified};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub(super) const ROUTE: &str = "/v1/files";

/// What every method begins with.
struct FileRequest {
    call: DirectCall,
    path: String,
    conditions: Conditions,
}

impl FileRequest {
    fn begin(caller: &Caller, tenant: Option<TenantId>, needed: FileAccess) -> Result<Self, Refusal> {
        let identity = caller.identity();
        // An attempt on another tenant is on record, under the credential's own.
        let (mut context, trespass) = match identity.context(tenant, Vec::new()) {
            Ok(context) => (context, None),
            Err(error) => (identity.context(None, Vec::new())?, Some(error)),
        };
        (context.traceparent, context.tracestate) = (caller.header("traceparent")?, caller.header("tracestate")?);
        let call = caller.host().begin_direct(&format!("{} {ROUTE}", caller.head.method), context);
        let conditions = match trespass {
            Some(error) => Err(error),
            None if identity.files >= needed => Conditions::of(&caller.head.headers),
            None => Err(ErrorKind::Denied.because(format!(
                "this credential may not {needed} files; `witfold token create --files {needed}` makes one that may"
            ))),
        };
        match conditions {
            Ok(conditions) => Ok(Self { call, path: path_in(caller.head.uri.path()), conditions }),
            Err(error) => {
                call.finish(Some(error.kind));
                Err(error.into())
            }
        }
    }

    fn finish(self, handled: Handled) -> Handled {
        self.call.finish(handled.as_ref().err().map(Refusal::kind));
        handled
    }
}

/// As a tool would print it. A name that is not UTF-8 can come as its own bytes too.
fn path_in(url_path: &str) -> String {
    let bytes = Vec::from_iter(percent_decode_str(url_path.strip_prefix(ROUTE).unwrap_or_default()));
    let text = |name: &[u8]| str::from_utf8(name).map_or_else(|_| as_text(OsStr::from_bytes(name)), String::from);
    Vec::from_iter(bytes.split(|byte| *byte == b'/').map(text)).join("/")
}

/// For the failure of one of the steps in [`transfer`].
fn refuse(error: Error) -> Refusal {
    match error.kind {
        ErrorKind::Conflict => Refusal::new(StatusCode::PRECONDITION_FAILED, error),
        ErrorKind::ToolError => ErrorKind::Conflict.because(error.message).into(),
        ErrorKind::Timeout => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error),
        _ => error.into(),
    }
}

fn entry(path: &WorkspacePath, kind: Kind, stat: Option<&Stat>) -> Value {
    let file = stat.filter(|stat| stat.kind == Kind::File);
    json!({
        "name": path.name(), "path": path.to_string(), "kind": kind.name(), "size": file.map(|file| file.size),
        "modified": stat.map(|stat| humantime::format_rfc3339_millis(modified(stat)).to_string()), "etag": file.map(etag),
    })
}

#[derive(Deserialize)]
pub(super) struct DeleteQuery {
    tenant: Option<TenantId>,
    #[serde(default)]
    recursive: bool,
}

pub(super) async fn delete(caller: Caller, DeleteQuery { tenant, recursive }: DeleteQuery, _: Nothing) -> Handled {
    let mut request = FileRequest::begin(&caller, tenant, FileAccess::Write)?;
    let expected = |found: Option<Stat>| request.conditions.allow_change(found.as_ref());
    let deleted = request.call.step(|call| transfer::delete(call, &request.path, recursive, &expected)).await;
    let reply = |(path, count): (WorkspacePath, usize)| reply::ok(json!({"path": path.to_string(), "deleted": count}));
    request.finish(deleted.map_err(refuse).and_then(reply))
}
