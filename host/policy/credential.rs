//! Values that the host fills in and keeps from plugins.

use super::secrecy::Marked;
use crate::tool::{Error, ErrorKind, Result};
use http::HeaderName;
use serde::{Deserialize, Deserializer, de};
use url::{Origin, Url};

/// A header that the host adds to a plugin's requests to one origin.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Credential {
    #[serde(deserialize_with = "origin")]
    pub origin: Origin,
    #[serde(deserialize_with = "header")]
    pub header: HeaderName,
    pub value: Marked,
}

/// Text with places for `{env.NAME}`, `{context.KEY}`, `{secret.NAME}` and `{tenant}`. `{{` is a brace.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Piece {
    Text(String),
    Env(String),
    Context(String),
    Secret(String),
    Tenant,
}

impl Template {
    pub fn context_keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|piece| if let Piece::Context(key) = piece { Some(key) } else { None })
    }

    /// The text of a template that does not differ by caller.
    pub fn fill_from_environment(&self) -> Result<String> {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Env(name) => std::env::var(name)
                .map_err(|_| ErrorKind::InvalidInput.because(format!("the environment variable {name} is not set"))),
            _ => Err(ErrorKind::InvalidInput.because("only {env.NAME} can be filled in here")),
        };
        self.0.iter().map(text).collect()
    }

    /// The text, if it has no braces.
    pub fn written_out(&self) -> Option<&str> {
        if let [Piece::Text(text)] = &self.0[..] { Some(text) } else { None }
    }

    /// Tells it from other templates, in every release and environment.
    pub fn unfilled(&self) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.replace('{', "{{"),
            Piece::Env(name) => format!("{{env.{name}}}"),
            Piece::Context(key) => format!("{{context.{key}}}"),
            Piece::Secret(name) => format!("{{secret.{name}}}"),
            Piece::Tenant => "{tenant}".into(),
        };
        self.0.iter().map(text).collect()
    }

    pub fn differs_by_caller(&self) -> bool {
        self.0.iter().any(|piece| !matches!(piece, Piece::Text(_) | Piece::Env(_)))
    }
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let invalid = || {
            ErrorKind::InvalidInput
                .because("braces hold env.NAME, context.KEY, secret.NAME or tenant; write {{ for a brace itself")
        };
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, inside)) = rest.split_once('{') {
            if let Some(after) = inside.strip_prefix('{') {
                pieces.push(Piece::Text(format!("{before}{{")));
                rest = after;
                continue;
            }
            let (place, after) = inside.split_once('}').ok_or_else(invalid)?;
            pieces.push(Piece::Text(before.into()));
            pieces.push(match place.split_once('.') {
                Some(("env", name)) => Piece::Env(name.into()),
                Some(("context", key)) => Piece::Context(key.into()),
                Some(("secret", name)) => Piece::Secret(name.into()),
                None if place == "tenant" => Piece::Tenant,
                _ => return Err(invalid()),
            });
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }
}

fn origin<'de, D: Deserializer<'de>>(from: D) -> Result<Origin, D::Error> {
    let url = Url::deserialize(from)?;
    let is_bare =
        url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization()) && !url.as_str().contains('*');
    is_bare.then(|| url.origin()).ok_or_else(|| {
        de::Error::custom("a credential is for one origin, such as \"https://api.github.com\", with no path and no `*`")
    })
}

fn header<'de, D: Deserializer<'de>>(from: D) -> Result<HeaderName, D::Error> {
    String::deserialize(from)?.parse().map_err(de::Error::custom)
}
