//! A request's query and body as a handler's types.

use super::unambiguous;
use crate::support::blocking_if_large;
use crate::tool::{Error, ErrorKind, Result, foreign, strict};
use axum::extract::Query;
use axum::http::Uri;
use serde::de::{DeserializeOwned, Visitor, value};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use std::fmt::Display;

/// No query, or no body. `{}` counts as no body.
#[derive(Deserialize)]
pub(super) struct Nothing {}

pub(super) trait FromBody: Sized {
    fn from_body(bytes: Vec<u8>) -> Result<Self>;
}

impl<T: DeserializeOwned> FromBody for T {
    fn from_body(bytes: Vec<u8>) -> Result<Self> {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text = if text.trim_ascii().is_empty() { b"{}" } else { text };
        let mended = foreign::mend(text);
        mended.check_numbers(ErrorKind::InvalidInput, "the body")?;
        unambiguous::parse(&mended.text).and_then(strict::read).map_err(wrong_body)
    }
}

pub(super) fn wrong_body(why: impl Display) -> Error {
    ErrorKind::InvalidInput.because(format!("the body is not the JSON that /openapi.json describes: {why}"))
}

pub(super) fn broken_body(why: impl Display) -> Error {
    ErrorKind::InvalidInput.because(format!("the body cannot be read: {why}"))
}

pub(super) fn body<B: FromBody>(bytes: Vec<u8>) -> Result<B> {
    blocking_if_large(bytes.len() as u64, || B::from_body(bytes))
}

/// `Q` is a struct, and a parameter that is none of its fields is refused.
pub(super) fn query<Q: DeserializeOwned>(uri: &Uri) -> Result<Q> {
    let mut known: &[&str] = &[];
    let _ = Q::deserialize(FieldNames(&mut known));
    let mut given = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    if let Some((unknown, _)) = given.find(|(name, _)| !known.contains(&&**name)) {
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let why = format!("the query parameter {unknown:?} is unknown; this route takes {known}");
        return Err(ErrorKind::InvalidInput.because(why));
    }
    Query::try_from_uri(uri)
        .map(|Query(query)| query)
        .map_err(|error| ErrorKind::InvalidInput.because(error.body_text()))
}

/// Notes the fields that a struct asks for, and gives it nothing.
struct FieldNames<'n>(&'n mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
        Err(serde::de::Error::custom(""))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
