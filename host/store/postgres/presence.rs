//! One connection that each host keeps open. Its advisory lock tells the others that the host
//! lives, however its process ends, and their news arrives on it.

use super::joining::join;
use super::session::SETTINGS;
use crate::store::Listener;
use crate::store::database::Database;
use parking_lot::Mutex;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio_postgres::{AsyncMessage, Client, Config, Connection, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

const RECONNECT_AFTER: Duration = Duration::from_millis(200);
/// An outage takes every host's lock. For this long afterwards, they all count as alive.
const GRACE: Duration = Duration::from_secs(5);

type Stream = <MakeRustlsConnect as tokio_postgres::tls::MakeTlsConnect<Socket>>::Stream;

pub(super) struct Presence {
    /// The lock's key, in decimal.
    pub host_id: String,
    config: Config,
    tls: MakeRustlsConnect,
    listener: Listener,
    last_outage: Mutex<Option<Instant>>,
}

impl Presence {
    pub fn new(config: Config, tls: MakeRustlsConnect, listener: Listener) -> Arc<Self> {
        let host_id = rand::random_range(0..i64::MAX).to_string();
        Arc::new(Self { host_id, config, tls, listener, last_outage: Mutex::default() })
    }

    /// Returns once the lock is held, with the task that takes it again after each outage.
    pub async fn begin(self: Arc<Self>) -> std::io::Result<AbortOnDropHandle<()>> {
        let first = self.config.connect(self.tls.clone()).await.map_err(std::io::Error::other)?;
        let (locked, is_locked) = oneshot::channel();
        let attending = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut ended = self.attend(first, Some(locked)).await;
            loop {
                tracing::warn!("the connection to PostgreSQL is lost, and will be made again: {}", describe(ended));
                let connected = loop {
                    *self.last_outage.lock() = Some(Instant::now());
                    tokio::time::sleep(RECONNECT_AFTER).await;
                    if let Ok(connected) = self.config.connect(self.tls.clone()).await {
                        break connected;
                    }
                };
                *self.last_outage.lock() = Some(Instant::now());
                ended = self.attend(connected, None).await;
            }
        }));
        is_locked.await.map_err(|_| std::io::Error::other("it closed the connection"))?;
        Ok(attending)
    }

    /// In doubt a host counts as alive, so that its runs are left alone.
    pub fn is_alive(&self, host_id: &str, database: &dyn Database) -> bool {
        if host_id == self.host_id || self.last_outage.lock().is_some_and(|at| at.elapsed() < GRACE) {
            return true;
        }
        let Ok(key) = host_id.parse::<i64>() else { return false };
        let is_dead = "SELECT 1 WHERE now() - pg_postmaster_start_time() > $2 * interval '1 second'
            AND pg_try_advisory_xact_lock_shared($1)";
        !database.read(is_dead, &[key.into(), (GRACE.as_secs() as i64).into()]).is_ok_and(|rows| !rows.is_empty())
    }

    async fn attend(
        &self,
        (client, mut connection): (Client, Connection<Socket, Stream>),
        locked: Option<oneshot::Sender<()>>,
    ) -> Result<(), Error> {
        let locking = async {
            let (id, joining) = (&self.host_id, join(&self.host_id));
            client
                .batch_execute(&format!("{SETTINGS}; SELECT pg_advisory_lock({id}); {joining}; LISTEN witfold"))
                .await?;
            match locked {
                Some(locked) => drop(locked.send(())),
                None => (self.listener)(None),
            }
            std::future::pending().await
        };
        let listening = async {
            while let Some(message) = poll_fn(|task| connection.poll_message(task)).await {
                if let AsyncMessage::Notification(notice) = message?
                    && let Some((_, news)) = notice.payload().split_once(' ').filter(|(from, _)| *from != self.host_id)
                {
                    (self.listener)(Some(news));
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = locking => ended,
            ended = listening => ended,
        }
    }
}

fn describe(ended: Result<(), Error>) -> String {
    ended.map_or_else(|error| format!("{:#}", anyhow::Error::from(error)), |()| "it was closed".into())
}
