//! Passes a process's standard error on to the log.

use crate::network::Secrets;
use crate::support::text::one_line;
use futures::StreamExt;
use std::time::{Duration, Instant};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

const MAX_LINE_BYTES: usize = 64 << 10;
/// Beyond these in one period, lines are only counted, so that a server crowds out no other's.
const MAX_LINES: usize = 1000;
const MAX_BYTES: usize = 256 << 10;
const PERIOD: Duration = Duration::from_secs(10);

pub(super) async fn log_lines(server: String, stderr: tokio::process::ChildStderr, secrets: Secrets) {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE_BYTES);
    let (mut lines, mut period) = (FramedRead::new(stderr, codec), Period::new(&server));
    // After a line that is too long, the stream ends once and then goes on.
    let mut was_too_long = false;
    loop {
        let line = lines.next().await;
        if period.began.elapsed() > PERIOD {
            period = Period::new(&server);
        }
        match line {
            Some(Ok(line)) if period.lines < MAX_LINES && period.bytes < MAX_BYTES => {
                (period.lines, period.bytes) = (period.lines + 1, period.bytes + line.len());
                tracing::info!(server, "{}", one_line(&String::from_utf8_lossy(&secrets.scrub(line))));
            }
            Some(line) => (period.left_out, was_too_long) = (period.left_out + 1, line.is_err()),
            None if std::mem::take(&mut was_too_long) => {}
            None => return,
        }
        tokio::task::consume_budget().await;
    }
}

/// Reports what it left out when it ends.
struct Period<'s> {
    server: &'s str,
    began: Instant,
    lines: usize,
    bytes: usize,
    left_out: u64,
}

impl<'s> Period<'s> {
    fn new(server: &'s str) -> Self {
        Self { server, began: Instant::now(), lines: 0, bytes: 0, left_out: 0 }
    }
}

impl Drop for Period<'_> {
    fn drop(&mut self) {
        if self.left_out > 0 {
            tracing::warn!(server = self.server, "{} lines were left out, as too many or too long", self.left_out);
        }
    }
}
