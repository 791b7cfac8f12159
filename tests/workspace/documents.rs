//! Documents, through a reader that takes each line of a file as an order.

use super::*;
use serde_json::json;
use witfold::ErrorKind::{Busy, Limit, ToolError};
use witfold::{Host, Outcome, Output};

const REPORT: &str =
    "%PDF-1.4\nendobj\nsection page 1\n<p> otters\n<p> swim\nsection page 2\nsection page 3\n<p> beavers build\n";
const WEB_PAGE: &str = "<script>\nlet tracker;\n</script>\n<p> welcome\n";

fn policy(reader: &str, more: &str) -> String {
    format!("{more}\n[workspace]\nreader = 'lines_{reader}'\n[search]\nauto_index = ['/']\n")
}

fn with_reader(more: &str, files: &[(&str, &str)]) -> Project {
    let project = with_files(&policy("text", more), files);
    project.install("lines", &guest("reads_lines"));
    project
}

/// In a process of its own, so that only the disk remembers, and the audit log is complete.
fn call(project: &Project, tool: &str, input: Value) -> Value {
    let mut outcome = project.json(&["call", &format!("workspace_{tool}"), &input.to_string()]);
    assert_eq!(outcome["status"], "done", "{outcome}");
    outcome["output"].take()
}

fn readings(project: &Project) -> Vec<Value> {
    project.audit().into_iter().filter(|line| line["tool"].as_str().unwrap().starts_with("lines_")).collect()
}

async fn output(host: &Host, tool: &str, input: Value) -> Output {
    match host.try_call(&format!("workspace_{tool}"), input).await {
        Outcome::Done { output, .. } => output,
        outcome => panic!("not done: {outcome:?}"),
    }
}

fn view(output: &Output) -> &str {
    output.model_view.as_ref().unwrap().as_str().unwrap()
}

#[tokio::test]
async fn search_grep_and_reading_give_a_documents_text_with_its_pages_and_the_same_lines() {
    let project =
        with_reader("", &[("report.pdf", REPORT), ("b.XLSX", "section sheet Budget\n<p> rent\nskip 2 charts")]);
    let host = project.host().await;
    assert_eq!([host.found("endobj").await, host.found("page").await], ["", ""]);
    let found = output(&host, "search", json!({"query": "beaver"})).await;
    let hit = &found.value["results"][0];
    assert_eq!((&hit["section"], &hit["lineRange"]["start"]), (&json!("page 3"), &json!(4)));
    assert_says(view(&found), &["/report.pdf:4 (page 3, score"]);

    let grepped = output(&host, "grep", json!({"pattern": "beavers|rent|endobj"})).await;
    assert_eq!(
        view(&grepped),
        "/b.XLSX:1:[sheet Budget] rent\n/report.pdf:4:[page 3] beavers build\n[Incomplete: /b.XLSX: 2 charts]\n"
    );

    let read = output(&host, "read_file", json!({"path": "/report.pdf", "offset": 2})).await;
    assert_eq!(read.value["content"], "swim\n\nbeavers build\n");
    assert_eq!(read.value["sections"], json!([{"label": "page 1", "line": 2}, {"label": "page 3", "line": 4}]));
    assert_eq!(view(&read), "[page 1]\nswim\n\n[page 3]\nbeavers build\n");
    assert_says(view(&output(&host, "read_file", json!({"path": "b.XLSX"})).await), &["Left out: 2 charts."]);
    let counts = output(&host, "index", json!({})).await.value;
    assert_eq!(counts["incomplete"], json!([{"path": "/b.XLSX", "reason": "2 charts"}]));

    project.write(&own("report.pdf"), "<p> herons");
    output(&host, "index", json!({})).await;
    assert_eq!([host.found("beaver").await, host.found("heron").await], ["", "/report.pdf"]);
}

