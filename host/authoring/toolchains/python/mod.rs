//! Python. componentize-py links an interpreter with the SDK, which is slow and so is done once for each user.
//! A build then only has that interpreter load the plugin, and keeps the memory that results.

mod carried;
mod interpreter;
mod snapshot;

use super::{Build, RECEIPT, users_folder};
use crate::authoring::Language;
use crate::authoring::embedded::Files;
use crate::authoring::program::Program;
use crate::support::blocking;
use anyhow::{Context, anyhow};
use interpreter::Interpreter;
use serde::Deserialize;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The SDK's installer uses pip's internals. pytz has the time zones in the form that all libraries read.
const TOOLCHAIN: [&str; 3] = ["componentize-py==0.25.1", "pip==25.2", "pytz==2026.6"];
const WORLD: &str = "witfold:python/plugin";
const DYNAMIC_WORLD: &str = "witfold:python/dynamic-plugin";
const PACKAGES: &str = "packages/lib/site-packages";
/// The SDK says this of a native module that a package lacks.
const NOT_BUILT: &str = "could not be built for WebAssembly";
const GET_PYTHON: &str =
    "install Python 3.11 or later and pip, as with `apt install python3-pip` or `brew install python`";

#[derive(Default, Deserialize)]
#[serde(default)]
struct PyProject {
    project: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    dependencies: Vec<String>,
}

struct Python<'a> {
    build: &'a Build<'a>,
    toolchain: PathBuf,
}

pub(super) async fn find(folder: &Path) -> anyhow::Result<String> {
    let python = || Program::new("python3", folder, GET_PYTHON);
    let version = python().args(["--version"]).run().await?.stdout;
    // No older one has `-P`.
    python().args(["-P", "-c", ""]).run().await.map_err(|_| anyhow!("`python3` is {version}; {GET_PYTHON}"))?;
    // The toolchain has a pip of its own.
    if users_folder(&TOOLCHAIN.join(" "))?.join(RECEIPT).exists() {
        return Ok(version);
    }
    let pip = python().args(["-P", "-c", "import pip"]).run().await;
    pip.map(|_| version).map_err(|_| {
        anyhow!("the build needs `python3` with pip; in a virtual environment run `python3 -m ensurepip`, or else {GET_PYTHON}")
    })
}

pub(super) async fn build(build: &Build<'_>) -> anyhow::Result<Vec<u8>> {
    let dependencies = dependencies(build.folder).context("cannot read pyproject.toml")?;
    let python = Python::install(build).await?;
    python.install_packages(&dependencies).await?;
    let files = tempfile::tempdir()?;
    carried::copy(build.folder, files.path())?.iter().for_each(|line| build.pass_on(line));
    let built = match python.load_plugin(WORLD, files.path()).await {
        // Only loading a plugin shows that it has dynamic tools. The SDK then fails, naming their world.
        Err(error) if error.to_string().contains(DYNAMIC_WORLD) => {
            python.load_plugin(DYNAMIC_WORLD, files.path()).await
        }
        built => built,
    };
    if built.as_ref().is_err_and(|error| error.to_string().contains(NOT_BUILT)) {
        // The author may now install the compiler that was missing.
        fs::remove_dir_all(build.path("packages"))?;
    }
    built
}

fn dependencies(folder: &Path) -> anyhow::Result<Vec<String>> {
    match fs::read_to_string(folder.join("pyproject.toml")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        text => Ok(toml::from_str::<PyProject>(&text?)?.project.dependencies),
    }
}

impl<'a> Python<'a> {
    async fn install(build: &'a Build<'a>) -> anyhow::Result<Self> {
        let fill = async |folder: &Path| {
            let pip = build.program("python3", GET_PYTHON).args(["-m", "pip", "install", "--quiet", "--no-compile"]);
            pip.args(["--target".as_ref(), folder]).args(TOOLCHAIN).run().await.map(drop)
        };
        Ok(Self { build, toolchain: build.install_for_user("the Python toolchain", &TOOLCHAIN.join(" "), fill).await? })
    }

