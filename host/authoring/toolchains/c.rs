//! C, with clang. The bindings and the component are made here.

use super::{Build, Program};
use anyhow::{Context, anyhow};
use std::path::{Path, PathBuf};
use std::{env, fs};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::Resolve;
use wit_component::ComponentEncoder;

const GET_CLANG: &str = "set WASI_SDK_PATH to an unpacked wasi-sdk, or run \
    `apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32`";
const FLAGS: [&str; 9] = [
    "--target=wasm32-wasi",
    "-mexec-model=reactor",
    "-O2",
    "-Wall",
    "-D_GNU_SOURCE",
    // Below the data, a stack that overflows traps instead of overwriting it.
    "-Wl,--stack-first",
    "-Wl,-z,stack-size=1048576",
    "-Wl,--strip-debug",
    "-Wl,--wrap=rand,--wrap=srand",
];

pub(super) async fn find(folder: &Path) -> anyhow::Result<String> {
    let version = clang(folder).args(["--version"]).run().await?.stdout;
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("empty.c"), "#include <stdlib.h>")?;
    let linked = clang(scratch.path()).args(&FLAGS[..2]).args(["empty.c"]).run().await;
    linked.map(|_| version).map_err(|_| anyhow!("clang cannot link a program for WASI; {GET_CLANG}"))
}

fn clang(folder: &Path) -> Program {
    let clang = env::var_os("WASI_SDK_PATH").map_or("clang-19".into(), |sdk| Path::new(&sdk).join("bin/clang"));
    Program::new(clang, folder, GET_CLANG)
}

pub(super) async fn build(build: &Build<'_>) -> anyhow::Result<Vec<u8>> {
    let (sdk, work, module) = (build.path("sdk"), build.path("work"), build.path("work/plugin.wasm"));
    let generated = generate_bindings(&build.path("wit"), &work)?;
    let printed = clang(build.folder)
        .args(FLAGS)
        .args([Path::new("-I"), &sdk, Path::new("-I"), &work, Path::new("-o"), &module])
        .args(c_files(build.folder)?.iter().map(|name| Path::new(".").join(name)))
        .args(c_files(&sdk)?.iter().map(|name| sdk.join(name)))
        .args(generated)
        .run()
        .await?;
    build.pass_on(&printed.stderr);
    ComponentEncoder::default()
        .module(&fs::read(module)?)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
        .context("cannot make a component of what clang built")
}

/// Returns the files that clang takes.
fn generate_bindings(wit: &Path, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (mut resolve, mut files) = (Resolve::default(), Files::default());
    let (package, _) = resolve.push_dir(wit)?;
    let world = resolve.select_world(&[package], Some("plugin"))?;
    let options = wit_bindgen_c::Opts { rename_world: Some("witfold_bindings".into()), ..Default::default() };
    options.build().generate(&mut resolve, world, &mut files)?;
    files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?;
    Ok(files.iter().filter(|(name, _)| !name.ends_with(".h")).map(|(name, _)| folder.join(name)).collect())
}

fn c_files(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect::<anyhow::Result<Vec<PathBuf>>>()?;
    names.retain(|name| name.extension().is_some_and(|extension| extension == "c"));
    names.sort();
    Ok(names)
}