#[tokio::test]
async fn a_reader_sees_its_one_file_and_nothing_else_whatever_it_is_granted() {
    let grants = "[plugins.lines]\nworkspace = 'write'\ncalls = ['workspace_list']\nenv = { SETTING = 'on' }";
    let project = with_reader(grants, &[("d/secret name.pdf", "look"), ("other.pdf", "look")]);
    let host = project.host().await;
    let read = output(&host, "read_file", json!({"path": "d/secret name.pdf"})).await;
    assert_eq!(read.value["content"], "[\"/workspace/document.pdf\"] []\n");
    let by_a_model = host.try_call("lines_text", json!({"path": "other.pdf"})).await.done().to_string();
    assert_says(&by_a_model, &["other.pdf", "write", "data", "env", "calls"]);
}

#[test]
fn a_file_that_cannot_be_read_is_counted_and_named_and_costs_one_try_or_two_if_it_timed_out() {
    let files = [
        ("bomb.docx", "swell"),
        ("empty.odt", "nothing"),
        ("good.pdf", REPORT),
        ("locked.pdf", "fail it is encrypted"),
        ("loops.pdf", "loop"),
        ("photo.bin", "\0"),
    ];
    let project = with_reader("limits.time = '3s'\nlimits.memory = '32MiB'", &files);
    // The call that meets the loop has no longer a time limit of its own than the reader.
    project
        .cli(&["call", "workspace_read_file", r#"{"path": "loops.pdf"}"#])
        .expect(1, &["cannot be read", "time limit"]);
    let counts = call(&project, "index", json!({}));
    assert_eq!(["indexed", "skipped_unreadable", "skipped_binary"].map(|it| &counts[it]), [1, 4, 1]);
    assert_eq!(paths(&counts["skipped"]), ["/bomb.docx", "/empty.odt", "/locked.pdf", "/loops.pdf", "/photo.bin"]);
    for (index, reason) in ["memory", "no text", "it is encrypted", "time limit", "binary"].iter().enumerate() {
        assert_says(counts["skipped"][index]["reason"].as_str().unwrap(), &[reason]);
    }
    let grepped = call(&project, "grep", json!({"pattern": "loop|fail|swell"}));
    assert_eq!((&grepped["matches"], &grepped["unreadable"]), (&json!([]), &json!(4)));
    assert_eq!(grepped["skipped"][2], json!({"path": "/locked.pdf", "reason": "it is encrypted"}));
    let found = call(&project, "search", json!({"query": "loop fail swell otter"}));
    assert_eq!((paths(&found["results"]), &found["unreadable"]), (vec!["/good.pdf"], &json!(4)));
    project.cli(&["index"]).expect(0, &["Skipped as unreadable: 4.", "Skipped: /locked.pdf: it is encrypted"]);
    assert_eq!(readings(&project).len(), 6);
}

#[test]
fn the_index_tries_a_document_that_loops_twice_also_without_the_cache() {
    let project = with_reader("plugins.lines.limits.time = '300ms'", &[("loops.pdf", "loop")]);
    for tries in [1, 2, 2] {
        assert_eq!(call(&project, "index", json!({}))["skipped_unreadable"], 1);
        assert_eq!(readings(&project).len(), tries);
        let _ = std::fs::remove_dir_all(project.path(".witfold/search/default/documents"));
    }
}

#[test]
fn bombs_cost_one_file_each_also_where_the_host_has_less_memory_than_the_reader_may_use() {
    let files = [("a.docx", "swell"), ("b.docx", "swell\n"), ("good.pdf", REPORT)];
    let counts = call(&with_reader("host.memory = '64MiB'", &files), "index", json!({}));
    assert_eq!((&counts["indexed"], paths(&counts["skipped"])), (&json!(1), vec!["/a.docx", "/b.docx"]));
    assert_says(&counts["skipped"][0].to_string(), &["`memory` under [host]"]);
}

#[test]
fn a_reading_is_cached_by_content_for_one_tenant_and_an_unchanged_file_is_not_opened_again() {
    let project = with_reader("", &[("a.pdf", REPORT)]);
    call(&project, "index", json!({}));
    project.write(&own("copy.pdf"), REPORT);
    assert_eq!(call(&project, "index", json!({}))["indexed"], 2);
    let [reading] = &readings(&project)[..] else { panic!("not one reading") };
    assert_eq!([&reading["caller"], &reading["tenant"]], ["workspace_index", "default"]);

    project.write("workspaces/acme/a.pdf", REPORT);
    project.cli(&["index", "--tenant", "acme"]).expect(0, &["indexed: 1"]);
    assert_eq!(readings(&project)[1]["tenant"], "acme");
    let mut cached = project.files_holding("otters\nswim");
    cached.sort();
    let folders = ["acme", "default"].map(|tenant| project.path(&format!(".witfold/search/{tenant}/documents")));
    assert_eq!(Vec::from_iter(cached.iter().map(|file| file.parent().unwrap())), folders);

    let damaged = std::fs::read(&cached[1]).unwrap().into_iter().map(|byte| if byte == b'w' { b'x' } else { byte });
    std::fs::write(&cached[1], Vec::from_iter(damaged)).unwrap();
    assert_eq!(call(&project, "index", json!({}))["indexed"], 2);
    assert_eq!(readings(&project).len(), 2);
    assert_says(call(&project, "read_file", json!({"path": "a.pdf"}))["content"].as_str().unwrap(), &["swim"]);
    assert_eq!(readings(&project).len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cache_stays_within_a_tenth_of_the_disk_limit_and_search_does_not_depend_on_it() {
    let project = with_reader("limits.disk = '640KiB'", &[]);
    (0..40).for_each(|number| project.write(&own(&format!("{number}.pdf")), format!("<p> otter {number}")));
    let found = project.host().await.search(json!({"query": "otter", "top_k": 50})).await;
    assert_eq!(paths(&found).len(), 40);
    let kept = std::fs::read_dir(project.path(".witfold/search/default/documents")).unwrap().count() - 1;
    assert!((8..=16).contains(&kept), "{kept}");
}

#[test]
fn indexing_reads_several_files_at_once_and_what_a_short_call_has_read_is_kept() {
    let cores = std::thread::available_parallelism().unwrap().get().min(8);
    let project = with_reader("limits.time = '500ms'\nplugins.lines.limits.time = '1m'", &[]);
    (0..=cores).for_each(|number| project.write(&own(&format!("{number}.pdf")), format!("sleep\n<p> otter {number}")));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let host = project.host().await;
        let search = async || host.try_call("workspace_search", json!({"query": "otter", "top_k": 9})).await;
        host.names().await;
        search().await.failed(Busy, &["are kept", "workspace_index"]);
        assert_eq!(output(&host, "index", json!({})).await.value["indexed"], cores + 1);
        host.shutdown().await;
    });
    let spans = Vec::from_iter(readings(&project).into_iter().map(|line| {
        let start = humantime::parse_rfc3339(line["time"].as_str().unwrap()).unwrap();
        (start, start + std::time::Duration::from_secs_f64(line["duration_ms"].as_f64().unwrap() / 1000.0))
    }));
    assert_eq!(spans.len(), cores + 1);
    assert!(cores == 1 || spans.windows(2).any(|pair| pair[1].0 + std::time::Duration::from_millis(100) < pair[0].1));
}

#[tokio::test]
async fn without_a_reader_no_document_is_indexed_as_noise() {
    let files = [("a.pdf", REPORT), ("no-extension", REPORT), ("page.html", WEB_PAGE), ("plain.doc", "endobj")];
    let project = with_files(INDEX_ALL, &files);
    let host = project.host().await;
    assert_eq!(host.found("endobj tracker").await, "/plain.doc");
    let counts = output(&host, "index", json!({})).await.value;
    assert_eq!(paths(&counts["skipped"]), ["/a.pdf", "/no-extension", "/page.html"]);
    assert_says(&counts["skipped"][0].to_string(), &["no reader", "`reader` under [workspace]"]);
    let grepped = output(&host, "grep", json!({"pattern": "endobj|tracker"})).await.value;
    assert_eq!((paths(&grepped["matches"]), &grepped["unreadable"]), (vec!["/page.html", "/plain.doc"], &json!(2)));
    host.try_call("workspace_read_file", json!({"path": "a.pdf"})).await.failed(ToolError, &["no reader"]);
    assert_eq!(output(&host, "read_file", json!({"path": "page.html"})).await.value["content"], WEB_PAGE);
}

#[test]
fn setting_or_changing_the_reader_reads_the_documents_again_and_one_that_could_wait_is_not_called() {
    let project = with_reader("", &[("a.pdf", REPORT)]);
    let found = |query| paths(&call(&project, "search", json!({"query": query}))["results"]).len();
    for (policy, otters, octets, reason) in [
        (INDEX_ALL.into(), 0, 0, "no reader is set"),
        (policy("text", ""), 1, 0, ""),
        (policy("length", ""), 0, 1, ""),
        (policy("txet", ""), 0, 0, "did you mean lines_text"),
        (policy("text", "tools.lines_text.approval = true"), 0, 0, "remove its `approval`"),
        (policy("text", ""), 1, 0, ""),
    ] {
        project.write("witfold.toml", &policy);
        assert_eq!((found("otters"), found("octets")), (otters, octets), "{policy}");
        assert_says(&call(&project, "index", json!({}))["skipped"].to_string(), &[reason]);
    }
    assert_eq!(readings(&project).len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_host_reads_again_once_the_readers_plugin_has_changed() {
    let project = with_reader("", &[("a.pdf", REPORT)]);
    let host = project.host().await;
    let plugin = std::fs::read(project.path("plugins/lines.wasm")).unwrap();
    assert_eq!(host.found("otter").await, "/a.pdf");
    std::fs::remove_file(project.path("plugins/lines.wasm")).unwrap();
    eventually("the text has gone", async || host.found("otter").await.is_empty()).await;
    // A custom section named x.
    project.write("plugins/lines.wasm", [&plugin[..], b"\0\x02\x01x"].concat());
    eventually("the text is back", async || {
        let outcome = host.try_call("workspace_search", json!({"query": "otter"})).await;
        matches!(outcome, Outcome::Done { output, .. } if output.value["total"] == 1)
    })
    .await;
    host.shutdown().await;
    let [first, second] = &readings(&project)[..] else { panic!("not two readings") };
    assert_ne!(first["digest"], second["digest"]);
}

#[tokio::test]
async fn pictures_do_not_crowd_a_skipped_document_out_of_the_list() {
    let project = with_files(INDEX_ALL, &[("z.pdf", REPORT)]);
    (0..30).for_each(|number| project.write(&own(&format!("{number}.png")), "\0"));
    let counts = output(&project.host().await, "index", json!({})).await.value;
    assert_eq!((&counts["skipped_binary"], paths(&counts["skipped"]).pop()), (&json!(30), Some("/z.pdf")));
}

#[tokio::test]
async fn of_a_document_the_size_limit_counts_the_text() {
    let pictures = format!("{}\n<p> otter", "x".repeat(100));
    let project = with_reader("", &[(".d/pictures.pdf", &pictures), (".d/words.pdf", "<p> otter otter otter")]);
    let counts = output(&project.host().await, "index", json!({"path": ".d", "max_file_bytes": 10})).await.value;
    assert_eq!((&counts["indexed"], paths(&counts["skipped"])), (&json!(1), vec!["/.d/words.pdf"]));
}

#[tokio::test]
async fn a_web_page_is_given_as_text_and_its_source_can_be_read_grepped_and_edited() {
    let project = with_reader("", &[("page.html", WEB_PAGE), ("app.html", "<script>boot()</script>")]);
    let host = project.host().await;
    assert_eq!([host.found("welcome").await, host.found("tracker boot").await], ["/page.html", ""]);
    let read = output(&host, "read_file", json!({"path": "page.html"})).await;
    assert_eq!(read.value["content"], "welcome\n");
    assert_says(view(&read), &["set `source`"]);
    assert_says(view(&output(&host, "grep", json!({"pattern": "tracker"})).await), &["No line", "set `source`"]);

    assert_eq!(view(&output(&host, "read_file", json!({"path": "page.html", "source": true})).await), WEB_PAGE);
    let grepped = output(&host, "grep", json!({"pattern": "tracker", "source": true})).await;
    assert_eq!(view(&grepped), "/page.html:2:let tracker;\n");
    output(&host, "edit_file", json!({"path": "page.html", "old_string": "<p> welcome", "new_string": "<p> bye"}))
        .await;
    assert_eq!(host.found("bye").await, "/page.html");
    assert_says(view(&output(&host, "read_file", json!({"path": "app.html"})).await), &["<script>boot()"]);
}

#[tokio::test]
async fn an_image_is_read_as_an_image() {
    let project = with_files("[workspace]", &[("words.gif", "GIF89a is a format")]);
    let host = project.host().await;
    let png = b"\x89PNG\r\n\x1a\n\0";
    for (bytes, mime_type, data) in [
        (&png[..], "image/png", "iVBORw0KGgoA"),
        (b"\xff\xd8\xff\xe0\0\x10", "image/jpeg", "/9j/4AAQ"),
        (b"GIF89a\x01\0\x01", "image/gif", "R0lGODlhAQAB"),
        (b"RIFF\0\0\0\0WEBP", "image/webp", "UklGRgAAAABXRUJQ"),
    ] {
        project.write(&own("a.jpg"), bytes);
        let read = output(&host, "read_file", json!({"path": "a.jpg"})).await;
        assert_eq!(json!(read.content), json!([{"type": "image", "data": data, "mimeType": mime_type}]));
    }
    assert_eq!(view(&output(&host, "read_file", json!({"path": "words.gif"})).await), "GIF89a is a format");
    project.write(&own("large.png"), png.repeat(500_000));
    host.try_call("workspace_read_file", json!({"path": "large.png"})).await.failed(Limit, &["smaller copy"]);
}

#[test]
fn a_first_timeout_is_not_final_in_the_cache() {
    let project = with_reader("plugins.lines.limits.time = '300ms'", &[("loops.pdf", "loop")]);
    for (tries, reason) in [(1, "one more try"), (2, "the reader failed: "), (2, "the reader failed: ")] {
        project.cli(&["call", "workspace_read_file", r#"{"path": "loops.pdf"}"#]).expect(1, &[reason, "time limit"]);
        assert_eq!(readings(&project).len(), tries);
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_hit_is_shown_without_opening_its_document_until_that_changes() {
    use rustix::fs::inotify;
    let project = with_reader("", &[("a.pdf", REPORT)]);
    let host = project.host().await;
    assert_eq!(host.found("beaver").await, "/a.pdf");
    let opens = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&opens, project.path(&own("a.pdf")), inotify::WatchFlags::ACCESS).unwrap();
    let was_read = || rustix::io::read(&opens, &mut [0u8; 4096]).is_ok();
    let hit = host.search(json!({"query": "beaver"})).await[0].take();
    assert_says(hit["content"].as_str().unwrap(), &["beavers build"]);
    assert_eq!((&hit["section"], was_read()), (&json!("page 3"), false));
    project.write(&own("a.pdf"), "<p> herons");
    assert_eq!((host.found("beaver").await, was_read()), (String::new(), true));
}

#[tokio::test]
async fn the_next_search_tries_again_also_where_nothing_is_walked() {
    let project = with_reader("plugins.lines.limits.time = '300ms'", &[("loops.pdf", "loop")]);
    (0..1000).for_each(|number| project.write(&own(&number.to_string()), ""));
    let host = project.host().await;
    for _ in 0..3 {
        assert_eq!(output(&host, "search", json!({"query": "loop"})).await.value["unreadable"], 1);
    }
    eventually("it was read twice", async || readings(&project).len() == 2).await;
}
