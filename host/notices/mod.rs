//! Tells the receivers under `[[notify]]` of waits.
//!
//! A notice is stored with the change that it tells of, and stays in the store until it has arrived.
//! Any host sends it, so it arrives at least once, and a run's notices arrive in order.

mod events;
mod line;
mod request;
mod slack;

pub(crate) use events::{address, log, notices_of};

use crate::policy::{DEFAULT_ADDRESS, Policy};
use crate::store::Store;
use crate::tool::Result;
use line::{Line, Round};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

const GIVE_UP_AFTER: Duration = Duration::from_hours(7 * 24);
/// For a host that stops, to send what it has queued. The rest waits for another.
const LAST_ROUND: Duration = Duration::from_secs(3);

pub(crate) struct Courier {
    runtime: Handle,
    /// By the receiver's URL as it is written. A line is locked while notices go out on it.
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Line>>>>,
    sending: Mutex<JoinSet<()>>,
    /// Where this host serves the page.
    listening: Mutex<Option<SocketAddr>>,
}

impl Courier {
    pub fn new() -> Self {
        let (lines, sending, listening) = Default::default();
        Self { runtime: Handle::current(), lines, sending, listening }
    }

    #[cfg(feature = "server")]
    pub fn link_to(&self, page: SocketAddr) {
        *self.listening.lock() = Some(page);
    }

    /// Begins to send what is due, to each receiver that is not being sent to already.
    pub fn wake(&self, store: &Arc<Store>, policy: &Policy) {
        let mut sending = self.sending.lock();
        while sending.try_join_next().is_some() {}
        for (line, round) in self.rounds(store, policy) {
            if let Ok(mut line) = line.try_lock_owned() {
                sending.spawn_on(async move { line.send(&round).await }, &self.runtime);
            }
        }
    }

    /// Whether this host has ever been woken for a receiver.
    pub fn has_begun(&self) -> bool {
        !self.lines.lock().is_empty()
    }

    pub async fn send_last(&self, store: &Arc<Store>, policy: &Policy) {
        let rounds = self.rounds(store, policy).into_iter();
        let sent = rounds.map(async |(line, round)| line.lock().await.send(&round).await);
        if tokio::time::timeout(LAST_ROUND, futures::future::join_all(sent)).await.is_err() {
            tracing::warn!("some notices have not arrived yet; a host that stays up sends them");
        }
    }

    fn rounds(&self, store: &Arc<Store>, policy: &Policy) -> Vec<(Arc<tokio::sync::Mutex<Line>>, Round)> {
        let origin = || match (&policy.serve.url, *self.listening.lock()) {
            (Some(url), _) => url.origin().ascii_serialization(),
            (None, Some(address)) => format!("http://{address}"),
            (None, None) => format!("http://{DEFAULT_ADDRESS}"),
        };
        let mut lines = self.lines.lock();
        let rounds = policy.notify.iter().enumerate().map(|(index, receiver)| {
            let line = lines.entry(receiver.url.unfilled()).or_default().clone();
            (line, Round { store: store.clone(), receiver: receiver.clone(), index, origin: origin() })
        });
        rounds.collect()
    }
}

/// Also those whose table has left the policy.
pub(crate) fn give_up_old(store: &Store) -> Result<()> {
    let lost = store.give_up_notices(SystemTime::now() - GIVE_UP_AFTER)?;
    if lost > 0 {
        tracing::error!("{lost} notices have not arrived in seven days, and are given up; check [[notify]]");
    }
    Ok(())
}
