//! The library's entry point.

mod builder;
pub(crate) mod checkup;
mod secrets;
#[cfg(feature = "server")]
mod serving;
mod tenants;
pub(crate) mod tokens;
pub mod workspace;

pub use builder::HostBuilder;
pub use tenants::Exported;

use crate::broker::{Broker, Catalog, PluginInfo, Problem, ServerInfo};
use crate::call::Tool;
use crate::policy::{Identity, Policy, Project};
use crate::runs::{Request, Runner, Runs, StoredRun};
use crate::share::Admission;
use crate::store::{Rotated, RunFilter};
use crate::support::text::one_line;
use crate::tool::{Answer, Approval, Context, Outcome, Result, ResultForm, RunId, TenantId, ToolSpec};
use builder::Tasks;
use std::pin::pin;
use std::sync::Arc;
use tokio::sync::watch;

/// Serves the tools of one project folder, and follows changes to it. Clones share one host.
///
/// It needs a tokio runtime with time and I/O enabled, best the multi-threaded one.
#[derive(Clone)]
pub struct Host {
    broker: Arc<Broker>,
    runner: Arc<Runner>,
    _tasks: Arc<Tasks>,
}

impl Host {
    /// Serves a native tool from now on. It keeps its name against any plugin.
    pub fn register(&self, tool: impl Tool) -> Result<()> {
        self.broker.add_natives(vec![Arc::new(tool)])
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
            let entering = admission.enter(&self.broker.shares, &catalog.policy.host, || 0);
            let _place = if catalog.dynamic.is_empty() { None } else { Some(entering.await?) };
            catalog.list_for(context).await
        };
        let (tools, problems) = self.for_tenant(&context.tenant, listing).await??;
        problems.iter().for_each(|problem| tracing::warn!("{}", one_line(&problem.message)));
        Ok(tools.iter().map(|tool| tool.listed_spec()).collect())
    }

    /// The files in `plugins/`. Waits as [`Host::list`] does.
    pub async fn plugins(&self) -> Vec<PluginInfo> {
        let catalog = self.loaded_catalog().await;
        catalog.slots.keys().filter_map(|name| catalog.plugin_info(name)).collect()
    }

    /// One file in `plugins/`. Waits until it has loaded, up to `load_wait`.
    pub async fn plugin(&self, name: &str) -> Option<PluginInfo> {
        self.broker.catalog_when(|catalog| !catalog.loading.iter().any(|it| it == name)).await.plugin_info(name)
    }

    /// The upstream servers as one caller has them, with the tools that are left out. It connects to each.
    pub async fn servers(&self, context: &Context) -> Vec<ServerInfo> {
        self.servers_where(context, |_| true).await
    }

    /// What is wrong with the policy and the plugins just now.
    pub fn problems(&self) -> Vec<Problem> {
        self.broker.catalog().problems.clone()
    }

    /// Calls a tool. Dropping the future cancels the call and stops the guest.
    pub async fn call(&self, request: Request) -> Outcome {
        let tenant = request.context.tenant.clone();
        self.in_share_of(&tenant, self.runner.call(request)).await.into_outcome()
    }

    /// The stored runs as `who` has them: to read, answer and cancel, within its tenant and its role.
    pub fn runs_for(&self, who: impl Into<Arc<Identity>>) -> Runs {
        Runs::new(self.runner.clone(), who.into())
    }

    /// [`Runs::answer`] as the operator, for any tenant.
    pub async fn answer(&self, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.all_runs().answer(wait_id, answer).await
    }

    /// [`Runs::approve`] as the operator, for any tenant.
    pub async fn approve(&self, wait_id: &str, approval: Approval) -> Result<Outcome> {
        self.all_runs().approve(wait_id, approval).await
    }

    /// [`Runs::answer`] as `who`.
    pub async fn answer_as(&self, who: &Identity, wait_id: &str, answer: Answer) -> Result<Outcome> {
        self.runs_for(who.clone()).answer(wait_id, answer).await
    }

    /// [`Runs::get`] as the operator, for any tenant.
    pub async fn run(&self, id: RunId) -> Result<StoredRun> {
        self.all_runs().get(id).await
    }

    /// [`Runs::list`] as the operator, for any tenant.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        self.all_runs().list(filter).await
    }

    /// [`Runs::cancel`] as the operator, for any tenant.
    pub async fn cancel(&self, id: RunId) -> Result<Outcome> {
        self.all_runs().cancel(id).await
    }

    /// [`Runs::carry_on`] as the operator, for any tenant.
    pub async fn carry_on(&self, id: RunId) -> Result<Outcome> {
        self.all_runs().carry_on(id).await
    }

    /// Waits for the runs that go on in the background, which exiting would interrupt, sends the
    /// notices that are due, and closes upstream servers.
    pub async fn shutdown(&self) {
        self.runner.close().await;
        self.broker.close().await;
    }

    async fn loaded_catalog(&self) -> Arc<Catalog> {
        self.broker.catalog_when(|catalog| catalog.loading.is_empty()).await
    }
}

