//! The end of a reviewed call: what it changed, and making that real.

use super::CallFiles;
use crate::files::mounts::{open, refused};
use crate::files::staging::{self, Application};
use crate::files::{Applied, ChangeReport, Fault, FileResult, Stage, was_applied};
use crate::format::staging::Plan;
use crate::policy::WORKSPACE;
use crate::support::blocking;
use crate::tool::{ErrorKind, Result, RunId};
use std::time::Duration;

/// On top of the time limit of the calls that are in the workspace.
const LOCKING_MARGIN: Duration = Duration::from_secs(5);

impl CallFiles {
    /// `None` if nothing has changed.
    pub fn report(&self, stage: &Stage) -> FileResult<Option<ChangeReport>> {
        if !stage.has_changes() {
            return Ok(None);
        }
        let workspace = self.setup.workspace().map_err(refused)?;
        let (real, drafts) = (open(&workspace, WORKSPACE, true)?, open(&stage.drafts, WORKSPACE, true)?);
        let plan = blocking(|| stage.plan(workspace.name.clone(), &real, &drafts))?;
        if self.setup.volumes.ignores_case(&workspace.path()) {
            plan.check_distinct_names()?;
        }
        (!plan.is_empty()).then(|| blocking(|| ChangeReport::new(plan, real, drafts))).transpose()
    }

    /// Fails with `busy` only if nothing has changed, and a later try may work. `commit` is asked just
    /// before the first change that cannot be undone. A plan that has been applied gives the same result again.
    pub async fn apply(&self, plan: &Plan, run: RunId, commit: impl FnOnce() -> Result<()>) -> FileResult<()> {
        let (setup, layout) = (&self.setup, &self.setup.policy.layout);
        if let Applied::Yes(result) = was_applied(layout, &setup.tenant, run, plan.stage()) {
            return result.map_err(staging::conflict);
        }
        let workspace = setup.workspace().map_err(refused)?;
        setup.check_may_apply().map_err(refused)?;
        if workspace.name != plan.root {
            let why = "the workspace has become another folder since this run began, so call the tool again";
            return Err(refused(ErrorKind::Denied.because(why)));
        }
        // The plan may have been made on another disk.
        if setup.volumes.ignores_case(&workspace.path()) {
            plan.check_distinct_names()?;
        }
        // The callers lock it again when they go on.
        self.plugin_lock.leave_workspace();
        let workspace_lock = setup.workspace_lock(&workspace);
        // Keeping the turn spares the plugin's next call a conflict.
        let locking = workspace_lock.lock_exclusively(|| self.plugin_lock.give_up());
        let exclusive =
            setup.admission.aside(tokio::time::timeout(setup.policy.longest_call() + LOCKING_MARGIN, locking)).await;
        let exclusive = exclusive.map_err(|_| {
            Fault::Busy.refused(ErrorKind::Busy, "nothing was applied, as other calls kept the workspace in use")
        })??;
        let (drafts, conflicts) =
            (layout.drafts(&setup.tenant, run, &plan.stage), layout.conflicts(&setup.tenant, run));
        let application = Application {
            workspace_lock: &workspace_lock,
            workspace: &workspace,
            drafts: &drafts,
            conflicts: &conflicts,
            plan,
        };
        let (applied, log) = (blocking(|| application.run(commit)), setup.change_log(&workspace, &workspace));
        log.iter().for_each(|log| plan.paths().for_each(|path| log.note(path)));
        // The new files are links to the drafts, so this changes their stamps, and must come before anyone reads them.
        if applied.is_ok() {
            staging::discard(&drafts.anchor, &setup.volumes, &setup.tenant);
        }
        drop(exclusive);
        applied
    }
}
