//! Follows `plugins/`. A version that works is served until another has loaded.

use super::Plugin;
use crate::format::snapshot::PluginVersion;
use crate::policy::{HostSettings, Policy, Project};
use crate::sandbox::Sandbox;
use crate::sources::parallel::in_parallel;
use crate::sources::{PathState, Settling};
use crate::support::{blocking, blocking_in_task};
use crate::tool::{Error, ErrorKind, Result, check_name};
use bytesize::ByteSize;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, JoinSet};

/// Several times an interpreter with its libraries.
pub(crate) const MAX_FILE_SIZE: ByteSize = ByteSize::mib(256);
/// The cache's note of each file's digest, which saves a warm start from reading any plugin.
const DIGESTS: &str = "digests";
/// For a load that failed through no fault of the file, as on a full disk.
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Or this many times as long as its tries have taken, so that a file that kills the compiler is tried ever more rarely.
const REST_FACTOR: u32 = 4;

/// What is known of one file.
#[derive(Clone, Default)]
pub(crate) struct Slot {
    pub serving: Option<Arc<Plugin>>,
    /// Why the file as it is now does not load.
    pub error: Option<Error>,
    /// Whether the file as it is now has yet to be tried.
    pub is_loading: bool,
}

pub(crate) struct Folder {
    path: PathBuf,
    sandbox: Arc<Sandbox>,
    files: BTreeMap<String, Followed>,
    loads: JoinSet<Result<Plugin>>,
    /// Files are read one at a time, so that a full folder is never in memory at once.
    reading: Arc<Mutex<()>>,
    digests: BTreeMap<String, (PathState, String)>,
}

struct Followed {
    slot: Slot,
    wasm: Settling,
    wit: Settling,
    tried: Option<Attempt>,
    retry_at: Option<Instant>,
    load: Option<AbortHandle>,
    load_began: Instant,
    /// In all loads of the file as it is now.
    time_spent: Duration,
}

impl Followed {
    /// Serves the pinned version from the cache, where the file gave another or none. An update leaves its
    /// version there, so the file and the pin can change at different moments. Returns whether the slot changed.
    fn follow_pin(&mut self, sandbox: &Arc<Sandbox>, name: &str, pin: Option<&str>) -> bool {
        let Some(digest) = pin.map(str::to_ascii_lowercase) else { return false };
        let is_astray = self.slot.serving.as_ref().map_or(self.slot.error.is_some(), |it| it.version.digest != digest);
        if is_astray
            && sandbox.cache.wasm_path(&digest).exists()
            && let Some(plugin) = Plugin::cached(sandbox, &PluginVersion { name: name.into(), digest }, None)
        {
            self.slot.serving = Some(plugin.into());
            return true;
        }
        false
    }
}

/// All that the result of loading depends on.
#[derive(Clone, PartialEq)]
struct Attempt {
    wasm: PathState,
    wit: PathState,
    pin: Option<String>,
    /// A change of these makes a failed load worth another try.
    limits: (HostSettings, ByteSize),
}

impl Folder {
    pub fn new(project: &Project, sandbox: Arc<Sandbox>) -> Self {
        let digests = sandbox.cache.note(DIGESTS).unwrap_or_default();
        Self {
            path: project.plugins(),
            sandbox,
            files: BTreeMap::new(),
            loads: JoinSet::new(),
            reading: Arc::default(),
            digests,
        }
    }

    pub fn slots(&self) -> BTreeMap<String, Slot> {
        self.files.iter().map(|(name, file)| (name.clone(), file.slot.clone())).collect()
    }

    /// When a file that is still changing may have settled.
    pub fn next_look(&self) -> Option<Instant> {
        self.files.values().flat_map(|file| [file.wasm.next_look(), file.wit.next_look()]).flatten().min()
    }

    /// Looks at every file, and starts loading what has changed. Returns whether any slot did.
    pub fn scan(&mut self, policy: &Arc<Policy>) -> bool {
        // A folder that cannot be read just now has not lost its plugins.
        let Ok(listed) = list(&self.path) else { return false };
        let present = listed.iter().filter_map(|file| file.strip_suffix(".wasm"));
        let names: HashSet<String> = present.chain(self.files.keys().map(String::as_str)).map(String::from).collect();
        let names = Vec::from_iter(names);
        let survey = |names: &[String]| Vec::from_iter(names.iter().map(|name| self.survey(name, &listed, policy)));
        // The first call waits for the first scan.
        let found = if self.files.is_empty() { in_parallel(&names, || survey) } else { vec![survey(&names)] };
        let files = names.into_iter().zip(found.into_iter().flatten());
        files.fold(false, |changed, (name, (attempt, cached))| self.look_at(name, attempt, cached, policy) | changed)
    }

    /// The file as it is now, and its plugin if that is new here and the cache has it.
    fn survey(&self, name: &str, listed: &HashSet<String>, policy: &Policy) -> (Attempt, Option<Plugin>) {
        let wit = format!("{name}.wit");
        let attempt = Attempt {
            wasm: PathState::of(&self.path.join(format!("{name}.wasm"))),
            wit: if listed.contains(&wit) { PathState::of(&self.path.join(wit)) } else { PathState::default() },
            pin: policy.plugin(name).sha256.clone(),
            limits: (policy.host, policy.limits(Some(name)).memory),
        };
        let is_tried = self.files.get(name).is_some_and(|file| file.tried.as_ref() == Some(&attempt));
        let known =
            self.digests.get(name).filter(|(stamp, _)| !is_tried && *stamp == attempt.wasm && !attempt.wit.exists());
        let cached =
            known.filter(|(_, digest)| self.sandbox.cache.wasm_path(digest).exists()).and_then(|(_, digest)| {
                policy.plugin(name).check_pin(digest).ok()?;
                Plugin::cached(&self.sandbox, &PluginVersion { name: name.into(), digest: digest.clone() }, None)
            });
        (attempt, cached)
    }

