//! What a plugin requests, and what the operator grants.

use crate::tool::text::one_line;
use crate::tool::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

pub(crate) const DATA: &str = "/data";
pub(crate) const WORKSPACE: &str = "/workspace";

/// How far a folder is opened to a plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// Read and list.
    #[default]
    Read,
    /// Also create, change and delete.
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Things that a plugin can request or be granted. `M` describes a mount.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "M: Deserialize<'de>"))]
#[non_exhaustive]
pub struct Capabilities<M> {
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
}

/// What a plugin's manifest asks for.
pub type Requests = Capabilities<MountRequest>;
/// What the operator allows a plugin.
pub type Grant = Capabilities<Mount>;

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

/// One thing that a running plugin needs.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    /// `/workspace` or a mount, by its place in the guest.
    Folder(&'a str, Access),
    Context(&'a str),
    Messages,
    Call {
        tool: &'a str,
        plugin: Option<&'a str>,
    },
}

impl<M> Default for Capabilities<M> {
    fn default() -> Self {
        Self { workspace: None, mounts: Vec::new(), context: Vec::new(), messages: false, calls: Vec::new() }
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

impl<M: GuestFolder> Capabilities<M> {
    pub(crate) fn covers(&self, need: Need) -> bool {
        match need {
            Need::Folder(WORKSPACE, access) => self.workspace >= Some(access),
            Need::Folder(at, access) => {
                self.mounts.iter().map(M::place).any(|(place, most)| place == at && most >= access)
            }
            Need::Context(key) => self.context.iter().any(|listed| listed == key),
            Need::Messages => self.messages,
            Need::Call { tool, plugin } => self
                .calls
                .iter()
                .any(|listed| listed == tool || plugin.is_some() && listed.strip_suffix("_*") == plugin),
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
            .chain(self.calls.iter().map(|tool| Need::Call { tool, plugin: tool.strip_suffix("_*") }))
    }

    /// Refuses places and patterns that could never work.
    pub(crate) fn check(&self) -> Result<()> {
        let mut taken = vec![DATA, WORKSPACE];
        for (at, _) in self.mounts.iter().map(M::place) {
            let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
            if !at.strip_prefix('/').is_some_and(|parts| parts.split('/').all(is_plain)) {
                return Err(invalid(format!("a mount's `at` is an absolute path such as \"/docs\", not {at:?}")));
            }
            if taken.contains(&at) {
                return Err(invalid(format!("{at:?} is taken; mount the folder at another place")));
            }
            taken.push(at);
        }
        self.calls.iter().try_for_each(|listed| {
            crate::tool::check_name(listed.strip_suffix("_*").unwrap_or(listed))
                .map_err(|_| invalid(format!("`calls` takes tool names and PLUGIN_*, not {listed:?}")))
        })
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
        }
    }
}

impl fmt::Display for Need<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(at, Access::Read) => write!(f, "read {}", one_line(at)),
            Self::Folder(at, Access::Write) => write!(f, "write in {}", one_line(at)),
            Self::Context(key) => write!(f, "read the context key {key:?}"),
            Self::Messages => write!(f, "read the agent's messages"),
            Self::Call { tool, .. } => write!(f, "call {}", one_line(tool)),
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
