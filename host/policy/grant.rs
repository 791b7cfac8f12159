//! What a plugin requests, and what the operator grants.

use super::HttpRule;
use crate::support::text::one_line;
use crate::tool::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use url::Url;

pub(crate) const DATA: &str = "/data";
pub(crate) const TMP: &str = "/tmp";
pub(crate) const WORKSPACE: &str = "/workspace";

/// How far a folder is opened to a plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// Read and list.
    #[default]
    Read,
    /// As `write`, but the changes are staged until they are approved. For the workspace only.
    Review,
    /// Also create, change and delete.
    Write,
}

impl Access {
    /// To a plugin, review is the same as writing.
    fn includes(self, needed: Self) -> bool {
        self != Self::Read || needed == Self::Read
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Things that a plugin can request or be granted. `M` describes a mount, and `E` the settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "M: Deserialize<'de>, E: Deserialize<'de> + Default"))]
#[non_exhaustive]
pub struct Capabilities<M, E> {
    /// The tenant's root, as `/workspace`.
    pub workspace: Option<Access>,
    /// Further folders.
    pub mounts: Vec<M>,
    /// Request-context keys to read.
    pub context: Vec<String>,
    /// Whether to read the agent's messages.
    pub messages: bool,
    /// Tools to call, each a name or `PLUGIN_*`.
    pub calls: Vec<String>,
    /// Where to send HTTP requests.
    pub http: Vec<HttpRule>,
    /// Plain settings, as environment variables: their names in a request, with their values in a grant.
    pub env: E,
}

/// What a plugin's manifest asks for.
pub type Requests = Capabilities<MountRequest, Vec<String>>;
/// What the operator allows a plugin.
pub type Grant = Capabilities<Mount, BTreeMap<String, String>>;

/// A folder that a plugin asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MountRequest {
    /// Where the guest expects it, such as `/docs`.
    pub at: String,
    /// How far it wants it opened.
    #[serde(default)]
    pub access: Access,
}

/// A folder that the operator grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    /// The folder on the host, from the project folder. `{tenant}` stands for the tenant's folder name.
    pub path: String,
    /// Where the guest sees it.
    pub at: String,
    /// How far it is opened.
    #[serde(default)]
    pub access: Access,
    /// Lets every tenant write in a folder whose path has no `{tenant}`.
    #[serde(default)]
    pub shared: bool,
}

impl Mount {
    pub(crate) fn is_made_on_first_use(&self) -> bool {
        self.access == Access::Write || self.path.contains("{tenant}")
    }
}

