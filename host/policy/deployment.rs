//! `[serve]`, `[store]`, `[network]` and `[telemetry]`: how a host is reached, and what it is connected to.

use super::project::{PRIVATE, user_cache};
use super::{Project, Template};
use crate::tool::{ErrorKind, Result};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use url::{Host, Url};

/// Where `witfold serve` listens.
pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:8787";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServeSettings {
    /// Where clients reach the server, if through a proxy.
    pub url: Option<Url>,
    /// Further names that it answers to.
    pub hosts: Vec<String>,
    /// Requests a second, for each tenant.
    pub rate: NonZeroU32,
    /// Requests a second without a good credential, before the replies to them are slowed.
    pub public_rate: NonZeroU32,
    pub connections: NonZeroU32,
    pub jwt: Option<JwtSettings>,
}

impl Default for ServeSettings {
    fn default() -> Self {
        Self {
            url: None,
            hosts: Vec::new(),
            rate: const { NonZeroU32::new(50_000).unwrap() },
            public_rate: const { NonZeroU32::new(1000).unwrap() },
            connections: const { NonZeroU32::new(10_000).unwrap() },
            jwt: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "server"), expect(dead_code))]
pub(crate) struct JwtSettings {
    pub jwks: Url,
    pub issuer: String,
    /// Besides the server's own URLs.
    pub audience: Option<String>,
    /// What clients are told to ask the provider for.
    #[serde(default)]
    pub scopes: Vec<String>,
    pub tenant_claim: String,
    /// No default: a provider's `role` may mean something else.
    pub role_claim: Option<String>,
    pub toolsets_claim: Option<String>,
    pub files_claim: Option<String>,
    /// For each context key, the claim that fixes it.
    #[serde(default)]
    pub context: BTreeMap<String, String>,
}

impl ServeSettings {
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |why: &str| Err(ErrorKind::InvalidInput.because(why));
        if self.url.as_ref().is_some_and(|url| !url.scheme().starts_with("http") || url.path() != "/") {
            return refuse("`url` is an origin with no path, such as \"https://tools.example.com\"");
        }
        if self.hosts.iter().any(|name| Host::parse(name).is_err() || name.contains('*')) {
            return refuse("`hosts` holds whole names, with no scheme or port");
        }
        if self.jwt.as_ref().is_some_and(|jwt| jwt.jwks.scheme() != "https" && !is_loopback(&jwt.jwks)) {
            return refuse("`jwks` must be an https URL, as whoever changes the keys on their way can sign in");
        }
        // A scope goes into a header, between quotes.
        let is_scope = |scope: &String| {
            !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        if self.jwt.as_ref().is_some_and(|jwt| !jwt.scopes.iter().all(is_scope)) {
            return refuse("`scopes` holds one scope in each entry, in ASCII and with no space, quote or backslash");
        }
        Ok(())
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreSettings {
    /// PostgreSQL's. Without it, the store is a SQLite file.
    pub url: Option<Template>,
    local: Option<PathBuf>,
}

impl StoreSettings {
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |why: &str| Err(ErrorKind::InvalidInput.because(why));
        match &self.url {
            Some(_) if !cfg!(feature = "postgres") => {
                refuse("this build has no PostgreSQL; remove `url`, or build with the feature `postgres`")
            }
            Some(url) if url.differs_by_caller() => refuse("`url` can hold {env.NAME}, and nothing else in braces"),
            _ => Ok(()),
        }
    }

    /// Where compiled code and search indexes are kept. Hosts that share a store share the project
    /// folder too, and a file that is mapped into memory must not be changed from another machine.
    pub(super) fn local_folder(&self, project: &Project) -> Result<PathBuf> {
        match (&self.local, &self.url) {
            (Some(folder), _) => Ok(project.dir().join(folder)),
            (None, None) => Ok(project.dir().join(PRIVATE)),
            (None, Some(_)) => {
                let name = hex::encode(&Sha256::digest(project.dir().as_os_str().as_encoded_bytes())[..8]);
                user_cache().map(|cache| cache.join("projects").join(name)).ok_or_else(|| {
                    ErrorKind::InvalidInput.because("there is no home folder; set `local` to a folder on this machine")
                })
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NetworkSettings {
    /// Whether the proxy is given names, and so trusted to keep plugins from private addresses.
    pub proxy_resolves_names: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TelemetrySettings {
    /// Whether spans hold each call's input and output.
    pub arguments: bool,
}
