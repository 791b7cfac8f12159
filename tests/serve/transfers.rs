//! Uploads and downloads that take a while: with curl, beside each other, and cut short.

use super::Served;
use super::files::{ask, delete, get, put};
use crate::harness::*;
use rand::{Rng, SeedableRng};
use reqwest::Method;
use serde_json::json;
use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MIB: usize = 1 << 20;
/// More than the server's limit on a body, and than a connection's buffers hold.
const LARGE: usize = 40 * MIB;

/// A request whose client sends and reads only when the test says so.
struct Slow(TcpStream);

impl Slow {
    async fn begin(api: &Api, method: &str, path: &str, headers: &str) -> Self {
        let mut stream = TcpStream::connect(api.url.strip_prefix("http://").unwrap()).await.unwrap();
        let common = format!("host: localhost\r\nconnection: close\r\nauthorization: Bearer {}", api.token);
        stream
            .write_all(format!("{method} /v1/files{path} HTTP/1.1\r\n{common}\r\n{headers}\r\n").as_bytes())
            .await
            .unwrap();
        Self(stream)
    }

    /// Returns once the server has accepted it, and waits for the body.
    async fn upload(api: &Api, path: &str, length: usize, headers: &str) -> Self {
        let headers = format!("expect: 100-continue\r\ncontent-length: {length}\r\n{headers}");
        let mut slow = Self::begin(api, "PUT", path, &headers).await;
        assert_eq!(slow.status().await, 100);
        slow
    }

    async fn download(api: &Api, path: &str) -> Self {
        let mut slow = Self::begin(api, "GET", path, "").await;
        assert_eq!(slow.status().await, 200);
        slow
    }

    async fn send(&mut self, bytes: &str) {
        self.0.write_all(bytes.as_bytes()).await.unwrap();
    }

    async fn status(&mut self) -> u16 {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(self.0.read_u8().await.unwrap());
        }
        str::from_utf8(&head[9..12]).unwrap().parse().unwrap()
    }

    async fn rest(mut self) -> Vec<u8> {
        let mut body = Vec::new();
        let _ = self.0.read_to_end(&mut body).await;
        body
    }
}

fn drafts(project: &Project) -> usize {
    let entries = walkdir::WalkDir::new(project.path(".witfold/staged")).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).count()
}

#[tokio::test]
async fn curl_uploads_resumes_and_revalidates_a_large_file() {
    let served = Served::new("", &[]);
    let (api, project) = (served.holder("--files write"), &served.project);
    let mut block = vec![0; MIB + 1];
    rand::rngs::ChaCha8Rng::seed_from_u64(1).fill_bytes(&mut block);
    let bytes = block.repeat(LARGE / MIB);
    project.write("big file.bin", &bytes);
    let curl = |path: &str, args: &[&str]| {
        let mut command = Command::new("curl");
        command.args(["-sS", "--noproxy", "*", "-w", "%{http_code}", "--oauth2-bearer", &api.token]).args(args);
        let input = fs::File::open(project.path("big file.bin")).unwrap();
        let ran = command
            .arg(format!("{}/v1/files{path}", api.url))
            .current_dir(project.dir())
            .stdin(input)
            .output()
            .unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    };
    let holds_all = |path: &str| fs::read(project.path(path)).unwrap() == bytes;

    assert_eq!(curl("/in/", &["-T", "big file.bin", "-o", "reply", "--etag-save", "etag"]), "201");
    assert_eq!(curl("/piped", &["-T", "-", "-o", "reply"]), "201");
    assert!(holds_all("workspaces/default/in/big file.bin") && holds_all("workspaces/default/piped"));
    let url = "/in/big%20file.bin";
    assert_eq!(curl(url, &["-r", "0-1000000", "-o", "copy"]), "206");
    assert_eq!(curl(url, &["-C", "-", "-o", "copy"]), "206");
    assert_eq!(curl(url, &["--etag-compare", "etag", "-o", "again"]), "304");
    assert_eq!(curl("/piped", &["--etag-compare", "etag", "-OJ"]), "200");
    assert!(holds_all("copy") && holds_all("piped"));
    assert_says(
        &curl(url, &["-T", "big file.bin", "-H", "If-None-Match: *", "-w", "sent %{size_upload}."]),
        &["conflict", "sent 0."],
    );
    assert_says(&curl(url, &["-X", "PUT", "-F", "file=@etag"]), &["multipart", "400"]);
    assert_eq!(drafts(project), 0);
}

