//! The languages that have an SDK.

use clap::ValueEnum;
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Language {
    Rust,
    Python,
    #[value(name = "typescript")]
    TypeScript,
    C,
}

impl Language {
    /// As `--lang` takes it.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no language is hidden").get_name().into()
    }

    /// The version of the compiler or interpreter that a build in `folder` would use, or how to get one.
    pub async fn find_toolchain(self, folder: &Path) -> anyhow::Result<String> {
        super::toolchains::find(self, folder).await
    }

    /// The file that an author starts in.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::TypeScript => "plugin.ts",
            Self::C => "plugin.c",
        }
    }

    /// `None` if the folder holds no plugin.
    pub(super) fn of(folder: &Path) -> Option<Self> {
        Self::value_variants().iter().copied().find(|language| match language {
            Self::Rust => fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.contains("witfold-sdk")),
            _ => folder.join(language.main_file()).is_file(),
        })
    }
}
