//! Answers waits, and resumes their runs.

use super::Core;
use super::audit::Record;
use super::catalog::{Catalog, disabled};
use super::pipeline::Position;
use super::ticket::{Suspended, Ticket};
use crate::call::{Attempt, BoundTool, Checkpoint, OnProgress, Resumption, Stop};
use crate::policy::Identity;
use crate::sources::plugins::Plugin;
use crate::store::{PluginVersion, RunState, StoredRun};
use crate::support::blocking;
use crate::tool::{Answer, Context, Error, ErrorKind, Outcome, Output, Result, RunId, json};
use std::sync::Arc;

impl Core {
    /// The run that has or once had this wait.
    pub fn run_of_wait(self: &Arc<Self>, who: &Identity, wait: &str) -> Result<StoredRun> {
        let stored = self.store.existing()?.map(|store| store.run_of_wait(wait)).transpose()?.flatten();
        let stored = stored.filter(|run| who.sees(&run.tenant, run.scope.as_deref()));
        let advice = if wait.parse::<RunId>().is_ok() {
            "that is a run's id, and an answer goes to its wait's"
        } else {
            "there is no such wait"
        };
        self.settled(
            stored
                .ok_or_else(|| ErrorKind::NotFound.because(format!("{advice}; `witfold runs` lists the open ones")))?,
        )
    }

    /// Stores the answer, and then resumes the run. An error means that this answer did not count.
    pub async fn answer(
        self: &Arc<Self>,
        who: &Identity,
        wait_id: &str,
        answer: Answer,
        on_progress: Option<OnProgress>,
    ) -> Result<Outcome> {
        let size = json::size(&serde_json::json!(answer), "the answer")?;
        json::check_size(size, "the answer", self.policy().limits(None).input, "input")?;
        loop {
            let run = self.run_of_wait(who, wait_id)?;
            let Some(wait) = run.last_wait().filter(|wait| wait.id == wait_id) else { return Err(too_late(&run)) };
            who.check_may_answer(wait.kind)?;
            let accepted = wait.accept(answer.clone());
            let answer = match run.state {
                RunState::Waiting => Some((accepted?, who.name.as_str())),
                // The same answer again, after its host died or was busy, is a retry and no second answer.
                _ if self.is_abandoned(&run)? && accepted.as_ref().ok() == run.answer.as_ref() => None,
                _ => return Err(too_late(&run)),
            };
            let ticket = Ticket::new(self, run)?;
            if ticket.claim(answer)? {
                return self.resume_in_background(ticket, on_progress).await;
            }
        }
    }

    /// Takes over a run whose answer is stored but which no host is working on.
    pub async fn carry_on(self: &Arc<Self>, run: StoredRun) -> Result<Outcome> {
        let (id, state, is_abandoned) = (run.id, run.state, self.is_abandoned(&run)?);
        let ticket = Ticket::new(self, run)?;
        if is_abandoned && ticket.claim(None)? {
            return self.resume_in_background(ticket, None).await;
        }
        Err(ErrorKind::Conflict.because(format!(
            "run {id} is {state}, and only an answered run that no host is working on can be continued"
        )))
    }

    pub fn is_abandoned(&self, run: &StoredRun) -> Result<bool> {
        Ok(run.state == RunState::Answered && !self.has_living_owner(run)?)
    }

    /// In a task of its own, so that the run's state is stored even if the caller goes away.
    async fn resume_in_background(
        self: &Arc<Self>,
        ticket: Ticket,
        on_progress: Option<OnProgress>,
    ) -> Result<Outcome> {
        let (core, tenant) = (self.clone(), ticket.run().tenant);
        let resuming = self.clone().resume_run(ticket.into(), on_progress);
        let resuming = self.background.spawn(async move { core.shares.cores.run(&tenant, resuming).await });
        resuming.await.map_err(|error| {
            ErrorKind::Interrupted.because(format!("the host stopped while it resumed the run: {error}"))
        })
    }

    async fn resume_run(self: Arc<Self>, ticket: Arc<Ticket>, on_progress: Option<OnProgress>) -> Outcome {
        let stored = ticket.run();
        let loaded = ticket.store.checkpoint(stored.id).and_then(|suspended| {
            let ended = || ErrorKind::Cancelled.because("the run has ended meanwhile");
            suspended.zip(stored.last_wait()).zip(stored.answer.clone()).ok_or_else(ended)
        });
        let ((Suspended { context, state, clock, span, footprint, checkpoint, mut tally }, wait), answer) = match loaded
        {
            Ok(loaded) => loaded,
            Err(error) => return ticket.conclude(&self.new_run(stored.id, Default::default()), Err(error.into())),
        };
        let mut run = self.new_run(stored.id, context);
        run.restore(state, footprint, clock, ticket.clone());
        tally.note_answer(wait, &answer);
        (run.tally, run.on_progress) = (tally.into(), on_progress);
        (run.span, run.answered_by) = (span.into(), stored.last_answered_by().map(Box::from));
        let run = Arc::new(run);
        let resumed = Resumption { checkpoint, kind: wait.kind, answer };
        let stretch = async {
            let mut record = self.audit.begin(&run, &stored.tool, None);
            (self.pass_again(Position { run: &run, caller: None }, resumed, &mut record).await, record)
        };
        supervise(&ticket, &run, stretch).await
    }