#[tokio::test]
async fn of_conditional_writers_on_two_hosts_one_wins_and_none_holds_up_the_workspace() {
    let served = Served::new("[workspace]\nreview = true\n", &[]);
    let (api, second) = (served.holder("--role approver --files write"), Server::start(&served.project));
    let hosts = [api.clone(), second.api(&api.token)];
    let mut condition = "if-none-match: *\r\n".to_owned();
    for winning in [201, 200] {
        let mut writers = Vec::new();
        for api in hosts.iter().cycle().take(8) {
            writers.push(Slow::upload(api, "/f", 1, &condition).await);
        }
        let held = api.call("workspace_mkdir", json!({"path": format!("/made/{winning}")})).await.expect(202, &[]);
        api.answer(&held, "approve", json!({})).await.expect(200, &["done"]);
        for (number, writer) in writers.iter_mut().enumerate() {
            writer.send(&number.to_string()).await;
        }
        let statuses = futures::future::join_all(writers.iter_mut().map(Slow::status)).await;
        assert_eq!(statuses.iter().filter(|status| **status == 412).count(), 7, "{statuses:?}");
        let stored = get(&api, "/f").await;
        assert_eq!(stored.body, statuses.iter().position(|status| *status == winning).unwrap());
        condition = format!("if-match: {}\r\n", stored.headers["etag"].to_str().unwrap());
    }
}

#[tokio::test]
async fn an_upload_that_is_cut_off_or_whose_host_is_killed_leaves_the_old_file_and_no_draft() {
    let served = Served::new("", &[]);
    let (api, leaving) = (served.holder("--files write"), served.holder("--files write"));
    put(&api, "/f", "old").await.expect(201, &[]);
    for (headers, part) in [("content-length: 9\r\n", "new"), ("transfer-encoding: chunked\r\n", "3\r\nnew\r\n")] {
        let mut cut = Slow::begin(&api, "PUT", "/f", &format!("expect: 100-continue\r\n{headers}")).await;
        assert_eq!((cut.status().await, drafts(&served.project)), (100, 1));
        cut.send(part).await;
        drop(cut);
        eventually("the draft was removed", async || drafts(&served.project) == 0).await;
    }
    let mut revoked = Slow::upload(&leaving, "/f", 3, "").await;
    served.project.cli(&["token", "revoke", &leaving.token]).expect(0, &[]);
    revoked.send("new").await;
    assert_eq!(revoked.status().await, 401);

    let mut killed = Slow::upload(&api, "/f", 100, "").await;
    killed.send("half of the new file").await;
    let Served { server, project } = served;
    eventually("it was written", async || !project.files_holding("half of the new").is_empty()).await;
    drop(server);
    let next = Server::start(&project);
    assert_eq!((drafts(&project), fs::read_dir(project.path("workspaces/default")).unwrap().count()), (0, 1));
    assert_eq!(project.read("workspaces/default/f"), "old");
    next.stop();
}

#[tokio::test]
async fn the_quota_counts_uploads_from_their_announcement_and_as_they_grow() {
    let served = Served::new("[limits]\ndisk = '3MiB'\n", &[]);
    let (api, two_mib) = (served.holder("--files write"), "x".repeat(2 * MIB));
    let first = Slow::upload(&api, "/first", 2 * MIB, "").await;
    put(&api, "/second", &two_mib).await.expect(413, &["disk limit"]);
    put(&served.holder("--tenant other --files write"), "/second", &two_mib).await.expect(201, &[]);
    drop(first);
    eventually("its room was free", async || put(&api, "/second", &two_mib).await.status == 201).await;

    let parts = futures::stream::iter(vec![vec![0; MIB]; LARGE / MIB].into_iter().map(Ok::<_, std::io::Error>));
    let unannounced = api.request(Method::PUT, "/v1/files/third").body(reqwest::Body::wrap_stream(parts));
    send(unannounced).await.expect(413, &["disk limit"]);
    let mut endless = Slow::begin(&api, "PUT", "/fourth", "content-length: 9223372036854775807\r\n").await;
    assert_eq!((endless.status().await, drafts(&served.project)), (413, 0));
    delete(&api, "/second").await.expect(200, &[]);
    put(&api, "/third", &two_mib).await.expect(201, &[]);
}

#[tokio::test]
async fn a_download_is_one_whole_version_or_too_short() {
    let served = Served::new("[limits]\ndisk = '60MiB'\n", &[]);
    let (api, leaving) = (served.holder("--files write"), served.holder("--files read"));
    let old = vec![b'o'; LARGE];
    served.project.write("workspaces/default/f", &old);

    let revoked = Slow::download(&leaving, "/f").await;
    served.project.cli(&["token", "revoke", &leaving.token]).expect(0, &[]);
    assert!(revoked.rest().await.len() < LARGE);

    let changed = Slow::download(&api, "/f").await;
    let file = fs::File::options().write(true).open(served.project.path("workspaces/default/f")).unwrap();
    file.write_all_at(b"o", 0).unwrap();
    assert!(changed.rest().await.len() < LARGE);

    let replaced = Slow::download(&api, "/f").await;
    put(&api, "/f", "new").await.expect(200, &[]);
    // The old version takes its room for as long as it is being sent.
    let mut next = Slow::begin(&api, "PUT", "/g", &format!("content-length: {LARGE}\r\n")).await;
    assert_eq!(next.status().await, 413);
    assert!(replaced.rest().await == old);
}

