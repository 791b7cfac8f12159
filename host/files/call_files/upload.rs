//! How an upload begins outside the workspace, and gets into it. Its call is neither journalled nor staged.

use super::CallFiles;
use super::names::check_new_name;
use crate::files::mounts::open;
use crate::files::{Fault, FileResult, Upload};
use crate::policy::{Access, WORKSPACE};
use std::io::ErrorKind::NotFound;
use std::path::Path;

impl CallFiles {
    /// Any other use would make it. In doubt it is there, and using it says what is wrong.
    pub fn has_no_workspace_yet(&self) -> bool {
        let Ok(root) = self.setup.workspace().map(|root| root.path()) else { return false };
        let is_missing = |path: &Path| path.symlink_metadata().is_err_and(|error| error.kind() == NotFound);
        // A link to a volume that is away must not pass for an empty workspace.
        is_missing(&root) && root.ancestors().find(|path| !is_missing(path)).is_some_and(Path::is_dir)
    }

    /// For a file that is to become `path` in the workspace.
    pub fn begin_upload(&self, path: &str, announced: u64) -> FileResult<Upload> {
        check_new_name(&self.resolve(self.workspace(), path, Access::Write)?)?;
        Upload::begin(&self.setup, announced)
    }

    /// Gives the upload a temporary name in the workspace, from which it can [supersede](Self::supersede) a file.
    pub async fn take_in(&self, upload: &Upload, temporary: &str) -> FileResult<()> {
        let target = self.resolve(self.workspace(), temporary, Access::Write)?;
        if !target.mount.is_writable || self.setup.read_only || self.setup.stage.is_some() {
            return Err(Fault::NotPermitted.into());
        }
        self.enter(target.mount, Access::Write).await?;
        upload.move_to(self.setup.quota(open(&target.mount.folder, WORKSPACE, false)?), &target.path)
    }
}
