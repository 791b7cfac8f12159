//! Tenant ids and their folder names.

use super::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

const MAX_BYTES: usize = 80;
const DEFAULT: &str = "default";

/// Whose files and runs a call works with: 1 to 80 bytes of text without control characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TenantId(Arc<str>);

impl TenantId {
    /// The id as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A folder name that no other tenant has, even where file names ignore case.
    pub fn folder_name(&self) -> String {
        let mut name = String::with_capacity(self.0.len());
        for byte in self.0.bytes() {
            if matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_') {
                name.push(byte.into());
            } else {
                let _ = write!(name, "%{byte:02x}");
            }
        }
        name
    }

    pub(crate) fn from_folder_name(name: &str) -> Option<Self> {
        let id: Self = percent_encoding::percent_decode_str(name).decode_utf8().ok()?.parse().ok()?;
        (id.folder_name() == name).then_some(id)
    }

    pub(crate) fn is_default(&self) -> bool {
        self.as_str() == DEFAULT
    }
}

impl Default for TenantId {
    fn default() -> Self {
        static ID: LazyLock<TenantId> = LazyLock::new(|| TenantId(DEFAULT.into()));
        ID.clone()
    }
}

impl FromStr for TenantId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        if id.is_empty() || id.len() > MAX_BYTES {
            return Err(ErrorKind::InvalidContext
                .because(format!("a tenant id has 1 to {MAX_BYTES} bytes, and this one has {}", id.len())));
        }
        if id.contains(char::is_control) {
            return Err(ErrorKind::InvalidContext.because("a tenant id cannot hold control characters"));
        }
        Ok(Self(id.into()))
    }
}

impl TryFrom<String> for TenantId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self, Error> {
        id.parse()
    }
}

impl fmt::Display for TenantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
