//! Which files a call can reach.

use super::Frame;
use crate::files::{CallFiles, FileSetup, Stage};
use crate::format::files::TmpState;
use crate::tool::{Error, ErrorKind};
use serde_json::Value;
use std::sync::Arc;

/// Of the paths in a failed call's error and input, this many are looked for.
const MAX_LOOKED_FOR: usize = 8;

impl Frame {
    pub fn files(&self) -> &Arc<CallFiles> {
        self.files.get_or_init(|| {
            let scope = FileSetup {
                volumes: self.attempt.volumes.clone(),
                policy: self.tool.policy.clone(),
                authority: self.tool.authority.clone(),
                tenant: self.attempt.context.tenant.clone(),
                run: self.attempt.run,
                tmp: self.tmp.clone(),
                chosen_root: self.attempt.volumes.chosen_root(&self.attempt.context),
                limits: self.limits.clone(),
                read_only: self.is_read_only(),
                stage: self.stage().cloned(),
                admission: self.attempt.admission.clone(),
                lent: self.attempt.lent.clone(),
            };
            let caller = self.caller.as_ref().map(|caller| &**caller.files());
            CallFiles::new(scope, self.journal.clone(), self.refusals.clone(), caller, self.attempt.files().clone())
                .into()
        })
    }

    /// The built-in tools print `/a` for a guest's `/workspace/a`. A guest's libc fails at `/a` without asking the
    /// host, so the host looks for such a path once the call has failed.
    pub fn with_path_advice(&self, mut failure: Error) -> Error {
        if self.tool.plugin.is_none() || !matches!(failure.kind, ErrorKind::ToolError | ErrorKind::Crashed) {
            return failure;
        }
        let given = self.input.as_object().into_iter().flat_map(|input| input.values());
        let given = given.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), |list| list));
        let paths = given.filter_map(Value::as_str).chain(failure.message.split(['"', '\'', '`']));
        let advice =
            paths.filter(|path| path.starts_with('/') && path.len() < 4096).take(MAX_LOOKED_FOR).find_map(|path| {
                Some(format!(
                    "\nTo this tool, the workspace's {path:?} is {:?}.",
                    self.files().meant_in_workspace(path)?
                ))
            });
        failure.message.extend(advice);
        failure
    }

    /// False only in the replay of a call that began without a working folder.
    pub fn starts_in_workspace(&self) -> bool {
        self.tmp != TmpState::Absent
    }

    /// The files of this call, if it or one of its callers has used any.
    pub(super) fn files_in_use(&self) -> Option<&Arc<CallFiles>> {
        self.chain().any(|call| call.files.get().is_some()).then(|| self.files())
    }

    pub(super) fn stage(&self) -> Option<&Arc<Stage>> {
        self.stage.as_ref().or_else(|| self.caller.as_ref()?.stage())
    }

    pub fn is_read_only(&self) -> bool {
        self.tool.spec.is_read_only() || self.caller.as_ref().is_some_and(|caller| caller.is_read_only())
    }
}
