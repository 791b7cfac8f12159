//! The library's entry point.

use super::answers::supervise;
use super::builder::Tasks;
use super::catalog::Catalog;
use super::ticket::{Ticket, done};
use super::{Core, PluginInfo, Problem, Request};
use crate::call::{Attempt, OnProgress, Stop, Tool};
use crate::policy::{Identity, Policy, Project};
use crate::share::Admission;
use crate::store::{RunFilter, StoredRun};
use crate::support::text::one_line;
use crate::tool::{Answer, Context, ErrorKind, Object, Outcome, Output, Result, RunId, TenantId, ToolSpec, json};
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::watch;

/// Serves the tools of one project folder, and follows changes to it. Clones share one host.
///
/// It needs a tokio runtime with time and I/O enabled, best the multi-threaded one.
#[derive(Clone)]
pub struct Host {
    pub(super) core: Arc<Core>,
    pub(super) _tasks: Arc<Tasks>,
}

/// How far a call has come when its caller's patience ends.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Started {
    Ended(Outcome),
    /// It is stored, and goes on in the background.
    Running(RunId),
}

impl Host {
    /// Serves a native tool from now on. It keeps its name against any plugin.
    pub fn register(&self, tool: impl Tool) -> Result<()> {
        tool.spec().check()?;
        self.core.update(|sources| sources.add_native(Arc::new(tool)))
    }

    /// The tools of the default tenant with no context, by name.
    pub async fn list(&self) -> Vec<ToolSpec> {
        self.list_for(&Context::default()).await.unwrap_or_default()
    }

    /// The tools of one caller, by name. Waits for plugins that are compiling, up to `load_wait`.
    /// A server or a plugin that cannot give its tools is logged and left out.
    pub async fn list_for(&self, context: &Context) -> Result<Vec<ToolSpec>> {
        let catalog = self.loaded_catalog().await;
        let admission = Admission::new(context.tenant.clone());
        let listing = async {
            // A dynamic source runs code to list its tools.
            let entering = admission.enter(&self.core.shares, &catalog.policy.host, || 0);
            let _place = if catalog.dynamic.is_empty() { None } else { Some(entering.await?) };
            catalog.list_for(context).await
        };
        let (tools, problems) = self.in_share_of(&context.tenant, listing).await?;
        problems.iter().for_each(|problem| tracing::warn!("{}", one_line(&problem.message)));
        Ok(tools.iter().map(|tool| tool.spec.clone()).collect())
    }

    /// The files in `plugins/`. Waits as [`Host::list`] does.
    pub async fn plugins(&self) -> Vec<PluginInfo> {
        let catalog = self.loaded_catalog().await;
        catalog.slots.keys().filter_map(|name| catalog.plugin_info(name)).collect()
    }

    /// One file in `plugins/`. Waits until it has loaded, up to `load_wait`.
    pub async fn plugin(&self, name: &str) -> Option<PluginInfo> {
        self.core.catalog_when(|catalog| !catalog.loading.iter().any(|it| it == name)).await.plugin_info(name)
    }

    /// What is wrong with the policy and the plugins just now.
    pub fn problems(&self) -> Vec<Problem> {
        self.core.catalog().problems.clone()
    }

    /// Calls a tool. Dropping the future cancels the call and stops the guest.
    pub async fn call(&self, mut request: Request) -> Outcome {
        let key = request.idempotency_key.take();
        let (run, tool, input) = self.begin(request);
        let calling = async {
            if let Some(key) = key {
                let called = Box::pin(self.core.call_once(run.clone(), tool, input, &key)).await;
                return called.unwrap_or_else(|error| Outcome::Failed { run: run.id, error });
            }
            let (ended, record) = self.core.pass_from_top(&run, &tool, input).await;
            let outcome = self.conclude(&run, &tool, ended);
            record.finish(&outcome);
            outcome
        };
        self.in_share_of(&run.context.tenant, calling).await
    }

    /// Answers a wait, and returns the run's next outcome. An error means that this answer did not
    /// count. Once the answer is stored the run goes on, even if the future is dropped.
    pub async fn answer(&self, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.answer_as(&Identity::operator(), wait_id, answer).await
    }

    /// As [`Host::answer`], for someone who may answer only some waits, and whom the audit log names.
    pub async fn answer_as(&self, who: &Identity, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.core.answer(who, wait_id, answer, None).await
    }

