//! `witfold serve`, and a client that holds every reply to the OpenAPI document.

use super::{Project, Ran, assert_says};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

pub static OPENAPI: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../host/http/openapi.json")).unwrap());

pub struct Server {
    pub url: String,
    pub sign_in: String,
    /// Of a private server.
    pub token: String,
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Server {
    pub fn start(project: &Project) -> Self {
        Self::with(project, |_| ())
    }

    pub fn with(project: &Project, adjust: impl FnOnce(&mut Command)) -> Self {
        let (mut command, log) = (project.command(&["serve", "--json"]), tempfile::NamedTempFile::new().unwrap());
        adjust(command.env("WITFOLD_LISTEN", "127.0.0.1:0").stdin(Stdio::null()).stderr(log.reopen().unwrap()));
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut server = Self { url: String::new(), sign_in: String::new(), token: String::new(), child, log };
        let started: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("no start: {}", server.log()));
        [server.url, server.sign_in, server.token] =
            ["url", "sign_in", "token"].map(|key| started[key].as_str().unwrap_or_default().into());
        server
    }

    pub fn api(&self, token: &str) -> Api {
        #[expect(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Api { url: self.url.clone(), token: token.into(), client }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal_to_stop(&self) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM)
            .unwrap();
    }

    /// Returns the log.
    pub fn stop(mut self) -> String {
        self.signal_to_stop();
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
        self.log()
    }
}

/// This is `kill -9`.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        assert!(std::thread::panicking() || !self.log().contains("\nthread '"), "{}", self.log());
    }
}

impl Project {
    /// `flags` are those of `witfold token create`.
    pub fn token(&self, flags: &str) -> String {
        let ran: Ran = self.cli(&["token", "create"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>());
        ran.expect(0, &[]).stdout.strip_suffix('\n').unwrap().into()
    }
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    client: reqwest::Client,
}

impl Api {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Replied {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Replied {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub fn calling(&self, tool: &str, input: Value) -> RequestBuilder {
        self.request(Method::POST, &format!("/v1/tools/{tool}/call")).json(&json!({"input": input}))
    }

    pub async fn call(&self, tool: &str, input: Value) -> Replied {
        send(self.calling(tool, input)).await
    }

    /// `waiting` is an outcome or a run.
    pub async fn answer(&self, waiting: &Value, verb: &str, body: Value) -> Replied {
        self.post(&format!("/v1/waits/{}/{verb}", waiting["waiting"]["id"].as_str().unwrap()), body).await
    }
}

#[derive(Debug)]
pub struct Replied {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string, if it is not JSON.
    pub body: Value,
}

impl Replied {
    /// Checks the status, and that the body holds each of `texts`.
    #[track_caller]
    pub fn expect(self, status: u16, texts: &[&str]) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_says(&self.body.to_string(), texts);
        self.body
    }
}

pub async fn send(request: RequestBuilder) -> Replied {
    try_send(request).await.unwrap()
}

pub async fn try_send(request: RequestBuilder) -> reqwest::Result<Replied> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, path) = (request.method().as_str().to_lowercase(), request.url().path().to_owned());
    let response = client.execute(request).await?;
    let (status, headers, text) = (response.status().as_u16(), response.headers().clone(), response.text().await?);
    let replied = Replied { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) };
    if path.starts_with("/v1/") {
        check_against_document(&method, &path, &replied);
    }
    Ok(replied)
}

fn check_against_document(method: &str, path: &str, Replied { status, headers, body }: &Replied) {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<jsonschema::Validator>>>> = LazyLock::new(Mutex::default);
    let fits = |route: &str| {
        // `{path}` stands for any number of parts.
        (route.ends_with("{path}") && path.starts_with("/v1/files/")
            || route.split('/').count() == path.split('/').count())
            && route.split('/').zip(path.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
    };
    let mut routes = OPENAPI["paths"].as_object().unwrap().iter();
    let Some(operation) = routes.find(|(route, _)| fits(route)).and_then(|(_, route)| route.get(method)) else {
        return assert!(matches!(status, 404 | 405), "{method} {path} is served, but not documented");
    };
    let response = &operation["responses"][status.to_string()];
    let response = response["$ref"].as_str().map_or(response, |place| OPENAPI.pointer(&place[1..]).unwrap());
    let is_download = headers.get("content-type").is_some_and(|it| it == "application/octet-stream");
    if method == "head" || *status == 304 || is_download {
        return assert!(response.is_object(), "{method} {path} gave {status}, which is not documented");
    }
    let schema = &response["content"]["application/json"]["schema"];
    assert!(schema.is_object(), "{method} {path} gave {status}, which is not documented: {body}");
    let compile =
        || jsonschema::validator_for(&json!({"allOf": [schema], "components": OPENAPI["components"]})).unwrap().into();
    let validator = COMPILED.lock().unwrap().entry(schema.to_string()).or_insert_with(compile).clone();
    assert!(validator.is_valid(body), "{method} {path} gave a {status} that breaks the document: {body}");
}
