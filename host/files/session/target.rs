//! Resolves a guest's path or handle to a place in one of its mounts.

use super::{Handle, Mounted, Node, Session, Version};
use crate::files::turn::PathKeys;
use crate::files::{Fault, FileError, FileResult};
use crate::policy::Access;
use std::path::PathBuf;

const MAX_PATH_BYTES: usize = 4096;

/// A guest's path, resolved.
pub(super) struct Target<'s> {
    pub index: usize,
    pub mount: &'s Mounted,
    /// From the mount's root, as the guest spelled it: a trailing `/` or a `..` means something.
    pub path: String,
    pub place: PathBuf,
}

impl Target<'_> {
    pub fn keys(&self) -> PathKeys {
        PathKeys::new(&self.mount.real_name, self.place.strip_prefix(&self.mount.name).unwrap_or(&self.place))
    }

    pub fn version(&self) -> Version {
        let plain = self.place.strip_prefix(&self.mount.name).ok().and_then(|path| path.to_str());
        Version::of(self.mount.files.stat(plain.unwrap_or(&self.path), true))
    }
}

impl Session {
    pub(super) fn resolve(&self, folder: Node, path: &str, access: Access) -> FileResult<Target<'_>> {
        let mut target = match folder {
            Node::Root(index) => {
                let mount = self.mount(index, access)?;
                Target { index, mount, path: String::new(), place: mount.name.clone() }
            }
            Node::Open(id) => self.target_of(&self.handle(id)?)?,
        };
        if path.is_empty() {
            return Err(Fault::NotFound.into());
        }
        if target.path.len() + path.len() >= MAX_PATH_BYTES {
            return Err(Fault::NameTooLong.into());
        }
        if path.starts_with('/') {
            return Err(FileError::escape());
        }
        let mut depth = 0usize;
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                depth = depth.checked_sub(1).ok_or_else(FileError::escape)?;
                target.place.pop();
            } else {
                depth += 1;
                target.place.push(part);
            }
        }
        target.path = if target.path.is_empty() { path.into() } else { format!("{}/{path}", target.path) };
        Ok(target)
    }

    pub(super) fn target_of(&self, handle: &Handle) -> FileResult<Target<'_>> {
        let mount = self.mount(handle.mount, Access::Read)?;
        let place = handle.place.clone().ok_or(Fault::NotFound)?;
        let path = place.strip_prefix(&mount.name).map_err(|_| Fault::NotFound)?.to_string_lossy().into_owned();
        Ok(Target { index: handle.mount, mount, path, place })
    }

    pub(super) fn mount(&self, index: usize, access: Access) -> FileResult<&Mounted> {
        let slot = self.mounted.get(index).ok_or(Fault::BadHandle)?;
        if let Some(mounted) = slot.get() {
            return Ok(mounted);
        }
        let mounted = self.scope.mount(&self.places[index], access)?;
        Ok(slot.get_or_init(|| mounted))
    }
}
