//! Passes a tool's progress on to a client that asked for it.

use super::server::Exchange;
use crate::call::{OnProgress, Progress};
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// This many reports pass at any pace. Later ones are spaced, so that a guest cannot flood the client.
const BURST: usize = 100;
const SPACING: Duration = Duration::from_millis(50);

/// Runs `work`, and sends what it reports before its result.
pub(super) async fn relay<F: Future>(exchange: &Exchange, work: impl FnOnce(Option<OnProgress>) -> F) -> F::Output {
    let Some(token) = exchange.meta.get_progress_token() else { return work(None).await };
    let (sender, reports) = mpsc::channel(BURST);
    let reporter = sender.clone();
    let working = async {
        let result = work(Some(Arc::new(move |progress| drop(reporter.try_send(Some(progress)))))).await;
        let _ = sender.send(None).await;
        result
    };
    // Side by side, so that a client that reads slowly does not keep the call from its time limit.
    Box::pin(futures::future::join(working, send_all(exchange, token, reports))).await.0
}

/// `None` ends the reports.
async fn send_all(exchange: &Exchange, token: ProgressToken, mut reports: mpsc::Receiver<Option<Progress>>) {
    let (mut sent, mut last, mut last_at) = (0, f64::NEG_INFINITY, Instant::now());
    while let Some(Some(Progress { done, total, message })) = reports.recv().await {
        if done > last && (sent < BURST || last_at.elapsed() >= SPACING) {
            (sent, last, last_at) = (sent + 1, done, Instant::now());
            let mut notification = ProgressNotificationParam::new(token.clone(), done);
            (notification.total, notification.message) = (total, message);
            let _ = exchange.peer.notify_progress(notification).await;
        }
    }
}