    /// The tool that a stored call began on, under today's policy. `busy` means that another host,
    /// or this one later, may have it; any other error ends the run.
    pub async fn revive(&self, call: &Checkpoint, context: &Context) -> Result<Arc<BoundTool>> {
        let catalog = self.catalog_when(|catalog| !catalog.may_gain(&call.name)).await;
        let enabled = |name: &str| if catalog.policy.is_enabled(name) { Ok(()) } else { Err(disabled(name)) };
        enabled(&call.name)?;
        let Some((version, own_name, grant)) = &call.plugin else {
            if !catalog.has_fixed(&call.name) && !catalog.is_dynamic(&call.name) {
                return Err(ErrorKind::Busy.because(format!("{} is a native tool of another program", call.name)));
            }
            // A server that is down, or whose credential is missing, may yet come back.
            let found = catalog.find_for(&call.name, context, &[]).await;
            let tool = found.map_err(|error| {
                if error.kind == ErrorKind::NotFound { error } else { ErrorKind::Busy.because(error.message) }
            })?;
            return if tool.plugin.is_none() {
                Ok(tool)
            } else {
                Err(ErrorKind::NotFound.because(format!("{} has become a plugin's tool", call.name)))
            };
        };
        let plugin = self.revive_plugin(&catalog, version).await?;
        let (mut tools, dynamic) = catalog.serve(&plugin, Some(grant.clone()));
        let is_it = |tool: &BoundTool| tool.tool.spec().name == *own_name;
        if let Some(dynamic) = dynamic.filter(|_| !tools.iter().any(is_it)) {
            tools = dynamic.tools(context).await?;
        }
        let visibility = catalog.policy.visibility(context, &[])?;
        let tool =
            tools.into_iter().find(|tool| is_it(tool) && visibility.is_switched_on(&tool.spec.name, tool.source()));
        let tool = tool.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("the plugin {} no longer offers {own_name} to this caller", version.name))
        })?;
        enabled(&tool.spec.name)?;
        Ok(tool.into())
    }

    async fn revive_plugin(&self, catalog: &Catalog, version: &PluginVersion) -> Result<Arc<Plugin>> {
        let PluginVersion { name, digest } = version;
        let slot = catalog.slots.get(name);
        let slot = slot.ok_or_else(|| {
            ErrorKind::NotFound.because(format!("the plugin {name} was removed while the run waited"))
        })?;
        catalog
            .policy
            .plugin(name)
            .check_pin(digest)
            .map_err(|error| error.about(format_args!("the version of {name} that the run began on")))?;
        catalog.check_serves(name).map_err(|error| ErrorKind::Busy.because(error.message))?;
        if let Some(plugin) = slot.serving.as_ref().filter(|plugin| plugin.version == *version) {
            return Ok(plugin.clone());
        }
        if blocking(|| self.sandbox.cache.wasm(version)).is_err() {
            blocking(|| self.sandbox.cache.keep(&self.store.open()?.plugin_bytes(digest)?))?;
        }
        // These bytes loaded once, so a failure now is this host's and must not cost the answer.
        let loaded = Box::pin(Plugin::load(&self.sandbox, version.clone(), None, &catalog.policy)).await;
        loaded
            .map(Arc::new)
            .map_err(|error| ErrorKind::Busy.because(format!("the version of {name} that the run began on: {error}")))
    }
}

/// Drives one stretch of a stored run until it ends or someone cancels it, and stores its outcome.
pub(super) async fn supervise(
    ticket: &Ticket,
    run: &Attempt,
    stretch: impl Future<Output = (Result<Output, Stop>, Record)>,
) -> Outcome {
    let (ended, record) = tokio::select! {
        biased;
        (ended, record) = stretch => (ended, Some(record)),
        error = ticket.superseded() => (Err(error.into()), None),
    };
    let outcome = ticket.conclude(run, ended);
    if let Some(record) = record {
        record.finish(&outcome);
    }
    outcome
}

fn too_late(run: &StoredRun) -> Error {
    match (&run.outcome, run.state) {
        (Some(Outcome::Failed { error, .. }), _) if run.answer.is_none() => error.clone(),
        (_, state) => ErrorKind::Conflict
            .because(format!("this wait has already been answered, and run {} is now {state}", run.id)),
    }
}
