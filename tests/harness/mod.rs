//! A project folder to test in, and short ways to call and to check.

mod mcp;
mod mock;
mod postgres;
pub mod programs;
mod registry;
mod server;
mod unpacked;
pub mod wat;

pub use mcp::Client;
pub use mock::{CHARSETS, Mock, Received};
pub use postgres::{PgBouncer, Postgres};
pub use registry::{Registry, sha256};
pub use server::{Api, OPENAPI, Replied, Server, send, try_send};
pub use unpacked::Unpacked;

use serde_json::Value;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use witfold::{Answer, Context, Error, ErrorKind, Host, Outcome, Request, Wait};

/// Far longer than anything takes. It only keeps a broken test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A built example or test guest.
pub fn guest(name: &str) -> PathBuf {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| succeed(Command::new(repository().join("scripts/build-guests")).arg("--tests")));
    let example = repository().join(format!("target/examples/{name}.wasm"));
    if example.exists() { example } else { repository().join(format!("target/test-guests/{name}.wasm")) }
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{printed}");
}

/// `full` under `scripts/test --full`, and otherwise `quick`.
pub fn rounds(quick: u32, full: u32) -> u32 {
    if std::env::var_os("WITFOLD_TEST_FULL").is_some() { full } else { quick }
}

/// Runs the same cases every time.
pub fn seeded(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    })
}

pub struct Project {
    dir: TempDir,
    /// The URL that every policy gets, when the tests run on PostgreSQL.
    store: Option<String>,
    /// A program with its arguments, such as `prlimit`, that every command is run through.
    pub wrapper: Vec<String>,
}

impl Project {
    /// A project with this policy and these guests, already compiled.
    pub fn new(policy: &str, guests: &[&str]) -> Self {
        let project = Self::empty();
        project.write("witfold.toml", policy);
        for name in guests {
            project.install(name, &guest(name));
        }
        project
    }

    pub fn empty() -> Self {
        // Beside the compiled guests, so that those can be linked in. The space is on purpose.
        let dir = tempfile::Builder::new().prefix("a project ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(dir.path().join("plugins")).unwrap();
        Self { dir, store: postgres::fresh_schema(), wrapper: Vec::new() }
    }

    /// Adds a plugin along with its machine code, which is compiled once for all tests.
    pub fn install(&self, name: &str, wasm: &Path) {
        static COMPILING: Mutex<()> = Mutex::new(());
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled").join(wasm.file_stem().unwrap());
        let (bytes, copy) = (fs::read(wasm).unwrap(), shared.join("plugins/guest.wasm"));
        {
            let _alone = COMPILING.lock();
            let engine = ["Cargo.lock", "host/sandbox/engine.rs", "host/sandbox/checksum.rs"]
                .map(|file| fs::read(repository().join(file)).unwrap())
                .concat();
            if fs::read(&copy).ok().as_ref() != Some(&bytes)
                || fs::read(shared.join("engine")).ok().as_ref() != Some(&engine)
            {
                let _ = fs::remove_dir_all(&shared);
                fs::create_dir_all(shared.join("plugins")).unwrap();
                fs::write(&copy, &bytes).unwrap();
                succeed(
                    Command::new(env!("CARGO_BIN_EXE_witfold")).arg("--dir").arg(&shared).args(["inspect", "guest"]),
                );
                fs::write(shared.join("engine"), engine).unwrap();
            }
        }
        let cache = self.path(".witfold/cache");
        fs::create_dir_all(&cache).unwrap();
        for file in fs::read_dir(shared.join(".witfold/cache")).unwrap().map(|file| file.unwrap().path()) {
            if file.extension().is_some_and(|extension| extension == "code") {
                let _ = fs::hard_link(&file, cache.join(file.file_name().unwrap()));
            }
        }
        self.write(&format!("plugins/{name}.wasm"), bytes);
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), [contents.as_ref(), self.store_table(path).as_bytes()].concat()).unwrap();
    }

    fn store_table(&self, path: &str) -> String {
        let url = self.store.as_ref().filter(|_| path == "witfold.toml");
        url.map(|url| format!("\n[store]\nurl = '{url}'\nlocal = '.witfold'\n")).unwrap_or_default()
    }

    /// Where the store is, when the tests run on PostgreSQL.
    pub fn postgres_url(&self) -> Option<&str> {
        self.store.as_deref()
    }

    /// Runs a statement that gives one number on the project's store, whichever database that is.
    pub fn sql(&self, statement: &str) -> u32 {
        match &self.store {
            Some(url) => postgres::psql(url, statement).trim().parse().unwrap(),
            None => {
                let database = rusqlite::Connection::open(self.path(".witfold/witfold.db")).unwrap();
                database.query_row(statement, [], |row| row.get(0)).unwrap()
            }
        }
    }

    /// As [`Self::sql`], for a column of text.
    pub fn sql_texts(&self, statement: &str) -> Vec<String> {
        let Some(url) = &self.store else {
            let database = rusqlite::Connection::open(self.path(".witfold/witfold.db")).unwrap();
            let mut statement = database.prepare(statement).unwrap();
            return statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        };
        postgres::psql(url, statement).lines().map(String::from).collect()
    }

    /// On SQLite.
    pub fn execute(&self, statement: &str) {
        rusqlite::Connection::open(self.path(".witfold/witfold.db")).unwrap().execute_batch(statement).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: &str) -> String {
        let text = fs::read_to_string(self.path(path)).unwrap_or_default();
        text.strip_suffix(&self.store_table(path)).unwrap_or(&text).into()
    }

    pub fn audit(&self) -> Vec<Value> {
        self.read(".witfold/audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The files in the project that hold these bytes.
    pub fn files_holding(&self, needle: &str) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.dir()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let holds = |path: &PathBuf| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(needle));
        files.map(walkdir::DirEntry::into_path).filter(holds).collect()
    }

    pub async fn host(&self) -> Host {
        Host::open(self.dir()).await.unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_witfold")]);
        let mut command = Command::new(words.next().unwrap());
        command.current_dir(self.dir()).args(words).args(args).env_remove("WITFOLD_KEY").env_remove("WITFOLD_DIR");
        command.env_remove("OTEL_EXPORTER_OTLP_ENDPOINT");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), "")
    }

    /// What the command prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.cli(&[args, &["--json"]].concat()).json()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        Self::from(child.wait_with_output().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    /// Checks the exit code, and that either stream holds each of `texts`.
    #[track_caller]
    pub fn expect(&self, code: i32, texts: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{self:?}");
        assert_says(&format!("{}{}", self.stdout, self.stderr), texts);
        self
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran =
            Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!ran.stderr.contains("\nthread '"), "the host panicked: {}", ran.stderr);
        ran
    }
}

