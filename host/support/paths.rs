//! Follows a path beneath a root, as the kernel would. A *plain* path has no `.`, `..`, link or spare
//! slash in it, and the root's is empty.

use super::blocking;
use std::borrow::Cow;

/// As Linux has it.
const MAX_LINKS: usize = 40;
/// Looking at every step costs the square of the depth, so a deeper path leaves the worker thread to other calls.
const QUICK_DEPTH: usize = 32;

/// What stands at one step of a path.
pub(crate) enum Met {
    Folder,
    /// One that is to be followed, with its target.
    Link(String),
    Other,
    Nothing,
}

/// What comes after a step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ahead {
    Steps,
    Slash,
    Nothing,
}

#[derive(Debug, PartialEq)]
pub(crate) enum DeadEnd {
    Escape,
    Loop,
    NotFolder,
    NotFound,
}

pub(crate) struct Resolved {
    /// Plain. All but its last step exists.
    pub path: String,
    /// Whether the path ends in `.` or `..`, and so names no entry of a folder.
    pub ends_in_dots: bool,
    pub ends_in_slash: bool,
}

/// `look` is given the plain path of each step. A slash at the start means nothing.
pub(crate) fn resolve<E: From<DeadEnd>>(
    path: &str,
    look: impl FnMut(&str, Ahead) -> Result<Met, E>,
) -> Result<Resolved, E> {
    if path.matches('/').count() > QUICK_DEPTH { blocking(|| follow(path, look)) } else { follow(path, look) }
}

/// Goes by the text alone, as if every step were a folder. `None` if the path leads out of the root.
pub(crate) fn plain(path: &str) -> Option<String> {
    follow::<DeadEnd>(path, |_, _| Ok(Met::Folder)).ok().map(|resolved| resolved.path)
}

fn follow<E: From<DeadEnd>>(path: &str, mut look: impl FnMut(&str, Ahead) -> Result<Met, E>) -> Result<Resolved, E> {
    let (mut text, mut read, mut links) = (Cow::from(path), 0, 0);
    let mut path = String::with_capacity(path.len());
    loop {
        let (rest, ends_in_slash) = (text[read..].trim_start_matches('/'), text.ends_with('/'));
        let (name, after) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        read = text.len() - after.len();
        match name {
            "" => return Ok(Resolved { path, ends_in_dots: true, ends_in_slash }),
            "." => continue,
            ".." if path.is_empty() => return Err(DeadEnd::Escape.into()),
            ".." => {
                path.truncate(parent(&path).len());
                continue;
            }
            _ if path.is_empty() => path.push_str(name),
            _ => path.extend(["/", name]),
        }
        let ahead = match after.trim_start_matches('/') {
            "" if ends_in_slash => Ahead::Slash,
            "" => Ahead::Nothing,
            _ => Ahead::Steps,
        };
        match look(&path, ahead)? {
            Met::Link(_) if links == MAX_LINKS => return Err(DeadEnd::Loop.into()),
            Met::Link(target) if target.starts_with('/') => return Err(DeadEnd::Escape.into()),
            Met::Link(target) => {
                path.truncate(parent(&path).len());
                (text, read, links) = ((target + after).into(), 0, links + 1);
            }
            _ if ahead != Ahead::Steps => return Ok(Resolved { path, ends_in_dots: false, ends_in_slash }),
            Met::Folder => {}
            Met::Other => return Err(DeadEnd::NotFolder.into()),
            Met::Nothing => return Err(DeadEnd::NotFound.into()),
        }
    }
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { [folder, name].join("/") }
}

/// With the root's name on a disk.
pub(crate) fn or_root(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_where_the_kernel_would_take_it() {
        let look = |path: &str, _| {
            Ok(match path {
                "d" | "d/e" => Met::Folder,
                "d/f" => Met::Other,
                "deep" => Met::Link("d/e".into()),
                "d/up" => Met::Link("../..".into()),
                "absolute" => Met::Link("/d".into()),
                "circle" => Met::Link("circle".into()),
                _ => Met::Nothing,
            })
        };
        for (path, expected) in [
            ("d//./f", Ok(("d/f", false, false))),
            ("d/new/", Ok(("d/new", false, true))),
            ("deep/../f", Ok(("d/f", false, false))),
            ("deep/", Ok(("d/e", false, true))),
            ("d/..", Ok(("", true, false))),
            ("d/f/..", Err(DeadEnd::NotFolder)),
            ("new/..", Err(DeadEnd::NotFound)),
            ("d/up", Err(DeadEnd::Escape)),
            ("absolute", Err(DeadEnd::Escape)),
            ("circle", Err(DeadEnd::Loop)),
        ] {
            let found = resolve(path, look).map(|it| (it.path, it.ends_in_dots, it.ends_in_slash));
            assert_eq!(found, expected.map(|(path, dots, slash)| (path.into(), dots, slash)), "{path}");
        }
        assert_eq!(["/a/./b/../c/", "", "a/../.."].map(plain), [Some("a/c".into()), Some("".into()), None]);
    }
}
