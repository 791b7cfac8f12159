//! Spans and metrics, as a collector on loopback gets them, and JSON logs.

use crate::harness::*;
use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::metrics::v1::{metric::Data, number_data_point};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(String, Bytes)>>>);

impl Collector {
    async fn start() -> (Self, String) {
        let (collector, listener) = (Self::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, received) = (format!("http://{}", listener.local_addr().unwrap()), collector.0.clone());
        let keep =
            async move |uri: axum::http::Uri, body: Bytes| received.lock().unwrap().push((uri.path().into(), body));
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(keep)).await });
        (collector, url)
    }

    fn decoded<T: Message + Default>(&self, path: &str) -> Vec<T> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|(to, _)| to == path)
            .map(|(_, body)| T::decode(&**body).unwrap())
            .collect()
    }

    fn spans(&self) -> Vec<Span> {
        let resources =
            self.decoded::<ExportTraceServiceRequest>("/v1/traces").into_iter().flat_map(|it| it.resource_spans);
        resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }

    fn has_seen(&self, text: &str) -> bool {
        self.0.lock().unwrap().iter().any(|(_, body)| String::from_utf8_lossy(body).contains(text))
    }
}

fn attribute<'s>(span: &'s Span, key: &str) -> &'s str {
    match span.attributes.iter().find(|it| it.key == key).and_then(|it| it.value.as_ref()?.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => text,
        _ => "",
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_call_has_a_span_in_its_callers_trace_and_none_holds_an_argument() {
    let ((collector, url), project) =
        (Collector::start().await, Project::new(programs::POLICY, &["file_program", "waits"]));
    let server = Server::with(&project, |command| {
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("WITFOLD_LOG_FORMAT", "json");
    });
    let approver = server.api(&project.token("--tenant acme --role approver --context apiKey=MARKER"));
    let nested = json!({"ops": [{"Nested": [{"StatAt": [0, "MARKER"]}, "Suspend"]}], "waits": true});
    let traced = approver.calling("file_program_run", nested).header("traceparent", format!("00-{TRACE}-{PARENT}-01"));
    let waiting = send(traced).await.expect(202, &[]);
    approver.answer(&waiting, "resume", json!({"answer": "MARKER"})).await.expect(200, &["done", "MARKER"]);
    approver.call("waits_free", json!({"n": "MARKER"})).await.expect(400, &[]);
    approver.call("no_such_tool", json!({})).await.expect(404, &[]);
    approver.call("waits_rounds", json!({"n": 1})).await.expect(200, &["denied"]);
    let log = tokio::task::block_in_place(|| server.stop());

    let spans = collector.spans();
    let [callee, caller, resumed_callee, resumed, invalid, unknown, _] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!(caller.name, "execute_tool file_program_run");
    let attributes =
        ["gen_ai.operation.name", "gen_ai.tool.name", "gen_ai.tool.type", "witfold.tenant", "witfold.outcome"];
    assert_eq!(
        attributes.map(|key| attribute(caller, key)),
        ["execute_tool", "file_program_run", "function", "acme", "waiting"]
    );
    assert!([callee, caller, resumed_callee, resumed].iter().all(|span| hex::encode(&span.trace_id) == TRACE));
    assert_eq!(hex::encode(&caller.parent_span_id), PARENT);
    assert_eq!([&callee.parent_span_id, &resumed_callee.parent_span_id], [&caller.span_id, &resumed.span_id]);
    assert_eq!(resumed.links[0].span_id, caller.span_id);
    assert_eq!([invalid, unknown].map(|span| attribute(span, "error.type")), ["invalid_input", "not_found"]);
    assert_eq!([invalid, resumed].map(|span| span.status.as_ref().map_or(0, |status| status.code)), [2, 0]);
    assert!(!collector.has_seen("MARKER") && !collector.has_seen("asking 0") && collector.has_seen("service.name"));

    let exported = collector.decoded::<ExportMetricsServiceRequest>("/v1/metrics").pop().unwrap();
    let metrics = &exported.resource_metrics[0].scope_metrics[0].metrics;
    let metric = metrics.iter().find(|metric| metric.name.starts_with("gen_ai")).unwrap();
    let Some(Data::Histogram(durations)) = &metric.data else { panic!("{metric:?}") };
    assert_eq!(
        (&*metric.name, durations.data_points.iter().map(|point| point.count).sum()),
        ("gen_ai.execute_tool.duration", 7u64)
    );
    assert!(!format!("{metric:?}").contains("no_such_tool"));

    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let printed = lines.iter().find(|line| line["message"] == "asking 0").unwrap();
    assert_eq!([&printed["tool"], &printed["tenant"], &printed["level"]], ["waits_rounds", "acme", "INFO"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn open_waits_and_pending_notices_are_metrics_whichever_process_made_them() {
    let policy = "[[notify]]\nurl = '{env.NO_SUCH_HOOK}'\nformat = 'slack'\n";
    let ((collector, url), project) = (Collector::start().await, Project::new(policy, &["waits"]));
    let _server = Server::with(&project, |command| {
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("OTEL_METRIC_EXPORT_INTERVAL", "100");
    });
    let latest = |name: &str| {
        let mut exported = collector.decoded::<ExportMetricsServiceRequest>("/v1/metrics").pop()?;
        let metrics = exported.resource_metrics.pop()?.scope_metrics.pop()?.metrics;
        let Data::Gauge(gauge) = metrics.into_iter().find(|metric| metric.name == name)?.data? else { return None };
        gauge.data_points[0].value
    };
    let reads = async |counts: [i64; 2]| {
        let expected = counts.map(|count| Some(number_data_point::Value::AsInt(count)));
        eventually("it was counted", async || {
            ["witfold.waits.open", "witfold.notices.pending"].map(latest) == expected
        })
        .await;
    };
    let held = ["{}", r#"{"n":1}"#].map(|input| project.json(&["call", "waits_gated", input]));
    reads([2, 2]).await;
    project.cli(&["decline", held[0]["waiting"]["id"].as_str().unwrap()]).expect(1, &[]);
    reads([1, 4]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_joins_the_trace_in_its_environment_and_arguments_are_opt_in() {
    let ((collector, url), project) =
        (Collector::start().await, Project::new("[telemetry]\narguments = true\n", &["probe"]));
    let mut command = project.command(&["call", "probe_echo", r#"{"text":"MARKER"}"#]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("TRACEPARENT", format!("00-{TRACE}-{PARENT}-01"));
    tokio::task::block_in_place(|| Ran::of(&mut command, "")).expect(0, &["MARKER"]);
    let [span] = &collector.spans()[..] else { panic!("{:?}", collector.spans()) };
    assert_eq!(hex::encode(&span.parent_span_id), PARENT);
    assert_eq!(
        ["arguments", "result"].map(|it| attribute(span, &format!("gen_ai.tool.call.{it}"))),
        [r#"{"text":"MARKER"}"#, r#""MARKER""#]
    );
}
