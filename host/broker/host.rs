//! The library's entry point.

use super::admission::Admission;
use super::answers::supervise;
use super::audit::Audit;
use super::catalog::{Catalog, Sources};
use super::pipeline::Position;
use super::run_status::RunStatus;
use super::ticket::{POLL, Ticket, done};
use super::watch::{PolicyFile, follow};
use super::{Core, PluginInfo, Problem};
use crate::call::{Closure, OnProgress, Progress, Run, Stop, Tool, ToolSource};
use crate::network::Network;
use crate::policy::{Policy, Project};
use crate::sandbox::Sandbox;
use crate::sources::builtin::{BuiltinOptions, Builtins};
use crate::sources::plugins::Folder;
use crate::sources::upstream::Upstreams;
use crate::store::{LazyStore, RunFilter, StoredRun};
use crate::tool::text::one_line;
use crate::tool::{Answer, Context, ErrorKind, Outcome, Output, Result, RunId, ToolSpec};
use parking_lot::Mutex;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

/// Serves the tools of one project folder, and follows changes to it. Clones share one host.
///
/// It needs a tokio runtime with time and I/O enabled, best the multi-threaded one.
#[derive(Clone)]
pub struct Host {
    pub(super) core: Arc<Core>,
    _tasks: Arc<Tasks>,
}

/// Stops the background work when the last clone of the host is dropped.
struct Tasks {
    core: Arc<Core>,
    _running: Vec<AbortOnDropHandle<()>>,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.core.audit.flush();
    }
}

/// Sets up a [`Host`].
#[must_use]
pub struct HostBuilder {
    dir: PathBuf,
    natives: Vec<Arc<dyn Tool>>,
    closures: Vec<(String, Arc<dyn ToolSource>)>,
    pub(super) builtins: BuiltinOptions,
    compiler: Option<PathBuf>,
    stays_up: bool,
}

impl HostBuilder {
    /// Serves a native tool from the start, so that runs which waited on it can be taken up.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.natives.push(Arc::new(tool));
        self
    }

    /// Serves, as `NAME_TOOL`, whichever tools `tools` gives for a caller's context. It runs for every
    /// list and for every call that has this prefix, so keep it quick.
    pub fn dynamic_tools<T: Tool>(
        mut self,
        name: &str,
        tools: impl Fn(&Context) -> Result<Vec<T>> + Send + Sync + 'static,
    ) -> Self {
        self.closures.push((name.into(), Arc::new(Closure(tools))));
        self
    }

    /// Compiles plugins with this `witfold` binary, of the same version, instead of with a second
    /// process of the running program. Needed only where witfold is loaded as a shared library.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler = Some(program.into());
        self
    }

    /// For a program that exits after a call or two: the host then takes up no runs that other
    /// hosts left, which exiting would interrupt, and logs no problems.
    pub fn short_lived(mut self) -> Self {
        self.stays_up = false;
        self
    }

    /// Reads the policy. Plugins that are not in the cache go on compiling in the background.
    pub async fn open(self) -> Result<Host> {
        let project = Project::at(&self.dir)?;
        let (policy_file, policy) = PolicyFile::open(&project).await?;
        let policy = Arc::new(policy);
        project.make_private_folder()?;
        let sandbox = Arc::new(Sandbox::new(&project, &policy.host, self.compiler)?);
        let audit = Audit::start(&project, policy.host.audit_size);
        let mut folder = Folder::new(&project, sandbox.clone());
        folder.scan(&policy);
        let store = LazyStore::new(&project);
        let builtins = Builtins::new(&project, store.clone(), self.builtins);
        let (network, list_changed) = (Network::new(store.clone()), Arc::new(Notify::new()));
        let announce = list_changed.clone();
        let sources = Sources {
            upstreams: Upstreams::new(&project, network.clone(), move || announce.notify_one()),
            builtins: builtins.clone(),
            policy: policy.clone(),
            policy_error: None,
            slots: Default::default(),
            natives: Vec::new(),
            closures: self.closures,
        };
        let core = Arc::new(Core {
            network,
            audit: audit.map_err(|error| ErrorKind::Busy.because(format!("the audit log cannot start: {error}")))?,
            admission: Admission::new(&policy.host),
            catalog: watch::Sender::new(Catalog::build(&sources).into()),
            sources: Mutex::new(sources),
            builtins,
            store,
            background: Default::default(),
            stays_up: self.stays_up,
            project,
            sandbox,
        });
        self.natives.iter().try_for_each(|tool| tool.spec().check())?;
        let mut natives = [Arc::new(RunStatus::new(Arc::downgrade(&core))) as _].into_iter().chain(self.natives);
        core.update(|sources| {
            sources.slots = folder.slots();
            natives.try_for_each(|tool| sources.add_native(tool))
        })?;
        let mut running = vec![tokio::spawn(follow(core.clone(), policy_file, folder, list_changed))];
        running.extend(self.stays_up.then(|| tokio::spawn(core.clone().keep_up())));
        let tasks = Tasks { core: core.clone(), _running: running.into_iter().map(AbortOnDropHandle::new).collect() };
        Ok(Host { core, _tasks: tasks.into() })
    }
}

/// One call of one tool.
#[must_use]
pub struct Request {
    tool: String,
    input: Value,
    context: Context,
    on_progress: Option<OnProgress>,
}