    /// A stored run.
    pub async fn run(&self, id: RunId) -> Result<StoredRun> {
        self.core.stored_run(id)
    }

    /// The run that has or once had this wait. Check its tenant before you pass on an answer.
    pub async fn run_of_wait(&self, wait_id: &str) -> Result<StoredRun> {
        self.run_of_wait_for(&Identity::operator(), wait_id)
    }

    /// A page of stored runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        let Some(store) = self.core.store.existing()? else { return Ok(Vec::new()) };
        if !self.core.stays_up {
            self.core.tidy_runs()?;
        }
        let mut runs = store.runs(filter)?.into_iter().map(|run| self.core.settled(run)).collect::<Result<Vec<_>>>()?;
        runs.retain(|run| filter.state.is_none_or(|state| state == run.state));
        Ok(runs)
    }

    /// The plugins whose files have changed since the run began. It still resumes on the old bytes.
    pub async fn replaced_plugins(&self, run: &StoredRun) -> Vec<String> {
        let mut replaced = Vec::new();
        for began_on in run.plugins.iter().filter(|_| !run.state.has_ended()) {
            let today = self.plugin(&began_on.name).await;
            replaced
                .extend(today.filter(|today| today.sha256.as_ref() != Some(&began_on.digest)).map(|today| today.name));
        }
        replaced
    }

    /// Ends a run that has not ended, and stops its guest on whichever host it runs.
    pub async fn cancel(&self, id: RunId) -> Result<Outcome> {
        self.cancel_as(&Identity::operator(), id)
    }

    /// Goes on with a run whose answer is stored, but whose host died or was busy. A host that
    /// stays up does this by itself.
    pub async fn carry_on(&self, id: RunId) -> Result<Outcome> {
        self.core.carry_on(self.core.stored_run(id)?).await
    }

    /// Waits for the runs that go on in the background, which exiting would interrupt, and closes
    /// upstream servers.
    pub async fn shutdown(&self) {
        self.core.background.close();
        self.core.background.wait().await;
        let upstreams = self.core.sources.lock().upstreams.clone();
        upstreams.close().await;
        self.core.audit.flush();
    }

    async fn loaded_catalog(&self) -> Arc<Catalog> {
        self.core.catalog_when(|catalog| catalog.loading.is_empty()).await
    }

    fn begin(&self, Request { tool, input, context, on_progress, .. }: Request) -> (Arc<Attempt>, String, Value) {
        let mut run = self.core.new_run(RunId::starting_at(SystemTime::now()), context);
        run.on_progress = on_progress;
        (run.into(), tool, input)
    }

    /// Only a call that waits touches the store.
    fn conclude(&self, run: &Attempt, tool: &str, ended: Result<Output, Stop>) -> Outcome {
        let failed = |error| Outcome::Failed { run: run.id, error };
        match ended {
            Ok(output) => done(run, output),
            Err(Stop::Failed(error)) => failed(error),
            Err(Stop::Waiting(paused)) => match Ticket::unstored(&self.core, run, tool) {
                Ok(ticket) => ticket.conclude(run, Err(Stop::Waiting(paused))),
                Err(error) => failed(paused.explains_failure()(error)),
            },
        }
    }
}

/// What the interfaces need beyond the public methods.
impl Host {
    /// Runs `work` on the tenant's share of the cores.
    pub(crate) fn in_share_of<F: Future>(&self, tenant: &TenantId, work: F) -> impl Future<Output = F::Output> {
        self.core.shares.cores.run(tenant, work)
    }

    /// As [`Host::call`], but a call that outlasts `patience` is stored and goes on by itself.
    pub(crate) async fn start(&self, request: Request, patience: Duration) -> Started {
        let (run, tool, input) = self.begin(request);
        let (core, of_run, name) = (self.core.clone(), run.clone(), tool.clone());
        let mut stretch = Box::pin(async move { core.pass_from_top(&of_run, &name, input).await });
        let (ended, record) = match tokio::time::timeout(patience, &mut stretch).await {
            Ok(ended) => ended,
            Err(_) => match Ticket::unstored(&self.core, &run, &tool)
                .and_then(|ticket| ticket.mark_running().map(|()| ticket))
            {
                Ok(ticket) => {
                    let id = run.id;
                    let core = self.core.clone();
                    self.core.background.spawn(async move {
                        core.shares.cores.run(&run.context.tenant, supervise(&ticket, &run, stretch)).await
                    });
                    return Started::Running(id);
                }
                // The call does not need the store, so its caller just waits longer.
                Err(_) => stretch.await,
            },
        };
        let outcome = self.conclude(&run, &tool, ended);
        record.finish(&outcome);
        Started::Ended(outcome)
    }

