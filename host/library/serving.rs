//! What the HTTP server needs of a host, beyond its public methods.

use super::Host;
use crate::broker::DirectCall;
use crate::policy::Identity;
use crate::store::TokenPurpose;
use crate::tool::{Context, ErrorKind, Result};
use std::time::Duration;

const LINK_LASTS: Duration = Duration::from_mins(15);
const SESSION_LASTS: Duration = Duration::from_hours(12);

impl Host {
    /// Fails if the store cannot be used.
    pub(crate) fn check_store(&self) -> Result<()> {
        self.broker.store.open()?.check()
    }

    pub(crate) fn holder_of(&self, token: &str) -> Result<Identity> {
        let info = self.broker.store.open()?.token(token)?.filter(|info| info.purpose != TokenPurpose::Link);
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
        let store = self.broker.store.open()?;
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
        let store = self.broker.store.open()?;
        let session = store.token(token)?.filter(|info| info.purpose == TokenPurpose::Session);
        session.map_or(Ok(()), |session| store.remove_token(&session.id).map(drop))
    }

    /// Without `url` under `[serve]`, notices link to the page at this address.
    pub(crate) fn note_listening(&self, address: std::net::SocketAddr) {
        self.broker.courier.link_to(address);
    }

    /// `name` stands for a tool's in the audit log.
    pub(crate) fn begin_direct(&self, name: &str, context: Context) -> DirectCall {
        DirectCall::begin(self.broker.clone(), name, context)
    }

    pub(crate) fn shares(&self) -> &crate::share::Shares {
        &self.broker.shares
    }

    /// Calls that have not begun are refused from now on, and so can go to another host.
    pub(crate) fn stop_queueing(&self) {
        self.broker.shares.places.stopping.cancel();
    }
}
