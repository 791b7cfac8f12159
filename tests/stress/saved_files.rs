//! Files as people's editors and shells save them work, or get a message that names the cause.

use crate::harness::*;
use serde_json::json;
use std::fs;

const WINDOWS_1252: &[u8] = b"{\"text\": \"caf\xe9\"}";

/// With a byte-order mark and CRLF, in each encoding that Notepad and PowerShell offer.
fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf_16 = |to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect();
    [utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes), text.into()]
}

#[test]
fn json_arguments() {
    let project = Project::new("", &["probe"]);
    let echo = |saved: &[u8]| {
        project.write("mes données (2).json", saved);
        project.cli(&["call", "probe_echo", "@mes données (2).json"])
    };
    for saved in as_windows_saves("{\n  \"text\": \"“café” 東京 🦭\"\n}\n") {
        assert_eq!(echo(&saved).stdout, "“café” 東京 🦭\n");
    }
    echo(WINDOWS_1252).expect(2, &["save it as UTF-8"]);
    echo("{\r\n  \"é\": “x”}".as_bytes()).expect(2, &["line 2", "'“'"]);
    echo("{\"text\":\u{a0}\"x\"}".as_bytes()).expect(2, &["line 1", r"'\u{a0}'"]);
    echo(b"{'text': 'x'}").expect(2, &["line 1 column 2", r"'\''"]);
}

#[test]
fn a_policy_with_accents_and_spaces_in_its_paths() {
    let project = Project::new("", &["probe"]);
    project.write("mes docs/été 東京/à lire.txt", "found");
    let policy = "# Café\n[plugins.probe]\nmounts = [{ path = 'mes docs/été 東京', at = '/mes docs' }]\n";
    let read = |saved: &[u8]| {
        project.write("witfold.toml", saved);
        project.cli(&["call", "probe_read_file", r#"{"path": "/mes docs/à lire.txt"}"#])
    };
    let [utf_16, _, utf_8] = as_windows_saves(policy);
    read(&utf_8).expect(0, &["found"]);
    for saved in [&utf_16[..], b"# Caf\xe9\n"] {
        read(saved).expect(2, &["witfold.toml", "save it as UTF-8"]);
    }
    read(policy.replace("'/mes docs'", "‘/mes docs’").as_bytes()).expect(2, &["line 3", "‘/mes docs’"]);
}

#[tokio::test]
async fn documents_are_read_found_and_edited() {
    let project = Project::new("[workspace]\n[search]\nauto_index = ['/']", &[]);
    let (host, path) = (project.host().await, "/Réunions 2026/menu d’été.md");
    let (text, file) = ("# Menu\n\nJosé’s “café”\n", format!("workspaces/default{path}"));
    let call = async |tool: &str, input| host.try_call(&format!("workspace_{tool}"), input).await.done();
    for (saved, edited) in as_windows_saves(text).into_iter().zip(as_windows_saves(&text.replace("café", "thé"))) {
        project.write(&file, saved);
        let page = call("read_file", json!({"path": path})).await;
        assert_eq!((&page["content"], page.get("warning")), (&json!(text), None));
        assert_eq!(call("grep", json!({"pattern": "“café”$"})).await["matches"][0]["line"], 3);
        call("edit_file", json!({"path": path, "old_string": "café", "new_string": "thé"})).await;
        assert_eq!(fs::read(project.path(&file)).unwrap(), edited);
        assert_eq!(call("search", json!({"query": "josé"})).await["results"][0]["path"], path);
    }
    project.write(&file, WINDOWS_1252);
    assert_says(call("read_file", json!({"path": path})).await["warning"].as_str().unwrap(), &["not UTF-8"]);
}
