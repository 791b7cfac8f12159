//! A `tracing` span and a metric for each call, after OpenTelemetry's conventions for GenAI tools.
//!
//! Error messages are left out, as they can quote arguments.

use crate::call::Attempt;
use crate::tool::ErrorKind;
use tracing::Span;
use tracing::field::{Empty, display};

/// The target of every call's span.
pub(crate) const TARGET: &str = "witfold::call";

/// A nested call's span is a child of the current one, which is its caller's.
pub(super) fn begin(attempt: &Attempt, tool: &str, is_nested: bool) -> Span {
    let agent = attempt.context.agent.as_ref();
    let span = tracing::info_span!(
        target: TARGET,
        "execute_tool",
        otel.name = format_args!("execute_tool {tool}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        "gen_ai.tool.type" = "function",
        gen_ai.tool.description = Empty,
        gen_ai.tool.call.id = agent.filter(|_| !is_nested).and_then(|agent| agent.tool_call_id.as_deref()),
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        gen_ai.conversation.id = agent.and_then(|agent| agent.thread_id.as_deref()),
        "error.type" = Empty,
        witfold.run = %attempt.run,
        witfold.tenant = attempt.context.tenant.as_str(),
        witfold.outcome = Empty,
    );
    #[cfg(feature = "telemetry")]
    if !is_nested && !span.is_disabled() {
        open_telemetry::join(&span, attempt);
    }
    span
}

pub(super) fn end(span: &Span, outcome: &str, error: Option<ErrorKind>) {
    span.record("witfold.outcome", outcome);
    if let Some(kind) = error {
        span.record("error.type", display(kind)).record("otel.status_code", "ERROR");
    }
}

#[cfg(feature = "telemetry")]
pub(super) use open_telemetry::{Metrics, observe};

#[cfg(feature = "telemetry")]
mod open_telemetry {
    use super::{Attempt, ErrorKind, Span};
    use crate::format::run::RunState;
    use crate::store::{LazyStore, RunFilter, Store};
    use crate::tool::Result;
    use opentelemetry::metrics::Histogram;
    use opentelemetry::propagation::TextMapPropagator;
    use opentelemetry::trace::TraceContextExt;
    use opentelemetry::{KeyValue, global};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use std::collections::HashMap;
    use std::sync::Arc;
    use std::time::Duration;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    const PARENT: &str = "traceparent";
    /// Calls take from tens of microseconds to the time limit.
    const BUCKETS: [f64; 14] = [1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

    /// Puts the span under the caller's, and links it to the one that waited.
    pub(super) fn join(span: &Span, attempt: &Attempt) {
        let extract = |parent: &String, state: Option<&String>| {
            let headers = [(PARENT, Some(parent)), ("tracestate", state)].into_iter();
            let headers: HashMap<_, _> = headers.filter_map(|(name, it)| Some((name.into(), it?.clone()))).collect();
            TraceContextPropagator::new().extract(&headers)
        };
        if let Some(parent) = &attempt.context.traceparent {
            // This fails only where nothing exports spans.
            let _ = span.set_parent(extract(parent, attempt.context.tracestate.as_ref()));
        }
        let mut own = attempt.span.lock();
        if let Some(waited) = &*own {
            span.add_link(extract(waited, None).span().span_context().clone());
        }
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
        *own = headers.remove(PARENT);
    }

    /// Gauges that are read from the store at each export, for as long as the host has it.
    pub(in crate::broker) fn observe(store: &Arc<LazyStore>) {
        let gauge = |name, description, count: fn(&Store) -> Result<u64>| {
            let (store, meter) = (Arc::downgrade(store), global::meter("witfold"));
            let gauge = meter.u64_observable_gauge(name).with_description(description).with_callback(move |gauge| {
                let Some(Ok(store)) = store.upgrade().map(|store| store.existing()) else { return };
                if let Ok(count) = store.map_or(Ok(0), |store| count(&store)) {
                    gauge.observe(count, &[]);
                }
            });
            gauge.build();
        };
        gauge("witfold.waits.open", "How many waits are open", |store| {
            store.count_runs(&RunFilter { state: Some(RunState::Waiting), ..RunFilter::default() }, None, u32::MAX)
        });
        gauge("witfold.notices.pending", "How many notices have not arrived yet", Store::count_notices);
    }

    pub(in crate::broker) struct Metrics(Histogram<f64>);

    impl Metrics {
        pub fn new() -> Self {
            let meter = global::meter("witfold");
            let durations = meter.f64_histogram("gen_ai.execute_tool.duration").with_unit("s");
            Self(durations.with_description("How long tool calls take").with_boundaries(BUCKETS.into()).build())
        }

        /// `tool` is `None` for a name that no tool has, so that callers cannot make up series.
        pub fn count(&self, tool: Option<&str>, outcome: &'static str, error: Option<ErrorKind>, took: Duration) {
            let mut attributes = vec![KeyValue::new("witfold.outcome", outcome)];
            attributes.extend(tool.map(|name| KeyValue::new("gen_ai.tool.name", name.to_owned())));
            attributes.extend(error.map(|kind| KeyValue::new("error.type", kind.to_string())));
            self.0.record(took.as_secs_f64(), &attributes);
        }
    }
}