/// What the interfaces need beyond the public methods.
impl Host {
    /// Runs `work` on the tenant's share of the cores.
    pub(crate) fn in_share_of<F: Future>(&self, tenant: &TenantId, work: F) -> impl Future<Output = F::Output> {
        self.broker.shares.cores.run(tenant, work)
    }

    pub(crate) async fn servers_where(&self, context: &Context, is_wanted: impl Fn(&str) -> bool) -> Vec<ServerInfo> {
        self.for_tenant(&context.tenant, self.broker.catalog().servers_for(context, is_wanted))
            .await
            .unwrap_or_default()
    }

    /// As [`Self::in_share_of`], for work that is no call. Deleting the tenant stops it.
    async fn for_tenant<F: Future>(&self, tenant: &TenantId, work: F) -> Result<F::Output> {
        self.broker.activity_of(tenant).unless_stopped(pin!(self.in_share_of(tenant, work))).await
    }

    /// For a host that has not used the store.
    pub(crate) fn rotate_key(&self, skip_damaged: bool) -> Result<Rotated> {
        self.broker.store.rotate_key(skip_damaged)
    }

    pub(crate) fn runner(&self) -> &Arc<Runner> {
        &self.runner
    }

    pub(crate) fn all_runs(&self) -> Runs {
        self.runs_for(Identity::operator())
    }

    /// The plugins whose files have changed since the run began. It still resumes on the old bytes.
    pub(crate) async fn replaced_plugins(&self, run: &StoredRun) -> Vec<String> {
        let mut replaced = Vec::new();
        for began_on in run.plugins.iter().filter(|_| !run.state.has_ended()) {
            let today = self.plugin(&began_on.name).await;
            replaced
                .extend(today.filter(|today| today.sha256.as_ref() != Some(&began_on.digest)).map(|today| today.name));
        }
        replaced
    }

    /// Waits until the plugins that `is_needed` picks have loaded or failed, however long that takes.
    pub(crate) async fn until_loaded(&self, is_needed: impl Fn(&str) -> bool) {
        let mut changes = self.broker.catalog.subscribe();
        // Not `wait_for`, which would hold the catalog's lock while `is_needed` may ask for it again.
        while self.broker.catalog().loading.iter().any(|plugin| is_needed(plugin)) && changes.changed().await.is_ok() {}
    }

    /// The spec of a tool that is the same for every caller.
    pub(crate) fn with_spec<T>(&self, name: &str, read: impl FnOnce(&ToolSpec) -> T) -> Option<T> {
        self.broker.catalog.borrow().tools.get(name).map(|tool| read(&tool.spec))
    }

    /// `None` for a dynamic tool.
    pub(crate) fn result_form(&self, name: &str) -> Option<ResultForm> {
        self.broker.catalog.borrow().tools.get(name).map(|tool| tool.spec.result_form(tool.may_wait()))
    }

    /// Follows the list of tools, and which plugins are loading.
    pub(crate) fn changes(&self) -> CatalogChanges {
        CatalogChanges(self.broker.catalog.subscribe())
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.broker.policy()
    }

    pub(crate) fn project(&self) -> &Project {
        &self.broker.project
    }
}

pub(crate) struct CatalogChanges(watch::Receiver<Arc<Catalog>>);

impl CatalogChanges {
    pub fn loading(&self) -> Vec<String> {
        self.0.borrow().loading.clone()
    }

    /// `false` once the host is gone.
    pub async fn next(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }
}
