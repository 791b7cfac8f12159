//! Short names for what a call reads and changes. Two calls collide if one changes a key that the other read.

use crate::files::{Kind, Stat};
use crate::support::case::fold;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(in crate::files) type Key = u64;

/// A path in a mount. Names count in any case, as the disk may ignore it.
pub(in crate::files) struct PathKeys {
    /// Of each folder on the way, and last of the path itself.
    steps: Vec<Key>,
    /// Of the last name alone. It stands for an entry that comes or goes, however its folder is reached.
    name: Key,
}

impl PathKeys {
    pub fn new(mount: &Path, path: &Path) -> Self {
        let (mut steps, mut key) = (Vec::new(), 0);
        for name in mount.components().chain(path.components()) {
            key = xxh3_64_with_seed(fold(&name.as_os_str().to_string_lossy()).as_bytes(), key);
            steps.push(key);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self { steps, name: xxh3_64_with_seed(fold(&name).as_bytes(), Key::MAX) }
    }

    /// A folder on the way may be moved or removed, and a link may lead to the same file by another path.
    pub fn looked_at(&self, found: Option<&Stat>) -> Vec<Key> {
        self.steps.iter().copied().chain([self.name]).chain(found.and_then(of_file)).collect()
    }

    pub fn listed(&self) -> Vec<Key> {
        self.steps.iter().copied().chain(self.steps.last().map(of_entries)).collect()
    }

    /// `before` is what stood there. Unless a file is only written, its folder's entries change too.
    pub fn changed(&self, before: Option<&Stat>, is_in_place: bool) -> Vec<Key> {
        let (mut outwards, moves_entry) = (self.steps.iter().rev(), !is_in_place || before.is_none());
        let mut keys = Vec::from_iter(outwards.next().copied().into_iter().chain(before.and_then(of_file)));
        if moves_entry {
            keys.extend(outwards.next().map(of_entries).into_iter().chain([self.name]));
        }
        keys
    }
}

fn of_entries(folder: &Key) -> Key {
    xxh3_64_with_seed(b"/", *folder)
}

/// Not by its device, whose number differs between machines.
fn of_file(stat: &Stat) -> Option<Key> {
    (stat.kind == Kind::File).then(|| xxh3_64_with_seed(b"//", stat.identity.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_entry_collides_with_a_listing_of_its_folder_in_any_case() {
        let keys = |path| PathKeys::new(Path::new("root"), Path::new(path));
        let collides =
            |listed| keys("dir/new").changed(None, false).iter().any(|key| keys(listed).listed().contains(key));
        assert_eq!(["dir", "DIR", "other"].map(collides), [true, true, false]);
    }
}