/// One thing that a running plugin needs.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    /// `/workspace` or a mount, by its place in the guest.
    Folder(&'a str, Access),
    Context(&'a str),
    Messages,
    /// `source` is the plugin or server that the tool comes from.
    Call {
        tool: &'a str,
        source: &'a str,
    },
    Http(&'a HttpRule),
    /// With `privately`, to a name that leads to an address which is not public.
    Request {
        method: &'a str,
        url: &'a Url,
        privately: bool,
    },
    Env(&'a str),
}

impl<M, E: Default> Default for Capabilities<M, E> {
    fn default() -> Self {
        let (mounts, context, calls, http) = Default::default();
        Self { workspace: None, mounts, context, messages: false, calls, http, env: E::default() }
    }
}

/// `notes_*` means the tools of `notes`, and not those of `notes_x`.
pub(super) fn names_tool(pattern: &str, tool: &str, source: &str) -> bool {
    pattern == tool || pattern.strip_suffix("_*") == Some(source)
}

pub(super) fn check_pattern(pattern: &str) -> Result<()> {
    crate::tool::check_name(pattern.strip_suffix("_*").unwrap_or(pattern))
        .map_err(|_| invalid(format!("tools are named in full or as PLUGIN_*, not as {pattern:?}")))
}

/// The names of environment variables.
pub trait Settings {
    fn names(&self) -> impl Iterator<Item = &String>;
}

impl Settings for Vec<String> {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.iter()
    }
}

impl Settings for BTreeMap<String, String> {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.keys()
    }
}

/// The guest's side of a mount.
pub trait GuestFolder {
    fn place(&self) -> (&str, Access);
}

impl GuestFolder for Mount {
    fn place(&self) -> (&str, Access) {
        (&self.at, self.access)
    }
}

impl GuestFolder for MountRequest {
    fn place(&self) -> (&str, Access) {
        (&self.at, self.access)
    }
}

impl<M: GuestFolder, E: Settings> Capabilities<M, E> {
    pub(crate) fn covers(&self, need: Need) -> bool {
        match need {
            Need::Folder(WORKSPACE, access) => self.workspace.is_some_and(|most| most.includes(access)),
            Need::Folder(at, access) => {
                self.mounts.iter().map(M::place).any(|(place, most)| place == at && most.includes(access))
            }
            Need::Context(key) => self.context.iter().any(|listed| listed == key),
            Need::Messages => self.messages,
            Need::Call { tool, source } => self.calls.iter().any(|pattern| names_tool(pattern, tool, source)),
            Need::Http(rule) if rule.is_open_ended() => !self.http.is_empty(),
            Need::Http(rule) => self.http.iter().any(|listed| listed.includes(rule)),
            Need::Request { method, url, privately } => {
                self.http.iter().any(|rule| rule.allows(method, url, privately))
            }
            Need::Env(name) => self.env.names().any(|listed| listed == name),
        }
    }

    /// Everything in the set, one by one.
    pub(crate) fn items(&self) -> impl Iterator<Item = Need<'_>> {
        let folders = self.workspace.map(|access| (WORKSPACE, access)).into_iter();
        let folders = folders.chain(self.mounts.iter().map(M::place));
        folders
            .map(|(at, access)| Need::Folder(at, access))
            .chain(self.context.iter().map(|key| Need::Context(key)))
            .chain(self.messages.then_some(Need::Messages))
            .chain(self.calls.iter().map(|tool| Need::Call { tool, source: "" }))
            .chain(self.http.iter().map(Need::Http))
            .chain(self.env.names().map(|name| Need::Env(name)))
    }

    /// Refuses places and patterns that could never work.
    pub(crate) fn check(&self) -> Result<()> {
        let mut taken = vec![DATA, WORKSPACE];
        for (at, access) in self.mounts.iter().map(M::place) {
            if access == Access::Review {
                return Err(invalid(format!("only the workspace can be reviewed; give {at:?} \"read\" or \"write\"")));
            }
            let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
            if !at.strip_prefix('/').is_some_and(|parts| parts.split('/').all(is_plain)) {
                return Err(invalid(format!("a mount's `at` is an absolute path such as \"/docs\", not {at:?}")));
            }
            if taken.contains(&at) {
                return Err(invalid(format!("{at:?} is taken; mount the folder at another place")));
            }
            taken.push(at);
        }
        if let Some(name) = self
            .env
            .names()
            .find(|name| name.is_empty() || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        {
            return Err(invalid(format!("the name of a setting has letters, digits and `_`, unlike {name:?}")));
        }
        self.calls.iter().try_for_each(|pattern| check_pattern(pattern))
    }
}

impl Need<'_> {
    /// The flags of `witfold grant` that allow it, quoted for a shell.
    pub fn flags(self) -> String {
        let quoted = |word: &str| shlex::try_quote(&one_line(word)).unwrap_or_default().into_owned();
        match self {
            Self::Folder(WORKSPACE, access) => format!("--workspace {access}"),
            Self::Folder(at, access) => format!("--mount {}", quoted(&format!("FOLDER:{at}:{access}"))),
            Self::Context(key) => format!("--context {}", quoted(key)),
            Self::Messages => "--messages".into(),
            Self::Call { tool, .. } => format!("--calls {}", quoted(tool)),
            Self::Http(rule) if rule.is_open_ended() => "--http ORIGIN".into(),
            Self::Http(rule) => format!("--http {}", quoted(&rule.to_string())),
            Self::Request { url, .. } => format!("--http {}", quoted(&url.origin().ascii_serialization())),
            Self::Env(name) => format!("--env {name}=VALUE"),
        }
    }

    /// The command that grants it to a plugin.
    pub fn command(self, plugin: &str) -> String {
        format!("witfold grant {plugin} {}", self.flags())
    }
}

impl fmt::Display for Need<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(at, Access::Read) => write!(f, "read {}", one_line(at)),
            Self::Folder(at, Access::Review) => write!(f, "write in {}, once the changes are approved", one_line(at)),
            Self::Folder(at, Access::Write) => write!(f, "write in {}", one_line(at)),
            Self::Context(key) => write!(f, "read the context key {key:?}"),
            Self::Messages => write!(f, "read the agent's messages"),
            Self::Call { tool, .. } => write!(f, "call {}", one_line(tool)),
            Self::Http(rule) if rule.is_open_ended() => write!(f, "send requests to origins of the operator's choice"),
            Self::Http(rule) => write!(f, "send requests: {}", one_line(&rule.to_string())),
            // No path, as this is audited and a path comes from arguments.
            Self::Request { method, url, .. } => {
                write!(f, "send this {method} request to {}", url.origin().ascii_serialization())
            }
            Self::Env(name) => write!(f, "read the setting {name}"),
        }
    }
}

/// Reads `FOLDER:/AT[:read|write][:shared]`.
impl FromStr for Mount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (text, shared) = text.strip_suffix(":shared").map_or((text, false), |rest| (rest, true));
        let (text, access) = match text.strip_suffix(":write") {
            Some(rest) => (rest, Access::Write),
            None => (text.strip_suffix(":read").unwrap_or(text), Access::Read),
        };
        match text.rsplit_once(':') {
            Some((path, at)) if at.starts_with('/') => Ok(Self { path: path.into(), at: at.into(), access, shared }),
            _ => Err(invalid("write it as FOLDER:/AT[:read|write][:shared], such as docs:/docs:read".into())),
        }
    }
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidInput.because(message)
}
