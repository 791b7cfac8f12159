//! A request whose credential has been checked. Only then is its body read.

use super::allowance::Share;
use super::credentials::Holder;
use super::input::{self, Nothing};
use super::places::Place;
use super::public::RESOURCE_METADATA;
use super::reply::{self, Handled, Refusal};
use super::{ServerState, origin};
use crate::library::Host;
use crate::policy::{Identity, Limit};
use crate::runs::Runs;
use crate::tool::{Error, ErrorKind, TenantId};
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use bytesize::ByteSize;
use http_body_util::BodyExt;
use serde::Serialize;
use std::sync::Arc;
use std::time::Duration;

/// For a whole body to arrive.
const BODY_TIME: Duration = Duration::from_mins(1);
/// With two values of one of these, a proxy may have gone by the other.
const SINGLE_HEADERS: [&str; 3] = ["authorization", "idempotency-key", "mcp-session-id"];

pub(super) struct Caller {
    pub server: Arc<ServerState>,
    pub head: Parts,
    pub holder: Arc<Holder>,
    pub share: Share,
    /// Whose share of the host the request takes.
    pub charged_to: TenantId,
}

impl Caller {
    pub async fn admit(server: Arc<ServerState>, mut head: Parts) -> Result<Self, Refusal> {
        let differs = |name: &&str| head.headers.get_all(*name).iter().any(|it| Some(it) != head.headers.get(*name));
        if let Some(name) = SINGLE_HEADERS.into_iter().find(differs) {
            return Err(ErrorKind::InvalidInput.because(format!("the header {name} has two values; send one")).into());
        }
        let holder = authenticate(&server, &head).await?;
        let place = head.extensions.remove::<Arc<Place>>().expect("every request comes with its connection's place");
        let claim = place.claim(holder.identity.tenant.clone());
        let charged_to = holder.identity.tenant.clone().or_else(|| tenant_in_query(&head)).unwrap_or_default();
        let shares = server.host.shares();
        // Before any refusal, as a client that is refused at once asks again at once.
        shares.cores.pace_request(&charged_to).await;
        let share = holder.allowance.admit(claim?, shares.arriving.hold_nothing(&charged_to))?;
        Ok(Self { server, head, holder, share, charged_to })
    }

    pub fn runs(&self) -> Runs {
        self.host().runs_for(self.identity().clone())
    }

    pub fn host(&self) -> &Host {
        &self.server.host
    }

    pub fn identity(&self) -> &Arc<Identity> {
        &self.holder.identity
    }

    pub fn reply(self, body: impl Serialize) -> Handled {
        reply::ok(body).map(|response| self.share.cover(response))
    }

    /// For a request that has waited: its credential may have been revoked meanwhile.
    pub async fn check_again(&self) -> Result<(), Refusal> {
        authenticate(&self.server, &self.head).await.map(drop)
    }

    /// `None` if it is missing. One that is not text is an error, and not the lack of one.
    pub fn header(&self, name: &str) -> Result<Option<String>, Error> {
        let text = self.head.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).map(String::from));
        text.transpose().map_err(|_| ErrorKind::InvalidInput.because(format!("the header {name} is not UTF-8")))
    }

    /// The route's one parameter.
    pub async fn subject(&mut self) -> Result<String, Error> {
        let found = Path::from_request_parts(&mut self.head, &()).await;
        found.map(|Path(subject)| subject).map_err(|error| ErrorKind::NotFound.because(error.body_text()))
    }

    pub async fn receive(&mut self, mut body: Body) -> Result<Vec<u8>, Refusal> {
        let (Limit { value: limit, setting }, declared) =
            (self.holder.allowance.terms.1.clone(), body.size_hint().lower());
        let check_size = |bytes: u64| match ByteSize(limit as u64) {
            limit if bytes > limit.as_u64() => Err(ErrorKind::Limit
                .because(format!("the body is over the limit of {limit}; send less, or raise {setting}"))),
            _ => Ok(()),
        };
        check_size(declared)?;
        let reading = async {
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                let chunk = frame.map_err(input::broken_body)?.into_data().unwrap_or_default();
                check_size((bytes.len() + chunk.len()) as u64)?;
                self.share.grow(chunk.len())?;
                bytes.extend_from_slice(&chunk);
            }
            self.share.grow(self.holder.allowance.parsed_size(&bytes)?)?;
            Ok(bytes)
        };
        tokio::time::timeout(BODY_TIME, reading).await.unwrap_or_else(|_| {
            let error = ErrorKind::Timeout.because("the body took over a minute to arrive");
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, error))
        })
    }
}

pub(super) async fn authenticate(server: &ServerState, head: &Parts) -> Result<Arc<Holder>, Refusal> {
    let (error, code) = match bearer(head) {
        None => (ErrorKind::Denied.because("send `Authorization: Bearer TOKEN`; `witfold token create` makes one"), ""),
        Some(token) => match server.credentials.holder(server, token).await {
            Err(error) if error.kind == ErrorKind::Denied => (error, ", error=\"invalid_token\""),
            holder => return Ok(holder?),
        },
    };
    let (settings, mut challenge) = (&server.host.policy().serve, format!("Bearer realm=\"witfold\"{code}"));
    if let Some(jwt) = &settings.jwt {
        if !jwt.scopes.is_empty() {
            challenge.push_str(&format!(", scope=\"{}\"", jwt.scopes.join(" ")));
        }
        let (url, resource) =
            (origin::public_url(&head.headers, settings), if head.uri == "/mcp" { "/mcp" } else { "" });
        challenge.push_str(&format!(", resource_metadata=\"{url}{RESOURCE_METADATA}{resource}\""));
    }
    Err(Refusal::new(StatusCode::UNAUTHORIZED, error).with_header(WWW_AUTHENTICATE, challenge))
}

fn tenant_in_query(head: &Parts) -> Option<TenantId> {
    url::form_urlencoded::parse(head.uri.query()?.as_bytes()).find(|(name, _)| name == "tenant")?.1.parse().ok()
}

fn bearer(head: &Parts) -> Option<&str> {
    let (scheme, token) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The context's values are left out, as one may be a key that only the host should hold.
pub(super) async fn me(caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let Identity { name, tenant, role, context, toolsets, answers, files, .. } = &**caller.identity();
    let keys: Vec<_> = context.keys().collect();
    reply::ok(serde_json::json!({
        "name": name, "tenant": tenant, "role": role, "context_keys": keys, "toolsets": toolsets, "answers": answers,
        "files": files,
    }))
}

pub(super) async fn sign_out(caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let token = bearer(&caller.head).unwrap_or_default();
    caller.host().sign_out(token)?;
    caller.server.credentials.forget(token);
    reply::ok(serde_json::json!({}))
}