#[tokio::test]
async fn a_tenants_transfers_are_bounded_and_leave_it_its_calls_and_small_files() {
    let served = Served::new("[workspace]\n", &[]);
    let api = served.holder("--files write");
    served.project.write("workspaces/default/large", vec![0; MIB]);
    put(&api, "/small", "small").await.expect(201, &[]);
    let mut open = Vec::new();
    for number in 0..64 {
        open.push(Slow::upload(&api, &format!("/{number}"), 1, "").await);
    }
    put(&api, "/more", "").await.expect(429, &["64 uploads and downloads"]);
    get(&api, "/large").await.expect(429, &[]);
    assert_eq!(ask(&api, "HEAD", "/large", &[], "").await.status, 200);
    get(&api, "/small").await.expect(200, &["small"]);
    api.call("workspace_write_file", json!({"path": "/by-tool", "content": ""})).await.expect(200, &["done"]);
    put(&served.holder("--tenant other --files write"), "/more", "").await.expect(201, &[]);
    open.pop();
    eventually("there was room", async || put(&api, "/more", "").await.status == 201).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_workspace_on_another_file_system_gets_a_copy() {
    let volume = tempfile::tempdir_in("/dev/shm").unwrap();
    let policy = format!("[limits]\ndisk = '3MiB'\n[workspace]\nroot = '{}/{{tenant}}'\n", volume.path().display());
    let project = Project::new(&policy, &[]);
    // A container's is no larger than the room that the host leaves free.
    let room = rustix::fs::statvfs(volume.path()).unwrap();
    let has_room = room.f_bavail * room.f_frsize > 70 * MIB as u64;
    for portable in ["0", "1"] {
        let server = Server::with(&project, |command| _ = command.env("WITFOLD_TEST_PORTABLE", portable));
        let (api, bytes) = (server.api(&project.token("--files write")), "x".repeat(2 * MIB));
        if !has_room {
            return drop(put(&api, "/f", &bytes).await.expect(503, &["make room"]));
        }
        let stored = put(&api, "/f", &bytes).await.expect(201, &[]);
        assert!(get(&api, "/f").await.body == bytes);
        assert_eq!((fs::read_dir(volume.path().join("default")).unwrap().count(), drafts(&project)), (1, 0));
        ask(&api, "DELETE", "/f", &[("if-match", stored["etag"].as_str().unwrap())], "").await.expect(200, &[]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_sends_all_before_it_reads_learns_why_it_is_refused() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let project = Project::new("", &[]);
    let server = Server::start(&project);
    let token = project.token("--tenant acme --files write");
    for (token, rest, header, status) in [
        ("wft_unknown", "/a", "", "401"),
        (&token, "/a?typo=1", "", "400"),
        (&token, "/a?tenant=b", "", "403"),
        (&token, "z/a", "", "404"),
        (&token, "/a", "origin: https://other.example\r\n", "403"),
    ] {
        let (address, size) = (server.url.trim_start_matches("http://"), 12 << 20);
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        let head = format!(
            "PUT /v1/files{rest} HTTP/1.1\r\n{header}host: {address}\r\nauthorization: Bearer {token}\r\ncontent-length: {size}\r\n\r\n"
        );
        stream.write_all(&[head.into_bytes(), vec![0; size]].concat()).await.unwrap();
        let mut line = [0; 12];
        stream.read_exact(&mut line).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&line), format!("HTTP/1.1 {status}"));
    }
    server.stop();
    let [line] = &project.audit()[..] else { panic!("{:?}", project.audit()) };
    assert_eq!((&line["tenant"], &line["error"]), (&"acme".into(), &"denied".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn so_does_one_that_sends_a_line_at_a_time() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let project = Project::new("", &[]);
    let (server, token) = (Server::start(&project), project.token("--tenant acme --files write"));
    let address = server.url.trim_start_matches("http://");
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let head = format!("PUT /v1/files/a HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nif-match: *");
    let lines = format!("50\r\n{}\r\n", "x".repeat(80)).repeat(150_000);
    stream.write_all(format!("{head}\r\ntransfer-encoding: chunked\r\n\r\n{lines}0\r\n\r\n").as_bytes()).await.unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    assert_eq!(&line, b"HTTP/1.1 412");
}
