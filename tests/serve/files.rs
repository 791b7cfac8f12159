//! `/v1/files`: who may use it, what its paths mean, and which rules hold on it.

use super::Served;
use crate::harness::*;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use reqwest::Method;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

/// `path` is as it stands in the URL.
pub async fn ask(api: &Api, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Replied {
    let request = api.request(method.parse().unwrap(), &format!("/v1/files{path}")).body(body.to_owned());
    send(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
}

pub async fn put(api: &Api, path: &str, body: &str) -> Replied {
    ask(api, "PUT", path, &[], body).await
}

pub async fn get(api: &Api, path: &str) -> Replied {
    ask(api, "GET", path, &[], "").await
}

pub async fn delete(api: &Api, path: &str) -> Replied {
    ask(api, "DELETE", path, &[], "").await
}

fn escaped(path: impl AsRef<[u8]>) -> String {
    percent_encode(path.as_ref(), NON_ALPHANUMERIC).to_string().replace("%2F", "/")
}

fn paths_in(listing: &Value) -> Vec<&str> {
    listing["entries"].as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn only_a_credential_made_for_it_reaches_files_and_only_its_tenants() {
    let served = Served::new("", &[]);
    let [admin, reader, writer, other, all] = [
        "--tenant acme --role admin",
        "--tenant acme --files read",
        "--tenant acme --files write --name ana",
        "--tenant other --files write",
        "--all-tenants --role approver --files read",
    ]
    .map(|flags| served.holder(flags));
    put(&writer, "/plan.txt", "acme's").await.expect(201, &[]);
    for path in ["", "/plan.txt", "/absent"] {
        get(&admin, path).await.expect(403, &["--files read"]);
    }
    put(&reader, "/plan.txt", "no").await.expect(403, &["--files write"]);
    delete(&reader, "/plan.txt").await.expect(403, &["--files write"]);
    get(&other, "/plan.txt").await.expect(404, &[]);
    get(&other, "/plan.txt?tenant=acme").await.expect(403, &["fixes the tenant"]);
    get(&other, "/..%2Facme/plan.txt").await.expect(403, &["leads out"]);
    served.project.write("workspaces/other/own.txt", "");
    symlink("../acme", served.project.path("workspaces/other/link")).unwrap();
    for method in ["GET", "PUT", "DELETE"] {
        ask(&other, method, "/link/plan.txt", &[], "").await.expect(403, &["leads out"]);
    }
    get(&all, "/plan.txt").await.expect(400, &["?tenant="]);
    assert_eq!(get(&all, "/plan.txt?tenant=acme").await.expect(200, &[]), "acme's");
    assert_eq!(get(&reader, "/plan.txt").await.expect(200, &[]), "acme's");

    let code = served.server.sign_in.split_once("#sign-in=").unwrap().1;
    let session = served.server.api("").post("/v1/sign-in", json!({"code": code})).await.body;
    for (api, access) in [(&admin, "none"), (&served.server.api(session["token"].as_str().unwrap()), "write")] {
        assert_eq!(api.get("/v1/me").await.body["files"], access);
    }
    served.project.cli(&["token", "list", "--tenant", "other"]).expect(0, &["FILES", "write"]);

    let Served { server, project } = served;
    server.stop();
    let audit = project.audit();
    let stored: Vec<_> = audit.iter().filter(|it| it["tool"] == "PUT /v1/files" && it["tenant"] == "acme").collect();
    assert_eq!(Vec::from_iter(stored.iter().map(|line| &line["error"])), [&Value::Null, &json!("denied")]);
    assert_says(&stored[0].to_string(), &["ana", "done"]);
    assert_eq!(audit.len(), 14, "one for each request that has a tenant: {audit:?}");
}

#[tokio::test]
async fn any_name_goes_up_is_listed_and_comes_down_only_as_an_attachment() {
    let served = Served::new("", &[]);
    let api = served.holder("--files write");
    let names = [
        "a b+c.html",
        "100%25.svg",
        "q?x=1#y",
        "\"quoted\";\r\nset-cookie: a",
        "back\\slash",
        "日本語😀",
        ".hidden",
        "-",
    ];
    for name in names {
        let stored = put(&api, &escaped(format!("/in/{name}")), "<script>").await.expect(201, &[]);
        assert_eq!((&stored["name"], &stored["size"]), (&json!(name), &json!(8)));
        assert_eq!(served.project.read(&format!("workspaces/default/in/{name}")), "<script>");
    }
    put(&api, "/in/caf%E9", "<script>").await.expect(201, &[]);
    assert!(served.project.path("workspaces/default/in").join(OsStr::from_bytes(b"caf\xe9")).exists());
    let listing = get(&api, "/in/").await.expect(200, &[]);
    assert_eq!(paths_in(&listing).len(), names.len() + 1);
    for entry in listing["entries"].as_array().unwrap() {
        let replied = get(&api, &escaped(entry["path"].as_str().unwrap())).await;
        let header = |name: &str| replied.headers[name].to_str().unwrap();
        assert_eq!([header("content-type"), header("x-content-type-options")], ["application/octet-stream", "nosniff"]);
        assert_says(header("content-security-policy"), &["sandbox"]);
        let (start, name) = header("content-disposition").split_once("; filename*=UTF-8''").unwrap();
        assert!(start.starts_with("attachment; filename=\"") && start.matches(['"', ';']).count() == 3, "{start}");
        assert_eq!(entry["name"], *percent_encoding::percent_decode_str(name).decode_utf8().unwrap());
        assert_eq!((&entry["etag"], &replied.body), (&json!(header("etag")), &json!("<script>")));
    }

    put(&api, &escaped("/e\u{301}.txt"), "one").await.expect(201, &[]);
    put(&api, &escaped("/\u{e9}.txt"), "two").await.expect(200, &[]);
    assert_eq!(served.project.read("workspaces/default/e\u{301}.txt"), "two");
    put(&api, "/.witfold-draft-0123456789abcdef", "").await.expect(403, &["the host's own"]);
    put(&api, "/a%00b", "").await.expect(400, &["NUL"]);
    put(&api, &format!("/{}", "n".repeat(256)), "").await.expect(400, &["too long"]);
    assert_eq!(delete(&api, "/in?recursive=true").await.expect(200, &[])["deleted"], names.len() + 2);
}

#[tokio::test]
async fn a_path_that_a_tool_or_a_guest_prints_follows_the_route() {
    let served = Served::new("[workspace]\n", &[]);
    let api = served.holder("--files write");
    assert_eq!(put(&api, "/workspace/out.md", "top").await.expect(201, &[])["path"], "/out.md");
    for path in ["/out.md", "//out.md", "//workspace/out.md", "/%2Fout.md"] {
        assert_eq!(get(&api, path).await.expect(200, &[]), "top");
    }
    for path in ["workspace/out.md", "workspace/workspace/out.md"] {
        let written = api.call("workspace_write_file", json!({"path": path, "content": path})).await.expect(200, &[]);
        assert_eq!(get(&api, written["output"]["path"].as_str().unwrap()).await.expect(200, &[]), path);
    }
    get(&api, "/workspace/workspace/out.md").await.expect(200, &[]);
    delete(&api, "/workspace/out.md").await.expect(400, &["write /workspace/workspace/out.md", "or else /out.md"]);
}

#[tokio::test]
async fn files_and_folders_are_not_taken_for_each_other() {
    let served = Served::new("", &[]);
    let api = served.holder("--files write");
    put(&api, "/a/b/c.txt", "c").await.expect(201, &[]);
    put(&api, "/a/b", "").await.expect(409, &["is a folder"]);
    put(&api, "/a/b/c.txt/d", "").await.expect(409, &["a folder is needed"]);
    for path in ["/", "/new/"] {
        put(&api, path, "").await.expect(400, &["the file's name"]);
    }
    get(&api, "/a/b/c.txt/d").await.expect(404, &["does not exist"]);
    get(&api, "/a/b/c.txt/").await.expect(409, &["no folder"]);
    delete(&api, "/a/b/c.txt/").await.expect(409, &["no folder"]);
    delete(&api, "/a").await.expect(409, &["recursive"]);
    delete(&api, "/a?recursive=").await.expect(400, &["recursive"]);
    delete(&api, "/?recursive=true").await.expect(400, &["root"]);
    delete(&api, "/absent").await.expect(404, &[]);
    for (name, value, remedy) in [
        ("content-range", "bytes 1-1/2", "all of it"),
        ("content-encoding", "gzip", "not decoded"),
        ("content-type", "Multipart/Form-Data; boundary=x", "curl -T"),
    ] {
        ask(&api, "PUT", "/a/b/c.txt", &[(name, value)], "x").await.expect(400, &[remedy]);
    }

    let file = served.project.path("workspaces/default/a/b/c.txt");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    symlink("a/b/c.txt", served.project.path("workspaces/default/link")).unwrap();
    assert_eq!(get(&api, "/link").await.expect(200, &[]), "c");
    put(&api, "/link", "through").await.expect(200, &[]);
    delete(&api, "/link").await.expect(200, &[]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "through");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    delete(&api, "/a/b/c.txt").await.expect(200, &[]);
    delete(&api, "/a/b/").await.expect(200, &[]);
    assert_eq!(paths_in(&get(&api, "").await.body), ["/a"]);
}

#[tokio::test]
async fn pages_of_any_size_give_each_entry_once_in_a_folder_and_in_a_search() {
    let served = Served::new("", &[]);
    let api = served.holder("--files read");
    let files = ["a/b/Été", "a/été/été 1", "a/z", "a été", "a-été/e\u{301}te\u{301}", "b", "été"];
    for path in files {
        served.project.write(&format!("workspaces/default/{path}"), "");
    }
    let found = ["/a/b/Été", "/a/été", "/a/été/été 1", "/a été", "/a-été", "/a-été/e\u{301}te\u{301}", "/été"];
    for (search, all) in [("", &["/a", "/a été", "/a-été", "/b", "/été"][..]), ("ÉTÉ", &found[..])] {
        for limit in 1..=all.len() {
            let (mut seen, mut after) = (Vec::new(), Some(String::new()));
            while let Some(last) = after {
                let query = format!("?limit={limit}&search={}&after={}", escaped(search), escaped(last));
                let page = get(&api, &query).await.expect(200, &[]);
                assert!((1..=limit).contains(&paths_in(&page).len()), "{page}");
                seen.extend(paths_in(&page).into_iter().map(String::from));
                after = page["next_after"].as_str().map(String::from);
            }
            assert_eq!(seen, all);
        }
    }
    get(&api, "?limit=0").await.expect(400, &["1 to 1000"]);
}

#[tokio::test]
async fn conditions_guard_reads_writes_and_deletes() {
    let served = Served::new("", &[]);
    let api = served.holder("--files write");
    let with = async |method, name, value: &str| ask(&api, method, "/new/f", &[(name, value)], "").await;
    for value in ["*", "\"other\""] {
        with("PUT", "if-match", value).await.expect(412, &["does not exist"]);
    }
    assert!(!served.project.path("workspaces/default/new").exists());
    let tag_of = |replied: Replied| replied.headers["etag"].to_str().unwrap().to_owned();
    let first = tag_of(with("PUT", "if-none-match", "*").await);
    let second = tag_of(with("PUT", "if-match", &format!("\"other\", {first}")).await);
    let (weak, long_ago) = (format!("W/{second}"), "Sun, 06 Nov 1994 08:49:37 GMT");
    let modified = get(&api, "/new/f").await.headers["last-modified"].to_str().unwrap().to_owned();
    for (method, name, value, status) in [
        ("PUT", "if-none-match", "*", 412),
        ("PUT", "if-match", first.as_str(), 412),
        ("PUT", "if-match", weak.as_str(), 412),
        ("PUT", "if-unmodified-since", long_ago, 412),
        ("PUT", "if-match", "", 400),
        ("PUT", "if-none-match", "\"*\"", 400),
        ("PUT", "if-none-match", second.trim_matches('"'), 400),
        ("PUT", "if-unmodified-since", "yesterday", 400),
        ("DELETE", "if-match", first.as_str(), 412),
        ("GET", "if-match", first.as_str(), 412),
        ("GET", "if-none-match", first.as_str(), 200),
        ("GET", "if-none-match", weak.as_str(), 304),
        ("HEAD", "if-none-match", second.as_str(), 304),
        ("GET", "if-modified-since", modified.as_str(), 304),
        ("GET", "if-modified-since", long_ago, 200),
        ("DELETE", "if-match", second.as_str(), 200),
    ] {
        assert_eq!(with(method, name, value).await.status, status, "{method} {name}: {value}");
    }
}

#[tokio::test]
async fn a_range_gives_just_its_bytes() {
    let served = Served::new("", &[]);
    let api = served.holder("--files write");
    let stored = put(&api, "/f", "abcdefghij").await.expect(201, &[]);
    let tag = stored["etag"].as_str().unwrap();
    for (range, known, status, extent, bytes) in [
        ("bytes=2-4", tag, 206, Some("bytes 2-4/10"), "cde"),
        ("bytes=8-", tag, 206, Some("bytes 8-9/10"), "ij"),
        ("bytes=-3", tag, 206, Some("bytes 7-9/10"), "hij"),
        ("bytes=9-18446744073709551615", tag, 206, Some("bytes 9-9/10"), "j"),
        ("bytes=2-4", "\"older\"", 200, None, "abcdefghij"),
        ("bytes=0-1,4-5", tag, 200, None, "abcdefghij"),
        ("lines=1-2", tag, 200, None, "abcdefghij"),
        ("bytes=10-", tag, 416, Some("bytes */10"), "has 10 bytes"),
    ] {
        let replied = ask(&api, "GET", "/f", &[("range", range), ("if-range", known)], "").await;
        assert_eq!(replied.headers.get("content-range").map(|it| it.to_str().unwrap()), extent, "{range}");
        assert!(replied.expect(status, &[bytes]) == bytes || status == 416, "{range}");
    }
    assert_eq!(send(api.request(Method::HEAD, "/v1/files/f")).await.headers["content-length"], "10");
    put(&api, "/f", "").await.expect(200, &[]);
    assert_eq!(ask(&api, "GET", "/f", &[("range", "bytes=-1")], "").await.expect(200, &[]), "");
}

#[tokio::test]
async fn changes_need_no_approval_and_the_next_search_knows_them() {
    let served = Served::new("[workspace]\nreview = true\n[search]\n", &[]);
    let api = served.holder("--files write");
    put(&api, "/first.md", "a note").await.expect(201, &[]);
    api.call("workspace_index", json!({})).await.expect(200, &["done"]);
    let hits = async || api.call("workspace_search", json!({"query": "zebra"})).await.body["output"]["total"].clone();
    assert_eq!(hits().await, 0);
    put(&api, "/notes/animals.md", "a zebra").await.expect(201, &[]);
    assert_eq!(hits().await, 1);
    delete(&api, "/notes?recursive=true").await.expect(200, &[]);
    assert_eq!(hits().await, 0);
}

#[tokio::test]
async fn a_read_only_workspace_and_the_hosts_own_files_stay_as_they_are() {
    let served = Served::new("[workspace]\nread_only = true\n", &[]);
    served.project.write("workspaces/default/kept", "kept");
    let api = served.holder("--files write");
    for (method, path) in [("PUT", "/kept"), ("PUT", "/new/file"), ("DELETE", "/kept")] {
        ask(&api, method, path, &[], "").await.expect(403, &["read_only"]);
    }
    assert_eq!(get(&api, "/kept").await.expect(200, &[]), "kept");
    symlink("../.witfold", served.project.path("workspaces/linked")).unwrap();
    get(&served.holder("--tenant linked --files read"), "").await.expect(403, &[".witfold"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workspace_on_a_volume_that_is_away_does_not_pass_for_empty() {
    let project = Project::new("[workspace]\nroot = 'docs/{tenant}'", &[]);
    symlink("unmounted", project.path("docs")).unwrap();
    let server = Server::start(&project);
    let api = server.api(&project.token("--tenant acme --files write"));
    for replied in [get(&api, "").await, get(&api, "/a").await, delete(&api, "/a").await] {
        replied.expect(403, &["cannot be opened"]);
    }
}
