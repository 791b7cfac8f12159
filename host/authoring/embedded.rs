//! The SDKs, templates and examples that the binary carries.
//!
//! No folder here holds a `Cargo.toml`, or `cargo package` would leave it out.

use super::Language;
use anyhow::Context;
use clap::ValueEnum;
use include_dir::{Dir, DirEntry, include_dir};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/wit");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/templates");
static RUST: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/rust/src");
static RUST_MACROS: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/rust/macros");
static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/python/witfold");
static PYTHON_BUILD: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/python/witfold_build");
static TYPESCRIPT: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/typescript/src");
static TYPESCRIPT_TOOLCHAIN: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/typescript/toolchain");
static C: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/c");
static DOCUMENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/guest-examples/documents/src");

/// Outside this repository, the example is a workspace of its own.
const DOCUMENTS_MANIFEST: &str = concat!(
    include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/guest-examples/documents/documents.toml")),
    r#"
[workspace]
exclude = [".witfold-build"]
dependencies.witfold-sdk.path = ".witfold-build/sdk/witfold-sdk"

[profile.release]
lto = true
codegen-units = 1
strip = true
"#
);

macro_rules! repository_file {
    ($path:literal) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))
    };
}

/// A plugin that comes with witfold.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Example {
    /// Runs a model's Python
    Python,
    /// Runs a model's JavaScript
    Javascript,
    /// Reads PDF, Office and HTML files
    Documents,
}

impl Example {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Javascript => "javascript",
            Self::Documents => "documents",
        }
    }

    /// The packages install the binary in `bin/`, and these in `share/` beside it.
    pub(super) fn prebuilt(self) -> Option<PathBuf> {
        let program = std::env::current_exe().and_then(fs::canonicalize).ok()?;
        let file = program.parent()?.parent()?.join(format!("share/witfold/plugins/{}.wasm", self.name()));
        file.is_file().then_some(file)
    }

    /// What to do with it once it is built, where a grant is not all.
    pub(super) fn advice(self) -> Option<&'static str> {
        matches!(self, Self::Documents).then_some(
            "To search and read documents with it, add this to witfold.toml:\n\n  [workspace]\n  reader = \"documents_text\"\n\n\
             To let models call it too, run `witfold grant documents`.",
        )
    }
}

/// Contents by relative path.
#[derive(Default)]
pub(super) struct Files(Vec<(PathBuf, &'static [u8])>);

impl Files {
    /// What goes into a plugin's build folder.
    pub fn sdk(language: Language) -> Self {
        let files = Self::default().folder("wit", &WIT);
        match language {
            Language::Rust => files
                .file("sdk/witfold-sdk/Cargo.toml", repository_file!("sdk/rust/witfold-sdk.toml"))
                .folder("sdk/witfold-sdk/src", &RUST)
                .folder("sdk/witfold-sdk/wit", &WIT)
                .file("sdk/witfold-sdk-macros/Cargo.toml", repository_file!("sdk/rust/witfold-sdk-macros.toml"))
                .folder("sdk/witfold-sdk-macros/src", &RUST_MACROS),
            Language::Python => files.folder("sdk/witfold", &PYTHON).folder("sdk/witfold_build", &PYTHON_BUILD),
            Language::TypeScript => files
                .file("sdk/package.json", repository_file!("sdk/typescript/package.json"))
                .folder("sdk/src", &TYPESCRIPT)
                .folder("sdk/toolchain", &TYPESCRIPT_TOOLCHAIN),
            Language::C => files.folder("sdk", &C),
        }
        .file(".gitignore", b"*\n")
    }

    /// A template's file loses the ending `.in`, which hides it from this repository's tools.
    pub fn template(language: Language) -> Self {
        let all = Self::default().folder("", &TEMPLATES).0.into_iter();
        let own = all.filter_map(|(path, bytes)| {
            let path = path.strip_prefix(language.name()).ok()?.to_str()?;
            Some((path.strip_suffix(".in").unwrap_or(path).into(), bytes))
        });
        Self(own.collect())
    }

    pub fn example(example: Example) -> Self {
        match example {
            Example::Python => Self::default().file("plugin.py", repository_file!("guest-examples/python/plugin.py")),
            Example::Javascript => Self::default()
                .file("plugin.ts", repository_file!("guest-examples/javascript/plugin.ts"))
                .file("package.json", repository_file!("guest-examples/javascript/package.json")),
            Example::Documents => {
                Self::default().file("Cargo.toml", DOCUMENTS_MANIFEST.as_bytes()).folder("src", &DOCUMENTS)
            }
        }
    }

    /// Changes with any of the files at or below a path.
    pub fn digest(&self, under: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        self.0.iter().filter(|(path, _)| path.starts_with(under)).for_each(|file| file.hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    }

    /// An unchanged file is left alone, so that a compiler does not take it for new.
    pub fn write_to(&self, folder: &Path) -> anyhow::Result<()> {
        for (path, bytes) in &self.0 {
            let path = folder.join(path);
            if !fs::read(&path).is_ok_and(|present| present == *bytes) {
                let written =
                    fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, bytes));
                written.with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Removes what another version of witfold left in `folder/sdk`.
    pub fn remove_others_from(&self, folder: &Path) -> anyhow::Result<()> {
        for entry in WalkDir::new(folder.join("sdk")).into_iter().flatten().filter(|it| it.file_type().is_file()) {
            if !self.0.iter().any(|(path, _)| folder.join(path) == entry.path()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn file(mut self, path: impl Into<PathBuf>, bytes: &'static [u8]) -> Self {
        self.0.push((path.into(), bytes));
        self
    }

    fn folder(self, at: &str, folder: &Dir<'static>) -> Self {
        folder.entries().iter().fold(self, |files, entry| match entry {
            DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => files,
            DirEntry::Dir(inner) => files.folder(at, inner),
            DirEntry::File(file) => files.file(Path::new(at).join(file.path()), file.contents()),
        })
    }
}
