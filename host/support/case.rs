//! Compares names as a file system that ignores case does. Some of those ignore the Unicode form too.

use super::names::{as_text, composed};
use std::borrow::Cow;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use unicode_normalization::UnicodeNormalization;

/// How many of a folder's names are looked at.
const SAMPLE: usize = 64;

/// The same for all the names that such a file system may take for one.
pub(crate) fn fold(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        name.into()
    } else if name.is_ascii() {
        name.to_ascii_lowercase().into()
    } else {
        // There and back, for letters such as ß and ς that share a capital with others.
        let lower = name.nfd().filter(|letter| !is_invisible(*letter)).flat_map(char::to_lowercase);
        lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfd().collect()
    }
}

/// Unicode's default ignorable code points. HFS+ skips some of them in a name, and ext4 may skip all.
fn is_invisible(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
            | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfff8 | 0x1bca0..=0x1bca3
            | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}

/// Says whether names in a folder ignore case. Outside tests, it is [`is_ignored_in`].
pub(crate) type Probe = fn(&Path) -> bool;

/// In doubt case counts as ignored, which is the safe side.
pub(crate) fn is_ignored_in(folder: &Path) -> bool {
    find_out(folder).unwrap_or(true)
}

/// Writes nothing. Where the folder is missing or its names have no letters, one above it on the same disk answers, if any can.
pub(crate) fn find_out(folder: &Path) -> Option<bool> {
    let mut disk = None;
    for folder in folder.ancestors() {
        let (Ok(found), Ok(entries)) = (folder.metadata(), fs::read_dir(folder)) else { continue };
        if *disk.get_or_insert(found.dev()) != found.dev() {
            break;
        }
        let names: Vec<_> =
            entries.take(SAMPLE).filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        if let Some(is_ignored) = judge(&names, |name| folder.join(name).symlink_metadata().is_ok()) {
            return Some(is_ignored);
        }
    }
    None
}

/// `None` if these names of one folder do not tell.
fn judge(names: &[String], exists: impl Fn(&str) -> bool) -> Option<bool> {
    let swap = |letter: char| {
        if letter.is_ascii_lowercase() { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() }
    };
    let mut is_ignored = None;
    for name in names.iter().filter(|name| name.contains(|letter: char| letter.is_ascii_alphabetic())) {
        let swapped: String = name.chars().map(swap).collect();
        match exists(&swapped) {
            true if names.contains(&swapped) => return Some(false),
            true => is_ignored = Some(true),
            false if exists(name) => return Some(false),
            // It has just been removed.
            false => {}
        }
    }
    is_ignored
}

/// As [`Path::strip_prefix`], by the rules of the disks on the way. Only names that differ in case cost a look at those.
pub(crate) fn below<'p>(path: &'p Path, folder: &Path, ignores_case: Probe) -> Option<&'p Path> {
    let mut rest = path.iter();
    for (depth, name) in folder.iter().enumerate() {
        let other = rest.next()?;
        let (name, other) = (as_text(name), as_text(other));
        let is_alias = || fold(&name) == fold(&other) && ignores_case(&folder.iter().take(depth).collect::<PathBuf>());
        // No probe tells whether a disk ignores the Unicode form.
        if composed(&name) != composed(&other) && !is_alias() {
            return None;
        }
    }
    Some(rest.as_path())
}

/// Whether one is the other, or lies in it.
pub(crate) fn overlap(a: &Path, b: &Path, ignores_case: Probe) -> bool {
    below(a, b, ignores_case).is_some() || below(b, a, ignores_case).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_a_disk_may_take_for_one_fold_alike() {
        for (a, b) in [("ReadMe", "rEADME"), ("É", "e\u{301}"), ("Straße", "STRAẞE"), ("ς", "Σ"), ("\u{212a}", "k")]
        {
            assert_eq!(fold(a), fold(b));
        }
        assert_eq!(fold(".G\u{200c}it\u{feff}"), ".git");
        assert_ne!(fold("é"), fold("e"));
    }

    #[test]
    fn a_folders_names_tell_whether_it_ignores_case() {
        let judged = |names: &[&str], found: &[&str]| {
            judge(&Vec::from_iter(names.iter().map(|name| name.to_string())), |name| found.contains(&name))
        };
        assert_eq!(judged(&["1", "Ab"], &["1", "Ab", "aB"]), Some(true));
        assert_eq!(judged(&["1", "Ab"], &["1", "Ab"]), Some(false));
        assert_eq!(judged(&["a", "A"], &["a", "A"]), Some(false));
        assert_eq!(judged(&["1", "removed"], &["1"]), None);

        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("empty")).unwrap();
        assert_eq!(is_ignored_in(&folder.path().join("empty/missing")), folder.path().join("EMPTY").exists());
    }

    #[test]
    fn each_name_of_a_path_is_compared_as_its_own_folder_does() {
        let rest = |path| below(Path::new(path), Path::new("/disk/a"), |folder| folder.starts_with("/disk"));
        assert_eq!(["/disk/A/b", "/DISK/a/b", "/disk/ab", "/disk"].map(rest), [Some(Path::new("b")), None, None, None]);
        assert!(overlap(Path::new("/é/a"), Path::new("/e\u{301}"), |_| false));
    }
}
