//! Stops applying after each phase, as a host that dies would.

use super::*;
use crate::files::{Applied, Volumes, discard_staged, was_applied};
use crate::policy::{Policy, Project};
use crate::tool::{RunId, TenantId};
use std::time::SystemTime;

const STAGE: &str = "00000000000000a1";

/// A plan that replaces the file `a`.
struct Case {
    _project: tempfile::TempDir,
    policy: Policy,
    run: RunId,
    workspace_lock: WorkspaceLock,
    workspace: HostFolder,
    drafts: HostFolder,
    plan: Plan,
}

impl Case {
    fn new() -> Self {
        let (project, tenant) = (tempfile::tempdir().unwrap(), TenantId::default());
        let policy = Policy::parse("", &Project::at(project.path()).unwrap()).unwrap();
        let run = RunId::starting_at(SystemTime::now());
        let (workspace, drafts) =
            (policy.roots.workspace(&tenant, None).unwrap(), policy.layout.drafts(&tenant, run, STAGE));
        let [real, _] = [&workspace, &drafts].map(|folder| Disk::open_ambient(folder, true).unwrap());
        fs::write(workspace.path().join("a"), "old").unwrap();
        fs::write(drafts.path().join("1"), "new").unwrap();
        let before = Subject::Entry(&real, "a").stamp().unwrap().map(Version::from);
        let step = Step { before, after: Some(Put::Draft(1)), permissions_of: None };
        let plan = Plan { stage: STAGE.into(), root: workspace.name.clone(), steps: [("a".into(), step)].into() };
        Self {
            workspace_lock: WorkspaceLock::new(&policy.layout, &workspace.id()),
            _project: project,
            policy,
            run,
            workspace,
            drafts,
            plan,
        }
    }

    fn die_in(&self, phase: &str, notes_drafts: bool) {
        let (anchor, drafts) = (self.workspace.name.clone(), notes_drafts.then(|| self.drafts.name.clone()));
        let record = ApplyRecord { anchor, below: PathBuf::new(), drafts, plan: self.plan.clone() };
        write_record(&self.workspace_lock.record(phase), &record).unwrap();
        self.work().gather(&self.drafts).unwrap();
    }

    fn work(&self) -> Steps<'_> {
        let real = Disk::open_ambient(&self.workspace, false).unwrap();
        Steps { workspace_lock: &self.workspace_lock, real, plan: &self.plan, drafts: None }
    }

    fn apply(&self, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let Self { workspace_lock, workspace, drafts, plan, .. } = self;
        let conflicts = &self.policy.layout.conflicts(&TenantId::default(), self.run);
        Application { workspace_lock, workspace, drafts, conflicts, plan }.run(commit).map_err(FileError::into_reason)
    }

    fn ask(&self, stage: &str) -> Applied {
        was_applied(&self.policy.layout, &TenantId::default(), self.run, stage)
    }

    fn clear_run(&self) {
        discard_staged(&self.policy.layout, &Volumes::default(), &TenantId::default(), self.run);
    }

    fn text(&self) -> String {
        fs::read_to_string(self.workspace.path().join("a")).unwrap()
    }
}

#[test]
fn a_plan_whose_host_died_is_finished_or_undone_and_is_applied_once() {
    for (phase, notes_drafts) in PHASES.into_iter().flat_map(|phase| [(phase, true), (phase, false)]) {
        let (case, mut commits) = (Case::new(), 0);
        case.die_in(phase, notes_drafts);
        let expected = if phase == GATHER { (Applied::No, "old") } else { (Applied::Yes(Ok(())), "new") };
        assert_eq!((case.ask(STAGE), &*case.text()), expected, "{phase}");
        for _ in 0..2 {
            let commit = || {
                commits += 1;
                Ok(())
            };
            case.apply(commit).unwrap();
        }
        assert_eq!((commits, &*case.text()), (u32::from(phase == GATHER), "new"), "{phase}");
        assert_eq!(case.ask(STAGE), Applied::Yes(Ok(())));
        case.clear_run();
        assert_eq!(case.ask(STAGE), Applied::No);
    }
}

#[test]
fn a_plan_that_was_backed_up_half_applied_is_finished_unless_its_file_differs() {
    for (restored, is_whole, left) in [("old", true, "new"), ("odd", false, "odd")] {
        let mut case = Case::new();
        case.plan.prepare_for_wait(&Disk::open_ambient(&case.workspace, false).unwrap());
        case.die_in(PLACE, true);
        fs::write(case.workspace.path().join("copy"), restored).unwrap();
        case.work().real.rename("copy", "a").unwrap();
        assert_eq!((case.ask(STAGE) == Applied::Yes(Ok(())), &*case.text()), (is_whole, left));
    }
}

#[test]
fn a_plan_that_may_not_commit_leaves_no_receipt() {
    let (case, refusal) = (Case::new(), ErrorKind::Cancelled.because("no"));
    assert_eq!(case.apply(|| Err(refusal.clone())), Err(refusal));
    assert_eq!((case.ask(STAGE), &*case.text()), (Applied::No, "old"));
}

#[test]
fn a_receipt_says_that_someone_was_quicker_even_if_the_host_died_after_it_found_out() {
    let case = Case::new();
    case.die_in(PLACE, true);
    fs::write(case.workspace.path().join("a"), "theirs").unwrap();
    case.work().place().unwrap();
    let Applied::Yes(Err(error)) = case.ask(STAGE) else { panic!("no conflict") };
    assert!(error.message.contains(&conflict_folder(STAGE)), "{error}");
    assert_eq!((case.apply(|| panic!("asked to commit")), &*case.text()), (Err(error), "theirs"));
}

#[test]
fn only_the_plan_that_cannot_be_finished_now_is_not_yet_known() {
    let case = Case::new();
    let live_host = case.workspace_lock.try_keeping().unwrap();
    case.die_in(CLEAR, true);
    assert_eq!([STAGE, "00000000000000b2"].map(|stage| case.ask(stage)), [Applied::NotYetKnown, Applied::No]);
    drop(live_host);
    assert_eq!(case.ask(STAGE), Applied::Yes(Ok(())));
}

#[test]
fn a_plan_whose_run_was_cleared_is_finished_and_leaves_nothing() {
    let case = Case::new();
    case.die_in(CLEAR, true);
    case.clear_run();
    crate::files::finish_applying(&case.policy.layout).unwrap();
    assert_eq!((case.workspace_lock.phase(), &*case.text()), (None, "new"));
    assert!(!case.drafts.anchor.parent().unwrap().exists());
}
