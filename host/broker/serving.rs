//! What the HTTP server needs of a host, beyond its public methods.

use super::Host;
use super::upkeep::until;
use crate::policy::Identity;
use crate::store::{RunFilter, StoredRun, TokenPurpose};
use crate::tool::{ErrorKind, Result, RunId};
use std::time::Duration;

const LINK_LASTS: Duration = Duration::from_mins(15);
const SESSION_LASTS: Duration = Duration::from_hours(12);

impl Host {
    /// Fails if the store cannot be used.
    pub(crate) fn check_store(&self) -> Result<()> {
        self.core.store.open()?.check()
    }

    pub(crate) fn holder_of(&self, token: &str) -> Result<Identity> {
        let info = self.core.store.open()?.token(token)?.filter(|info| info.purpose != TokenPurpose::Link);
        info.map(|info| info.identity).ok_or_else(|| {
            ErrorKind::Denied.because("the token is unknown, revoked or expired; `witfold token create` makes one")
        })
    }

    /// A code that signs the operator in to the web page.
    pub(crate) fn sign_in_code(&self) -> Result<String> {
        self.issue(Identity::operator(), Some(LINK_LASTS), TokenPurpose::Link).map(|(code, _)| code)
    }

    /// Spends the code, and returns a token in its place.
    pub(crate) fn sign_in(&self, code: &str) -> Result<String> {
        let store = self.core.store.open()?;
        match store.token(code)?.filter(|link| link.purpose == TokenPurpose::Link) {
            Some(link) if store.remove_token(&link.id)? => {
                self.issue(link.identity, Some(SESSION_LASTS), TokenPurpose::Session).map(|(token, _)| token)
            }
            _ => Err(ErrorKind::Denied
                .because("this sign-in link has been used or has expired; `witfold token link` prints a new one")),
        }
    }

    /// Ends a session that began with a link. Other tokens are not the page's to revoke.
    pub(crate) fn sign_out(&self, token: &str) -> Result<()> {
        let store = self.core.store.open()?;
        let session = store.token(token)?.filter(|info| info.purpose == TokenPurpose::Session);
        session.map_or(Ok(()), |session| store.remove_token(&session.id).map(drop))
    }

    pub(crate) fn shares(&self) -> &crate::share::Shares {
        &self.core.shares
    }

    /// Calls that have not begun are refused from now on, and so can go to another host.
    pub(crate) fn stop_queueing(&self) {
        self.core.shares.places.stopping.cancel();
    }

    /// A page of runs in brief. The filter has the holder's tenant already.
    pub(crate) fn briefs(&self, who: &Identity, filter: &RunFilter) -> Result<Vec<StoredRun>> {
        let runs = self.core.store.open()?.briefs(filter, who.scope().as_deref())?;
        runs.into_iter().map(|run| self.core.settled(run)).collect()
    }

    /// Differs once a run has joined or left the page, or has changed.
    pub(crate) fn version_of_runs(&self, who: &Identity, filter: &RunFilter) -> Result<String> {
        let store = self.core.store.open()?;
        Ok(store.tag(serde_json::json!(store.revisions(filter, who.scope().as_deref())?)))
    }

    pub(crate) async fn until_runs_change(&self, who: &Identity, filter: &RunFilter, known: &str) -> Result<()> {
        until(|| Ok(self.version_of_runs(who, filter)? != known)).await
    }

    pub(crate) async fn until_run_changes(&self, id: RunId, known: i64) -> Result<()> {
        until(|| Ok(self.core.store.open()?.revision(id)? != Some(known))).await
    }
}
