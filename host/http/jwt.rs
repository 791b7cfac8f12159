//! JWTs from the operator's identity provider.

use crate::network::{describe, host_client};
use crate::policy::{Identity, JwtSettings, Role};
use crate::tool::{Error, ErrorKind, Result};
use jsonwebtoken::errors::ErrorKind as JwtError;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// How long a key that the provider has withdrawn still works.
const REFRESH_AFTER: Duration = Duration::from_mins(5);
/// If the provider cannot be reached, its last keys work for this long.
const DISCARD_AFTER: Duration = Duration::from_hours(1);
/// Made-up key ids must not turn into a flood of requests to the provider.
const FETCH_SPACING: Duration = Duration::from_secs(5);
const FETCH_TIME: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Default)]
pub(super) struct Keys {
    fetched: parking_lot::Mutex<Option<Arc<KeySet>>>,
    /// When fetching was last tried. Held while it goes on.
    tried_at: tokio::sync::Mutex<Option<Instant>>,
}

struct KeySet {
    url: Url,
    fetched_at: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

impl KeySet {
    fn fitting<'s>(&'s self, header: &'s Header) -> impl Iterator<Item = &'s DecodingKey> {
        let named = self.keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        named.map(|(_, key)| key).filter(|key| key.family() == header.alg.family())
    }
}

/// A JWT with the keys that it may be signed with.
pub(super) struct Unverified<'t> {
    token: &'t str,
    header: Header,
    keys: Arc<KeySet>,
    settings: &'t JwtSettings,
}

impl Unverified<'_> {
    /// `audiences` are the server's own URLs.
    pub fn verify(self, mut audiences: Vec<String>) -> Result<Identity> {
        let Self { token, header, keys, settings } = self;
        let mut rules = Validation::new(header.alg);
        (rules.leeway, rules.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        rules.set_issuer(&[&settings.issuer]);
        audiences.extend(settings.audience.clone());
        rules.set_audience(&audiences);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        let tries = keys.fitting(&header).map(|key| jsonwebtoken::decode::<Value>(token, key, &rules));
        let decoded = tries.reduce(Result::or).ok_or_else(|| refuse("the provider has no such key"))?;
        let decoded = decoded.map_err(|error| match error.kind() {
            JwtError::InvalidAudience => refuse(format_args!(
                "{error}: its `aud` is neither `audience` under [serve.jwt] nor this server's URL, which is `url` under [serve]"
            )),
            _ => refuse(error),
        })?;
        identity(&decoded.claims, settings)
    }
}

impl Keys {
    /// This part may wait for the provider, and the other takes the processor's time.
    pub async fn prepare<'t>(&self, token: &'t str, settings: &'t JwtSettings) -> Result<Unverified<'t>> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("it is no signed JWT"))?;
        if header.alg.family() == AlgorithmFamily::Hmac || header.crit.is_some() {
            return Err(refuse("it must be signed with a public-key algorithm, and have no `crit`"));
        }
        let keys = self.keys_for(&header, &settings.jwks).await?;
        Ok(Unverified { token, header, keys, settings })
    }

    async fn keys_for(&self, header: &Header, url: &Url) -> Result<Arc<KeySet>> {
        let usable =
            || self.fetched.lock().clone().filter(|it| it.url == *url && it.fetched_at.elapsed() < DISCARD_AFTER);
        let mut tried_at = match usable().filter(|keys| keys.fitting(header).next().is_some()) {
            Some(keys) if keys.fetched_at.elapsed() < REFRESH_AFTER => return Ok(keys),
            // While one request refreshes the keys, the others go on with the old ones.
            Some(keys) => match self.tried_at.try_lock() {
                Ok(tried_at) => tried_at,
                Err(_) => return Ok(keys),
            },
            None => self.tried_at.lock().await,
        };
        if tried_at.is_none_or(|at| at.elapsed() >= FETCH_SPACING) {
            // Also before, as this request may be dropped meanwhile.
            *tried_at = Some(Instant::now());
            match fetch(url).await {
                Ok(keys) => *self.fetched.lock() = Some(keys.into()),
                Err(why) => tracing::warn!("the keys at `jwks` cannot be fetched: {why}"),
            }
            *tried_at = Some(Instant::now());
        }
        usable().ok_or_else(|| {
            ErrorKind::Busy.because("the identity provider's keys cannot be fetched; the host's log says why")
        })
    }
}

/// Keys of a kind that is unknown here are passed over, as RFC 7517 asks.
async fn fetch(url: &Url) -> Result<KeySet, String> {
    #[derive(Deserialize)]
    struct Published {
        keys: Vec<Value>,
    }
    let client = host_client().map_err(|bad| bad.to_string())?.timeout(FETCH_TIME).https_only(url.scheme() == "https");
    let fetching = async { client.build()?.get(url.clone()).send().await?.error_for_status()?.json().await };
    let published: Published = fetching.await.map_err(describe)?;
    let keys = published.keys.into_iter().filter_map(|key| {
        let key =
            Jwk::deserialize(key).ok().filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))?;
        Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
    });
    Ok(KeySet { url: url.clone(), fetched_at: Instant::now(), keys: keys.collect() })
}

/// A claim that the policy names must be there: without it, a request could choose that value itself.
fn identity(claims: &Value, settings: &JwtSettings) -> Result<Identity> {
    let find = |name: &str| claims.get(name).or_else(|| claims.pointer(name)).filter(|claim| !claim.is_null());
    let require = |name: &str| find(name).ok_or_else(|| refuse(format_args!("it has no claim {name:?}")));
    let id = |name: &str| match require(name)? {
        Value::String(id) => Ok(id.clone()),
        Value::Number(id) => Ok(id.to_string()),
        _ => Err(refuse(format_args!("its claim {name:?} is neither text nor a number"))),
    };
    let (tenant, subject) = (id(&settings.tenant_claim)?.parse().map_err(refuse)?, id("sub")?);
    let role = settings.role_claim.as_deref().and_then(find).and_then(highest);
    let mut identity = Identity::new(format!("jwt:{subject}"), Some(tenant), role.unwrap_or(Role::Caller));
    identity.subject = Some(subject);
    identity.files = settings.files_claim.as_deref().and_then(find).and_then(highest).unwrap_or_default();
    for (key, claim) in &settings.context {
        identity.context.insert(key.clone(), require(claim)?.clone());
    }
    if let Some(claim) = &settings.toolsets_claim {
        identity.toolsets = words(require(claim)?);
        if identity.toolsets.is_empty() {
            return Err(refuse(format_args!("its claim {claim:?} names no toolset")));
        }
    }
    Ok(identity)
}

/// Of the claim's words that mean something here.
fn highest<T: DeserializeOwned + Ord>(claim: &Value) -> Option<T> {
    words(claim).into_iter().filter_map(|word| T::deserialize(Value::from(word)).ok()).max()
}

/// From a list, or from text with spaces as in `scope`.
fn words(claim: &Value) -> Vec<String> {
    match claim {
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(String::from).collect(),
        _ => claim.as_str().unwrap_or_default().split_whitespace().map(String::from).collect(),
    }
}

fn refuse(why: impl std::fmt::Display) -> Error {
    ErrorKind::Denied.because(format!("the token is not accepted: {why}"))
}
