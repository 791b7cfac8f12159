//! Where the log, spans and metrics go.

use crate::broker::telemetry::TARGET;
use std::io;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// A client that never reads standard error must not stall the host, so older lines are dropped.
const MAX_QUEUED_LINES: usize = 4096;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    /// One object a line
    Json,
}

/// Sends what is left when it is dropped.
pub(super) struct Logging {
    #[cfg(feature = "telemetry")]
    _exporters: super::otlp::Exporters,
    _writer: WorkerGuard,
}

impl Logging {
    /// `WITFOLD_LOG` sets the level of the log.
    pub fn start(format: LogFormat) -> anyhow::Result<Self> {
        let level = std::env::var("WITFOLD_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
        let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES).finish(io::stderr());
        let lines = tracing_subscriber::fmt::layer().with_writer(writer);
        let lines = match format {
            LogFormat::Text => lines.with_target(false).without_time().boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
        };
        let logged = [("witfold", level), (TARGET, LevelFilter::OFF), ("opentelemetry", level.min(LevelFilter::WARN))];
        #[cfg(feature = "telemetry")]
        let exporters = super::otlp::Exporters::from_environment()?;
        // Not a `None` layer, with which every call would pay for a span that nothing reads.
        let layers = [lines.with_filter(Targets::from_iter(logged)).boxed()].into_iter();
        // Only the calls' spans: a tool's log lines can hold its arguments.
        #[cfg(feature = "telemetry")]
        let layers = layers.chain(
            exporters.layer().map(|it| it.with_filter(Targets::new().with_target(TARGET, LevelFilter::INFO)).boxed()),
        );
        tracing_subscriber::registry().with(Vec::from_iter(layers)).init();
        Ok(Self {
            #[cfg(feature = "telemetry")]
            _exporters: exporters,
            _writer: guard,
        })
    }
}
