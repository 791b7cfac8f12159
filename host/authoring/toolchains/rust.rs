//! Rust, with cargo.

use super::{Build, Program};
use anyhow::{Context, ensure};
use serde_json::Value;
use std::fs;
use std::path::Path;

const TARGET: &str = "wasm32-wasip2";
const GET_RUST: &str = "install Rust with rustup";

pub(super) async fn find(folder: &Path) -> anyhow::Result<String> {
    let program = |name| Program::new(name, folder, GET_RUST);
    let library = program("rustc").args(["--print", "target-libdir", "--target", TARGET]).run().await?;
    ensure!(
        Path::new(&library.stdout).is_dir(),
        "the build needs Rust's {TARGET} target; run `rustup target add {TARGET}`"
    );
    Ok(program("cargo").args(["--version"]).run().await?.stdout)
}

pub(super) async fn build(build: &Build<'_>) -> anyhow::Result<Vec<u8>> {
    find(build.folder).await?;
    let arguments = ["build", "--quiet", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"];
    let printed = build.program("cargo", GET_RUST).args(arguments).run().await?;
    build.pass_on(&printed.stderr);
    let component = printed.stdout.lines().rev().find_map(component_named_in);
    Ok(fs::read(component.context(r#"cargo made no component; set crate-type = ["cdylib"] under [lib]"#)?)?)
}

fn component_named_in(message: &str) -> Option<String> {
    let message: Value = serde_json::from_str(message).ok()?;
    message["filenames"].as_array()?.iter().filter_map(Value::as_str).find(|it| it.ends_with(".wasm")).map(Into::into)
}