    pub(crate) async fn answer_with_progress(
        &self,
        who: &Identity,
        wait_id: &str,
        answer: Answer,
        report: Option<OnProgress>,
    ) -> Result<Outcome> {
        self.core.answer(who, wait_id, answer, report).await
    }

    /// Changes the stored parts of an open wait's answer, and returns them. A closed wait has none.
    pub(crate) fn change_draft(&self, who: &Identity, wait_id: &str, change: impl Fn(&mut Object)) -> Result<Object> {
        loop {
            let run = self.run_of_wait_for(who, wait_id)?;
            let Some(wait) = run.open_wait().filter(|wait| wait.id == wait_id) else { return Ok(Object::new()) };
            who.check_may_answer(wait.kind)?;
            let mut draft = run.draft.clone();
            change(&mut draft);
            let size = json::size(&Value::Object(draft.clone()), "the answer")?;
            json::check_size(size, "the answer", self.policy().limits(None).input, "input")?;
            if draft == run.draft || Ticket::new(&self.core, run)?.keep_draft(draft.clone())? {
                return Ok(draft);
            }
        }
    }

    pub(crate) fn run_for(&self, who: &Identity, id: RunId) -> Result<StoredRun> {
        self.core.run_for(who, id)
    }

    pub(crate) fn run_of_wait_for(&self, who: &Identity, wait_id: &str) -> Result<StoredRun> {
        self.core.run_of_wait(who, wait_id)
    }

    pub(crate) fn cancel_as(&self, who: &Identity, id: RunId) -> Result<Outcome> {
        let outcome = Outcome::Failed { run: id, error: ErrorKind::Cancelled.because("the run was cancelled") };
        loop {
            let run = self.run_for(who, id)?;
            if run.state.has_ended() {
                return Err(ErrorKind::Conflict.because(format!("run {id} has already ended, as {}", run.state)));
            }
            if Ticket::new(&self.core, run)?.end(outcome.clone(), Some(&who.name))? {
                return Ok(outcome);
            }
        }
    }

    /// The run's next outcome, once the wait has been answered elsewhere or has expired.
    pub(crate) async fn outcome_after(&self, id: RunId, wait_id: &str) -> Result<Outcome> {
        let next = |run: StoredRun| run.last_wait().is_none_or(|wait| wait.id != wait_id).then_some(run.outcome)?;
        self.core.follow_run(id, next).await
    }

    /// Waits until the plugins that `is_needed` picks have loaded or failed, however long that takes.
    pub(crate) async fn until_loaded(&self, is_needed: impl Fn(&str) -> bool) {
        let mut changes = self.core.catalog.subscribe();
        // Not `wait_for`, which would hold the catalog's lock while `is_needed` may ask for it again.
        while self.core.catalog().loading.iter().any(|plugin| is_needed(plugin)) && changes.changed().await.is_ok() {}
    }

    /// The spec of a tool that is the same for every caller.
    pub(crate) fn with_spec<T>(&self, name: &str, read: impl FnOnce(&ToolSpec) -> T) -> Option<T> {
        self.core.catalog.borrow().tools.get(name).map(|tool| read(&tool.spec))
    }

    /// Follows the list of tools, and which plugins are loading.
    pub(crate) fn changes(&self) -> Changes {
        Changes(self.core.catalog.subscribe())
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.core.policy()
    }

    pub(crate) fn project(&self) -> &Project {
        &self.core.project
    }

    pub(crate) fn tidy_runs(&self) -> Result<()> {
        self.core.sweep_drafts();
        self.core.tidy_runs()
    }
}

pub(crate) struct Changes(watch::Receiver<Arc<Catalog>>);

impl Changes {
    pub fn loading(&self) -> Vec<String> {
        self.0.borrow().loading.clone()
    }

    /// `false` once the host is gone.
    pub async fn next(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }
}