impl Request {
    /// A call for the default tenant, with no context.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, context: Context::default(), on_progress: None }
    }

    /// Sets the tenant and everything else that the call carries.
    pub fn context(mut self, context: Context) -> Self {
        self.context = context;
        self
    }

    /// Is told of the tool's progress. It runs on the tool's thread, so it must not block.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.report_to(Some(Arc::new(report)))
    }

    pub(crate) fn report_to(self, on_progress: Option<OnProgress>) -> Self {
        Self { on_progress, ..self }
    }
}

/// How far a call has come when its caller's patience ends.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Started {
    Ended(Outcome),
    /// It is stored, and goes on in the background.
    Running(RunId),
}

impl Host {
    /// Opens the project in `dir` with default settings.
    pub async fn open(dir: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(dir).open().await
    }

    /// Begins to set up a host for the project in `dir`.
    pub fn builder(dir: impl Into<PathBuf>) -> HostBuilder {
        HostBuilder {
            dir: dir.into(),
            natives: Vec::new(),
            closures: Vec::new(),
            builtins: BuiltinOptions::default(),
            compiler: None,
            stays_up: true,
        }
    }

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
        let _place = if catalog.dynamic.is_empty() {
            None
        } else {
            Some(self.core.admission.admit(&context.tenant, &catalog.policy.host).await?)
        };
        let (tools, problems) = catalog.list_for(context).await?;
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
    pub async fn call(&self, request: Request) -> Outcome {
        let (run, tool, input) = self.begin(request);
        let mut record = self.core.audit.begin(&run, &tool, None, None);
        let ended = self.core.pass(Position { run: &run, caller: None }, &tool, input, &mut record).await;
        let outcome = self.conclude(&run, &tool, ended);
        record.finish(&outcome);
        outcome
    }

    /// Answers a wait, and returns the run's next outcome. An error means that this answer did not
    /// count. Once the answer is stored the run goes on, even if the future is dropped.
    pub async fn answer(&self, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.core.answer(wait_id, answer, None).await
    }

    /// A stored run.
    pub async fn run(&self, id: RunId) -> Result<StoredRun> {
        self.core.stored_run(id)
    }

    /// The run that has or once had this wait. Check its tenant before you pass on an answer.
    pub async fn run_of_wait(&self, wait_id: &str) -> Result<StoredRun> {
        self.core.run_of_wait(wait_id)
    }

    /// A page of stored runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        let Some(store) = self.core.store.existing()? else { return Ok(Vec::new()) };
        self.core.tidy_runs()?;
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
        let outcome = Outcome::Failed { run: id, error: ErrorKind::Cancelled.because("the run was cancelled") };
        loop {
            let run = self.core.stored_run(id)?;
            if run.state.has_ended() {
                return Err(ErrorKind::Conflict.because(format!("run {id} has already ended, as {}", run.state)));
            }
            if Ticket::new(&self.core, run)?.end(outcome.clone())? {
                return Ok(outcome);
            }
        }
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

    fn begin(&self, Request { tool, input, context, on_progress }: Request) -> (Arc<Run>, String, Value) {
        let mut run = self.core.new_run(RunId::starting_at(SystemTime::now()), context);
        run.on_progress = on_progress;
        (run.into(), tool, input)
    }

    /// Only a call that waits touches the store.
    fn conclude(&self, run: &Run, tool: &str, ended: Result<Output, Stop>) -> Outcome {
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
    /// As [`Host::call`], but a call that outlasts `patience` is stored and goes on by itself.
    pub(crate) async fn start(&self, request: Request, patience: Duration) -> Started {
        let (run, tool, input) = self.begin(request);
        let (core, of_run, name) = (self.core.clone(), run.clone(), tool.clone());
        let mut stretch = Box::pin(async move {
            let mut record = core.audit.begin(&of_run, &name, None, None);
            (core.pass(Position { run: &of_run, caller: None }, &name, input, &mut record).await, record)
        });
        let (ended, record) = match tokio::time::timeout(patience, &mut stretch).await {
            Ok(ended) => ended,
            Err(_) => match Ticket::unstored(&self.core, &run, &tool)
                .and_then(|ticket| ticket.mark_running().map(|()| ticket))
            {
                Ok(ticket) => {
                    let id = run.id;
                    self.core.background.spawn(async move { supervise(&ticket, &run, stretch).await });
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
        wait_id: &str,
        answer: Answer,
        report: Option<OnProgress>,
    ) -> Result<Outcome> {
        self.core.answer(wait_id, answer, report).await
    }

    /// The run's next outcome, once the wait has been answered elsewhere or has expired.
    pub(crate) async fn outcome_after(&self, id: RunId, wait_id: &str) -> Result<Outcome> {
        loop {
            let run = self.core.stored_run(id)?;
            match run.last_wait() {
                Some(wait) if wait.id == wait_id => tokio::time::sleep(2 * POLL).await,
                _ => return run.outcome.ok_or_else(|| ErrorKind::Conflict.because("the run has not waited")),
            }
        }
    }

    /// Waits until the plugins that `is_needed` picks have loaded or failed, however long that takes.
    pub(crate) async fn until_loaded(&self, is_needed: impl Fn(&str) -> bool) {
        let mut catalog = self.core.catalog.subscribe();
        let _ = catalog.wait_for(|catalog| !catalog.loading.iter().any(|plugin| is_needed(plugin))).await;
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