    fn look_at(&mut self, name: String, attempt: Attempt, cached: Option<Plugin>, policy: &Arc<Policy>) -> bool {
        let is_new = !self.files.contains_key(&name);
        if is_new && !attempt.wasm.exists() {
            return false;
        }
        let file = self.files.entry(name.clone()).or_insert_with(|| Followed {
            slot: Slot { is_loading: true, ..Slot::default() },
            wasm: Settling::new(attempt.wasm),
            wit: Settling::new(attempt.wit),
            tried: None,
            retry_at: None,
            load: None,
            load_began: Instant::now(),
            time_spent: Duration::ZERO,
        });
        let has_switched = file.follow_pin(&self.sandbox, &name, attempt.pin.as_deref());
        let is_retry = file.retry_at.take_if(|at| *at <= Instant::now()).is_some();
        if !(file.wasm.has_settled(attempt.wasm) & file.wit.has_settled(attempt.wit))
            || file.tried.as_ref() == Some(&attempt) && !is_retry
        {
            return is_new || has_switched;
        }
        file.load.take().inspect(AbortHandle::abort);
        if !attempt.wasm.exists() {
            self.files.remove(&name);
            return true;
        }
        match cached {
            Some(plugin) => file.slot = Slot { serving: Some(plugin.into()), ..Slot::default() },
            None => {
                if file.tried.as_ref() != Some(&attempt) {
                    (file.slot.is_loading, file.slot.error, file.retry_at) = (true, None, None);
                    file.time_spent = Duration::ZERO;
                }
                file.load_began = Instant::now();
                let path = self.path.join(format!("{name}.wasm"));
                file.load = Some(self.loads.spawn(load(
                    self.sandbox.clone(),
                    self.reading.clone(),
                    name,
                    path,
                    attempt.wasm,
                    policy.clone(),
                )));
            }
        }
        file.tried = Some(attempt);
        true
    }

    /// Only a shortcut: without it the next start hashes the files again.
    pub fn note_digests(&mut self) {
        self.digests.retain(|name, _| self.files.contains_key(name));
        let _ = blocking(|| self.sandbox.cache.set_note(DIGESTS, &self.digests));
    }

    pub fn is_loading(&self) -> bool {
        !self.loads.is_empty()
    }

    /// Resolves when a load has ended and its slot has changed. Cancelling it loses nothing.
    pub async fn loaded(&mut self) {
        loop {
            let (id, result) = match self.loads.join_next_with_id().await {
                Some(Ok(ended)) => ended,
                Some(Err(error)) => {
                    (error.id(), Err(ErrorKind::Crashed.because(format!("loading it failed: {error}"))))
                }
                None => std::future::pending().await,
            };
            let mut files = self.files.iter_mut();
            let Some((name, file)) = files.find(|(_, file)| file.load.as_ref().is_some_and(|load| load.id() == id))
            else {
                continue;
            };
            (file.load, file.slot.is_loading) = (None, false);
            match result {
                Err(error) => {
                    file.time_spent += file.load_began.elapsed();
                    let rest = RETRY_AFTER.max(file.time_spent * REST_FACTOR);
                    file.retry_at = (error.kind == ErrorKind::Busy).then(|| Instant::now() + rest);
                    file.slot.error = Some(error);
                    let pin = file.tried.as_ref().and_then(|attempt| attempt.pin.clone());
                    file.follow_pin(&self.sandbox, name, pin.as_deref());
                }
                Ok(plugin) => {
                    let stamp = file.tried.as_ref().map(|attempt| attempt.wasm).unwrap_or_default();
                    self.digests.insert(name.clone(), (stamp, plugin.version.digest.clone()));
                    (file.slot.serving, file.slot.error) = (Some(plugin.into()), None);
                }
            }
            return;
        }
    }
}

/// Hidden files are editors' and copying tools' own.
fn list(folder: &Path) -> io::Result<HashSet<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(HashSet::new()),
        entries => {
            let names = entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            names.filter(|name| !name.as_ref().is_ok_and(|name| name.starts_with('.'))).collect()
        }
    }
}

async fn load(
    sandbox: Arc<Sandbox>,
    reading: Arc<Mutex<()>>,
    name: String,
    path: PathBuf,
    stamp: PathState,
    policy: Arc<Policy>,
) -> Result<Plugin> {
    check_name(&name).map_err(|error| error.about("rename the file"))?;
    let digest = {
        let _alone = reading.lock().await;
        blocking_in_task(|| sandbox.cache.keep(&read_file(&path)?)).await?
    };
    if PathState::of(&path) != stamp {
        return Err(ErrorKind::Busy.because("it changed while it was read"));
    }
    policy.plugin(&name).check_pin(&digest)?;
    let wit = Some(path.with_extension("wit")).filter(|wit| wit.exists()).map(|wit| read_file(&wit)).transpose()?;
    let wit = wit.map(|wit| String::from_utf8_lossy(&wit).into_owned());
    Plugin::load(&sandbox, PluginVersion { name, digest }, wit, &policy).await
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |why: &dyn std::fmt::Display| {
        ErrorKind::InvalidInput.because(format!("it cannot be read: {why}; mend or remove it"))
    };
    match path.metadata().map_err(|error| unreadable(&error))? {
        found if !found.is_file() => Err(unreadable(&"it is not a regular file")),
        found if found.len() > MAX_FILE_SIZE.as_u64() => {
            Err(unreadable(&format_args!("it is larger than {MAX_FILE_SIZE}")))
        }
        _ => fs::read(path).map_err(|error| Error::shortage(&error).unwrap_or_else(|| unreadable(&error))),
    }
}
