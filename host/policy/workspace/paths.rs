//! Paths and globs in a workspace, as tools and the policy write them.

use crate::policy::WORKSPACE;
use crate::support::names::composed;
use crate::support::paths;
use crate::support::text::clipped;
use crate::tool::{ErrorKind, Result};
use globset::{GlobBuilder, GlobMatcher};
use std::borrow::Cow;
use std::fmt;

const MAX_BYTES: usize = 4000;

/// From the root, without `.`, `..` or a slash at either end. The root itself is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct WorkspacePath(String);

impl WorkspacePath {
    /// The root is `/`, and also `/workspace`, as in a guest. A relative path starts in it.
    pub fn parse(written: &str) -> Result<Self> {
        if written.len() > MAX_BYTES || written.contains('\0') {
            return Err(ErrorKind::InvalidInput.because(format!("a path has at most {MAX_BYTES} bytes, and no NUL")));
        }
        paths::plain(past_guests_root(written).unwrap_or(written)).map(Self).ok_or_else(|| {
            ErrorKind::Denied
                .because(format!("{written:?} leads out of the workspace; use a path under /, which is its root"))
        })
    }

    /// What else `written` could mean: something in a folder of the workspace that is itself named `workspace`.
    pub fn other_meaning(written: &str) -> Option<Self> {
        past_guests_root(written).and_then(|_| paths::plain(written)).map(Self)
    }

    pub fn starts_at_guests_root(written: &str) -> bool {
        past_guests_root(written).is_some()
    }

    /// In NFC and in NFD, where those differ from it.
    #[cfg(feature = "search")]
    pub fn other_forms(&self) -> Vec<Self> {
        if self.0.is_ascii() {
            return Vec::new();
        }
        let forms = [composed(&self.0).into(), crate::support::names::decomposed(&self.0)];
        forms.into_iter().map(Self).filter(|form| form != self).collect()
    }

    /// For a plain path from the file layers.
    pub fn of_plain(path: String) -> Self {
        Self(if path == "." { String::new() } else { path })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// As the file trait takes it.
    pub fn relative(&self) -> &str {
        paths::or_root(&self.0)
    }

    pub fn name(&self) -> &str {
        paths::last_name(&self.0)
    }

    pub fn join(&self, name: &str) -> Self {
        Self(paths::join(&self.0, name))
    }

    pub fn parent(&self) -> Self {
        Self(paths::parent(&self.0).into())
    }

    /// The paths that lead here from the root, ending with this one. None for the root.
    pub fn steps(&self) -> impl Iterator<Item = Self> {
        let ends = self.0.match_indices('/').map(|(end, _)| end).chain((!self.is_root()).then_some(self.0.len()));
        ends.map(|end| Self(self.0[..end].into()))
    }

    /// The rest of the path, if it is `folder` or lies in it.
    #[cfg(any(feature = "search", feature = "server"))]
    pub fn below(&self, folder: &Self) -> Option<&str> {
        below(&self.0, &folder.0)
    }
}

fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

fn past_guests_root(written: &str) -> Option<&str> {
    below(written.strip_prefix('/')?.trim_start_matches('/'), &WORKSPACE[1..])
}

/// As [`WorkspacePath::parse`] reads it.
impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = if below(&self.0, &WORKSPACE[1..]).is_some() { WORKSPACE } else { "" };
        write!(f, "{root}/{}", self.0)
    }
}

/// The paths under one folder that match a glob, in any Unicode form.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub folder: WorkspacePath,
    /// `None` matches everything.
    glob: Option<GlobMatcher>,
    /// Whether names below the folder may start with a dot.
    pub hidden: bool,
}

impl Pattern {
    /// A glob without a slash matches a name at any depth.
    pub fn new(folder: &str, glob: &str) -> Result<Self> {
        let folder = WorkspacePath::parse(folder)?;
        let from_top = past_guests_root(glob).filter(|_| folder.is_root()).or(glob.strip_prefix("./"));
        let glob = composed(&from_top.map_or(glob.into(), |rest| format!("/{rest}"))).into_owned();
        let hidden = glob.split(['/', '{', ',']).any(|part| part.starts_with('.'));
        let anchored = if glob.contains('/') { glob.trim_start_matches('/').into() } else { format!("**/{glob}") };
        if matches!(&*anchored, "**/" | "**/*" | "**/**") {
            return Ok(Self { folder, glob: None, hidden });
        }
        let refuse = |why: &dyn fmt::Display| {
            ErrorKind::InvalidInput.because(format!("{:?} is not a glob such as **/*.md: {why}", clipped(&glob, 200)))
        };
        if glob.len() > MAX_BYTES / 4 || glob.matches('{').count() > 32 {
            return Err(refuse(&"it is too long"));
        }
        let built = GlobBuilder::new(&anchored).literal_separator(true).empty_alternates(true).build();
        Ok(Self { folder, glob: Some(built.map_err(|error| refuse(error.kind()))?.compile_matcher()), hidden })
    }

    /// Where the pattern's "folder" is a file, the glob sees its name.
    pub fn matches(&self, path: &WorkspacePath) -> bool {
        let path = composed(&path.0);
        self.visible_rest(&path).is_some_and(|rest| {
            let tested = if rest.is_empty() { paths::last_name(&path) } else { rest };
            self.glob.as_ref().is_none_or(|glob| glob.is_match(tested))
        })
    }

    /// Whether anything in `folder` can match.
    pub fn reaches_into(&self, folder: &WorkspacePath) -> bool {
        let folder = composed(&folder.0);
        self.visible_rest(&folder).is_some() || below(&self.top(), &folder).is_some()
    }

    fn top(&self) -> Cow<'_, str> {
        composed(&self.folder.0)
    }

    fn visible_rest<'p>(&self, path: &'p str) -> Option<&'p str> {
        below(path, &self.top()).filter(|rest| self.hidden || !(rest.starts_with('.') || rest.contains("/.")))
    }
}