    /// Runs a module of the SDK's `witfold_build`.
    fn script(&self, name: &str) -> Program {
        let python = self.build.program("python3", GET_PYTHON).env("WITFOLD_TOOLCHAIN", &self.toolchain);
        python.env("PYTHONPATH", self.build.path("sdk")).args(["-P", "-m", &format!("witfold_build.{name}")])
    }

    async fn install_packages(&self, dependencies: &[String]) -> anyhow::Result<()> {
        let (all, packages) = (self.build.path("packages"), self.build.path(PACKAGES));
        let clear = || fs::create_dir_all(&all).and_then(|()| fs::remove_dir_all(&all));
        if dependencies.is_empty() {
            return Ok(clear().and_then(|()| fs::create_dir_all(&packages))?);
        }
        let what = dependencies.join(", ");
        let recipe = format!("{what} {}", sdk_digest("sdk/witfold_build"));
        let install = async || {
            clear().and_then(|()| fs::create_dir_all(&packages))?;
            let printed = self.script("install").args([&packages]).args(dependencies).run().await;
            self.build.pass_on(&printed.context("cannot install the dependencies")?.stdout);
            Ok(())
        };
        self.build.install_once(&what, &all, || recipe.clone(), install).await
    }

    /// The interpreter for this world and the packages' native modules, and its folder.
    async fn interpreter(&self, world: &str) -> anyhow::Result<(Interpreter, PathBuf)> {
        let engine = interpreter::engine()?;
        let native_modules = fs::read_to_string(self.build.path(PACKAGES).join(".linked")).unwrap_or_default();
        let recipe = format!("{TOOLCHAIN:?} {world} {} {} {native_modules}", sdk_digest(""), interpreter::tag(&engine));
        let link = async |folder: &Path| {
            self.script("link").args([world]).args([&self.build.path(""), folder]).run().await?;
            let driver = fs::read_to_string(self.build.path("sdk/witfold_build/driver.wat"))?;
            blocking(|| Interpreter::prepare(&engine, folder, &driver))
        };
        let folder = self.build.install_for_user("the Python interpreter", &recipe, link).await?;
        Ok((Interpreter::open(&engine, &folder)?, folder))
    }

    async fn load_plugin(&self, world: &str, files: &Path) -> anyhow::Result<Vec<u8>> {
        let (interpreter, linked) = self.interpreter(world).await?;
        let (packages, packed) = (self.build.path(PACKAGES), self.build.path("packages/packed"));
        let (library, zones) = (linked.join("library"), self.toolchain.join("pytz/zoneinfo"));
        let sources = [(&*library, "/python"), (&zones, "/usr/share/zoneinfo"), (&packages, "/1")];
        let pack = async |step: &str, folder: &Path| {
            fs::create_dir_all(folder)?;
            interpreter.start(&sources, folder).await?.run(step).await
        };
        let recipe = format!("{TOOLCHAIN:?} {}", sdk_digest("sdk/witfold/guest/packing.py"));
        let pack_library = async |folder: &Path| pack("pack_library", folder).await;
        let packed_library = self.build.install_for_user("Python's standard library", &recipe, pack_library).await?;
        if fs::read_dir(&packages)?.next().is_some() {
            let pack_packages = async || pack("pack_packages", &packed).await;
            self.build.install_once("the dependencies' bytecode", &packed, || recipe.clone(), pack_packages).await?;
        }

        fs::create_dir_all(&packed)?;
        let sources = [(&*packed_library, "/packed/library"), (&packed, "/packed/packages"), (files, "/plugin")];
        let scratch = tempfile::tempdir()?;
        let mut loading = interpreter.start(&sources, scratch.path()).await?;
        loading.run("load").await?;
        let component = loading.snapshot().await?;
        // What this imports must not stay in the plugin.
        loading.run("check").await?;
        Ok(component)
    }
}

fn sdk_digest(under: &str) -> String {
    Files::sdk(Language::Python).digest(under.as_ref())
}