/// `script` gives the command a terminal.
pub fn on_a_terminal(project: &Project, command: &str, typed: &str) -> Ran {
    let command = format!("{} {command}", shlex::try_quote(env!("CARGO_BIN_EXE_witfold")).unwrap());
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]).current_dir(project.dir());
    script.env("TERM", "xterm");
    Ran::of(script.stdin(Stdio::piped()).stdout(Stdio::piped()), typed)
}

#[track_caller]
pub fn assert_says(message: &str, texts: &[&str]) {
    for text in texts {
        assert!(message.contains(text), "{text:?} is not in: {message}");
    }
}

pub fn tenant(id: &str) -> Context {
    Context::new(id.parse().unwrap())
}

/// Waits for something that happens in the background.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub trait Calls {
    async fn try_as(&self, context: Context, tool: &str, input: Value) -> Outcome;

    async fn reply(&self, wait: &Wait, answer: Answer) -> Outcome;

    async fn try_call(&self, tool: &str, input: Value) -> Outcome {
        self.try_as(Context::default(), tool, input).await
    }

    async fn names(&self) -> Vec<String>;
}

impl Calls for Host {
    async fn try_as(&self, context: Context, tool: &str, input: Value) -> Outcome {
        self.call(Request::new(tool, input).context(context)).await
    }

    async fn reply(&self, wait: &Wait, answer: Answer) -> Outcome {
        self.answer(&wait.id, answer).await.unwrap()
    }

    async fn names(&self) -> Vec<String> {
        self.list().await.into_iter().map(|tool| tool.name).collect()
    }
}

pub trait Expect {
    fn done(self) -> Value;

    /// Checks the kind, and that the message holds each of `texts`.
    fn failed(self, kind: ErrorKind, texts: &[&str]) -> Error;

    fn waiting(self) -> Wait;
}

impl Expect for Outcome {
    #[track_caller]
    fn done(self) -> Value {
        let Self::Done { output, .. } = self else { panic!("not done: {self:?}") };
        output.value
    }

    #[track_caller]
    fn failed(self, kind: ErrorKind, texts: &[&str]) -> Error {
        let Self::Failed { error, .. } = self else { panic!("did not fail: {self:?}") };
        assert_eq!(error.kind, kind, "{error}");
        assert_says(&error.message, texts);
        error
    }

    #[track_caller]
    fn waiting(self) -> Wait {
        let Self::Waiting { waiting, .. } = self else { panic!("not waiting: {self:?}") };
        *waiting
    }
}

pub async fn answer_refused(host: &Host, wait: &Wait, answer: Answer, kind: ErrorKind, texts: &[&str]) {
    let error = host.answer(&wait.id, answer).await.unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    assert_says(&error.message, texts);
}

/// Starts a call, and returns once the tool has reported progress.
pub async fn begin(host: &Host, context: Context, tool: &str, input: Value) -> tokio::task::JoinHandle<Outcome> {
    let (host, began) = (host.clone(), std::sync::Arc::new(tokio::sync::Notify::new()));
    let reporter = began.clone();
    let request = Request::new(tool, input).context(context).on_progress(move |_| reporter.notify_one());
    let call = tokio::spawn(async move { host.call(request).await });
    tokio::time::timeout(PATIENCE, began.notified()).await.unwrap();
    call
}

/// A path under the folder where the official MCP packages are installed.
pub fn test_tool(path: &str) -> PathBuf {
    succeed(&mut Command::new(repository().join("scripts/install-test-tools")));
    repository().join("target/tools").join(path)
}
