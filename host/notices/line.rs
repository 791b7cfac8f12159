//! Sends one receiver its notices, and spares it while it is in trouble.

use super::request::{self, Failure};
use crate::policy::{Receiver, receiver_name};
use crate::store::{Queued, Store};
use crate::support::blocking_in_task;
use crate::tool::{ErrorKind, Result};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// How many are sent at once. The next tenant then has its turn.
const BATCH: u32 = 8;
/// A change to the policy takes effect after this at the latest.
const LONGEST_ROUND: Duration = Duration::from_secs(5);
/// A notice that is younger may have been queued under a policy that this round does not know yet.
const POLICY_LAG: Duration = LONGEST_ROUND.saturating_mul(2);
/// After this, the notices that a host has taken are another's to send.
const TAKEN_FOR: Duration = request::TIMEOUT.saturating_add(Duration::from_secs(5));
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// While the receiver is away, which one batch is enough to find out.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// For a notice that the receiver has refused, and for the pause that it can ask for.
const LONGEST_WAIT: Duration = Duration::from_mins(15);

/// What sending needs, as it was when the round began.
pub(super) struct Round {
    pub store: Arc<Store>,
    pub receiver: Receiver,
    /// Of the receiver's table.
    pub index: usize,
    /// Of the page that notices link to.
    pub origin: String,
}

#[derive(Default)]
pub(super) struct Line {
    client: Option<reqwest::Client>,
    /// The tenant that had the last turn.
    last_tenant: String,
    /// How many batches in a row the receiver was away for.
    absences: i64,
    paused_until: Option<Instant>,
    /// What the log has said last.
    trouble: Option<String>,
}

impl Line {
    /// Ends once nothing is due, or the receiver needs a pause.
    pub async fn send(&mut self, round: &Round) {
        let began = Instant::now();
        while self.paused_until.is_none_or(|until| until <= Instant::now()) && began.elapsed() < LONGEST_ROUND {
            match self.send_batch(round).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => return self.report(round, error.message),
            }
        }
    }

    /// `false` if nothing was due.
    async fn send_batch(&mut self, round @ Round { store, receiver, origin, .. }: &Round) -> Result<bool> {
        let due = blocking_in_task(|| self.next_due(round)).await?;
        if due.is_empty() {
            return Ok(false);
        }
        let (endpoint, client) = (receiver.endpoint()?, self.client()?);
        let taken = blocking_in_task(|| store.take_notices(due, SystemTime::now() + TAKEN_FOR)).await?;
        let (mut wanted, mut settled) = (Vec::new(), Vec::new());
        for queued @ Queued { id, notice, .. } in &taken {
            match notice {
                Some(notice) if receiver.wants(notice.kind, &notice.facts.tenant) => wanted.push((queued, notice)),
                Some(notice) if SystemTime::now() < notice.at + POLICY_LAG => {
                    settled.push((queued, Some(notice.at + POLICY_LAG)));
                }
                Some(_) => {
                    let table = receiver_name(round.index);
                    tracing::info!("{table}: notice {id} is dropped, as the table no longer asks for it");
                    settled.push((queued, None));
                }
                None => {
                    tracing::error!("the record of notice {id} is damaged, so it is dropped");
                    settled.push((queued, None));
                }
            }
        }
        let mut posts = Vec::new();
        for (queued, notice) in &wanted {
            posts.push(request::post(&client, &endpoint, &queued.id, request::body(notice, receiver, origin)));
        }
        let failures = Vec::from_iter(futures::future::join_all(posts).await.into_iter().map(|sent| sent.err()));
        for ((queued, _), failure) in wanted.into_iter().zip(&failures) {
            let longest = failure.as_ref().map(|why| if why.is_away { LONGEST_PAUSE } else { LONGEST_WAIT });
            settled.push((queued, longest.map(|longest| SystemTime::now() + growing(queued.tries, longest))));
        }
        blocking_in_task(|| store.settle_notices(&settled)).await?;
        if !failures.is_empty() {
            self.learn(round, &failures);
        }
        Ok(true)
    }

    /// Goes round the tenants, so that one with many notices holds up no other.
    fn next_due(&mut self, Round { store, receiver, .. }: &Round) -> Result<Vec<Queued>> {
        let mut due = store.due_notices(receiver, &self.last_tenant, BATCH)?;
        if due.is_empty() && !self.last_tenant.is_empty() {
            due = store.due_notices(receiver, "", BATCH)?;
        }
        self.last_tenant = due.last().map(|last| last.tenant.clone()).unwrap_or_default();
        Ok(due)
    }

    fn client(&mut self) -> Result<reqwest::Client> {
        if self.client.is_none() {
            self.client = Some(request::client().map_err(|why| ErrorKind::HostError.because(format!("{why:#}")))?);
        }
        Ok(self.client.clone().expect("it was just made"))
    }

    /// `results` has `None` for each notice that arrived.
    fn learn(&mut self, round: &Round, results: &[Option<Failure>]) {
        let failures = || results.iter().flatten();
        let is_away = failures().filter(|failure| failure.is_away).count() == results.len();
        self.absences = if is_away { self.absences + 1 } else { 0 };
        let asked = failures().filter_map(|failure| failure.retry_after).max().map(|pause| pause.min(LONGEST_WAIT));
        let pause = asked.max(is_away.then(|| growing(self.absences, LONGEST_PAUSE)));
        self.paused_until = pause.map(|pause| Instant::now() + pause);
        match failures().next() {
            Some(failure) => self.report(round, failure.why.clone()),
            None if self.trouble.take().is_some() => {
                tracing::info!("{}: notices arrive again", receiver_name(round.index));
            }
            None => {}
        }
    }

    fn report(&mut self, round: &Round, why: String) {
        if self.trouble.as_ref() != Some(&why) {
            tracing::warn!(
                "{}: a notice was not delivered, and is kept to try again: {why}",
                receiver_name(round.index)
            );
            self.trouble = Some(why);
        }
    }
}

/// The pause after this many failures in a row.
fn growing(failures: i64, longest: Duration) -> Duration {
    longest.min(FIRST_PAUSE * (1 << (failures - 1).clamp(0, 16)))
}
