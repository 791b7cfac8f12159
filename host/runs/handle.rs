//! The stored runs as one identity has them. Every interface reads, answers and cancels through this.

use super::reading::no_such_run;
use super::{Runner, StoredRun};
use crate::format::run::Run;
use crate::format::timeline::Event;
use crate::policy::{Identity, Reach};
use crate::store::{Detail, RunFilter, RunPage};
use crate::tool::{Answer, Approval, ErrorKind, Outcome, Result, RunId};
use std::sync::Arc;

/// The stored runs that an [`Identity`] may see. Any other looks like one that does not exist.
#[derive(Clone)]
pub struct Runs {
    pub(super) runner: Arc<Runner>,
    pub(super) who: Arc<Identity>,
}

impl Runs {
    pub(crate) fn new(runner: Arc<Runner>, who: Arc<Identity>) -> Self {
        Self { runner, who }
    }

    /// A run, with all that its timeline holds.
    pub async fn get(&self, id: RunId) -> Result<StoredRun> {
        self.with_timeline(self.head(id)?, Detail::Whole)
    }

    /// The run that has or once had this wait.
    pub async fn of_wait(&self, wait_id: &str) -> Result<StoredRun> {
        self.with_timeline(self.head_of_wait(wait_id)?, Detail::Whole)
    }

    /// A page of runs. Their timelines leave out inputs, payloads and answers.
    /// A run that cannot be read is logged and left out.
    pub async fn list(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        Ok(self.list_with_next(filter)?.0)
    }

    /// Answers a wait, and returns the run's next outcome. An error means that this answer did not
    /// count. Once the answer is stored the run goes on, even if the future is dropped.
    pub async fn answer(&self, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.answer_with(wait_id, answer, Approval::default(), None).await
    }

    /// Goes on with a run whose answer is stored, but whose host died or was busy. A host that
    /// stays up does this by itself.
    pub async fn carry_on(&self, id: RunId) -> Result<Outcome> {
        self.runner.take_over(self.head(id)?).await
    }

    /// A run without its timeline.
    pub(crate) fn head(&self, id: RunId) -> Result<Run> {
        self.runner.find_within(&self.who.reach(), id)?.ok_or_else(|| no_such_run(id))
    }

    pub(crate) fn head_of_wait(&self, wait_id: &str) -> Result<Run> {
        let id = self.runner.broker.store.existing()?.map_or(Ok(None), |store| store.run_of_wait(wait_id))?;
        let run = id.map_or(Ok(None), |id| self.runner.find_within(&self.who.reach(), id))?;
        let advice = if wait_id.parse::<RunId>().is_ok() {
            "that is a run's id, and an answer goes to its wait's"
        } else {
            "there is no such wait"
        };
        run.ok_or_else(|| ErrorKind::NotFound.because(format!("{advice}; `witfold runs` lists the open ones")))
    }

    /// A page of runs without their timelines.
    pub(crate) fn heads(&self, filter: &RunFilter, detail: Detail) -> Result<RunPage> {
        let (filter, Reach { scope, .. }) = (self.narrowed(filter)?, self.who.reach());
        self.runner.page(&filter, scope.as_deref(), detail)
    }

    /// Also gives the run after which the next page begins.
    pub(crate) fn list_with_next(&self, filter: &RunFilter) -> Result<(Vec<StoredRun>, Option<RunId>)> {
        if !self.runner.broker.stays_up {
            self.runner.tidy()?;
        }
        let (page, mut listed) = (self.heads(filter, Detail::Whole)?, Vec::new());
        for run in page.runs {
            match (run.id, self.with_timeline(run, Detail::Brief)) {
                (id, Err(error)) if error.kind == ErrorKind::HostError => self.runner.name_unreadable(id),
                (_, run) => listed.push(run?),
            }
        }
        Ok((listed, page.next))
    }

    /// The run's next outcome, once the wait has been answered elsewhere or has expired.
    pub(crate) async fn outcome_after(&self, id: RunId, wait_id: &str) -> Result<Outcome> {
        self.runner.next_outcome(self.head(id)?.id, Some(wait_id)).await
    }

    fn narrowed(&self, filter: &RunFilter) -> Result<RunFilter> {
        Ok(RunFilter { tenant: self.who.narrow(filter.tenant.clone())?, ..filter.clone() })
    }

    /// What an approver gave a tool is not for the tool's caller, who is often a model.
    fn with_timeline(&self, run: Run, detail: Detail) -> Result<StoredRun> {
        let (mut timeline, mut may_see) = (self.runner.broker.store.open()?.timeline(&run, detail)?, false);
        for moment in &mut timeline {
            match &mut moment.event {
                Event::Waiting { kind, .. } => may_see = self.who.may_answer(*kind),
                Event::Answered { value, .. } if !may_see => drop(value.take()),
                _ => {}
            }
        }
        Ok(StoredRun::new(run, timeline, may_see && detail == Detail::Whole))
    }
}

/// For the server's lists and long polls.
#[cfg(feature = "server")]
impl Runs {
    /// The run that a call with this idempotency key began.
    pub(crate) async fn of_key(&self, tenant: Option<crate::TenantId>, key: &str) -> Result<StoredRun> {
        let caller = self.who.context(tenant, Vec::new())?;
        let id = self.runner.broker.store.open()?.run_of_key(&caller, key)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because("no stored run has this idempotency key; a run is cleared some time after it ends")
        })?;
        self.get(id).await
    }

    /// Differs once a run has joined or left the page, or has changed. For open waits, also once their number has.
    pub(crate) fn version(&self, filter: &RunFilter) -> Result<String> {
        let store = self.runner.broker.store.open()?;
        let revisions = store.revisions(&self.narrowed(filter)?, self.who.reach().scope.as_deref())?;
        // Other counts have no index of their own, and are too slow to repeat.
        let total = (filter.state == Some(crate::RunState::Waiting)).then(|| self.total(filter)).transpose()?;
        Ok(store.tag(serde_json::json!([revisions, total])))
    }

    /// Of all the filter's pages together.
    pub(crate) fn total(&self, filter: &RunFilter) -> Result<u64> {
        const MOST_COUNTED: u32 = 10_000;
        let store = self.runner.broker.store.open()?;
        store.count_runs(&self.narrowed(filter)?, self.who.reach().scope.as_deref(), MOST_COUNTED)
    }

    /// Some of the tenants that have had stored runs.
    pub(crate) fn tenants(&self, prefix: &str) -> Result<Vec<String>> {
        const MOST_SUGGESTED: u32 = 50;
        match &self.who.tenant {
            Some(own) => Ok(vec![own.to_string()]),
            None => self.runner.broker.store.open()?.tenants(prefix, MOST_SUGGESTED),
        }
    }

    pub(crate) async fn until_page_changes(&self, filter: &RunFilter, version: &str) -> Result<()> {
        super::reading::until(|| Ok(self.version(filter)? != version)).await
    }

    pub(crate) async fn until_run_changes(&self, run: &Run, revision: i64) -> Result<()> {
        super::reading::until(|| Ok(self.runner.broker.store.open()?.revision(run.id)? != Some(revision))).await
    }
}
