//! Resolves a guest's path or handle to a place in one of its mounts.

use super::{CallFiles, Handle, Mounted, Node};
use crate::files::plugin_lock::PathKeys;
use crate::files::version::Subject;
use crate::files::{Fault, FileError, FileResult};
use crate::policy::Access;
use crate::support::paths;
use std::path::PathBuf;

const MAX_PATH_BYTES: usize = 4096;

/// A guest's path, resolved.
pub(super) struct Target<'s> {
    pub index: usize,
    pub mount: &'s Mounted,
    /// From the mount's root, as the guest spelled it: a trailing `/` or a `..` means something.
    pub path: String,
    pub place: PathBuf,
    /// The place as it was named, if `place` is where its links lead.
    pub named: Option<PathBuf>,
}

impl Target<'_> {
    pub fn keys(&self) -> PathKeys {
        // Calls that do not track their reads follow no links, and must find the same keys.
        let place = self.named.as_ref().unwrap_or(&self.place);
        PathKeys::new(&self.mount.folder.name, place.strip_prefix(&self.mount.name).unwrap_or(place))
    }

    pub fn subject(&self) -> Subject<'_> {
        let plain = self.place.strip_prefix(&self.mount.name).ok().and_then(|path| path.to_str());
        Subject::File(&*self.mount.files, plain.unwrap_or(&self.path))
    }
}

impl CallFiles {
    pub(super) fn resolve(&self, folder: Node, path: &str, access: Access) -> FileResult<Target<'_>> {
        let mut target = match folder {
            Node::Root(index) => {
                let mount = self.mount(index, access)?;
                Target { index, mount, path: String::new(), place: mount.name.clone(), named: None }
            }
            Node::Open(id) => self.target_of(&self.handle(id)?)?,
        };
        if path.is_empty() {
            return Err(Fault::NotFound.into());
        }
        if target.path.len() + path.len() >= MAX_PATH_BYTES {
            return Err(Fault::NameTooLong.into());
        }
        let plain = paths::plain(path).filter(|_| !path.starts_with('/')).ok_or_else(FileError::escape)?;
        if !plain.is_empty() {
            target.place.push(plain);
        }
        target.path = paths::join(&target.path, path);
        Ok(target)
    }

    pub(super) fn target_of(&self, handle: &Handle) -> FileResult<Target<'_>> {
        let mount = self.mount(handle.mount, Access::Read)?;
        let place = handle.place.clone().ok_or(Fault::NotFound)?;
        let path = place.strip_prefix(&mount.name).map_err(|_| Fault::NotFound)?.to_string_lossy().into_owned();
        Ok(Target { index: handle.mount, mount, path, place, named: None })
    }

    /// Nobody else can change what is in `/tmp`.
    pub(super) fn tracks_reads_in(&self, mount: &Mounted) -> bool {
        self.tracks_reads && mount.tmp.is_none()
    }

    pub(super) fn mount(&self, index: usize, access: Access) -> FileResult<&Mounted> {
        let slot = self.mounted.get(index).ok_or(Fault::BadHandle)?;
        if let Some(mounted) = slot.get() {
            return Ok(mounted);
        }
        let mounted = self.setup.mount(&self.places[index], access, self.tracks_reads)?;
        if self.tracks_reads_in(&mounted) {
            self.run_files.lock().note_folder(&mounted.folder);
        }
        Ok(slot.get_or_init(|| mounted))
    }
}
