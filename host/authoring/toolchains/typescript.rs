//! TypeScript, with esbuild and ComponentizeJS. The SDK's `toolchain/build.ts` does the work.

use super::{Build, Program};
use anyhow::ensure;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

const OLDEST_NODE: u32 = 20;
const GET_NODE: &str = "install Node.js 20 or later, which comes with npm";
const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

pub(super) async fn find(folder: &Path) -> anyhow::Result<String> {
    let version_of = async |name| Program::new(name, folder, GET_NODE).args(["--version"]).run().await;
    let version = version_of("node").await?.stdout;
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok());
    ensure!(major >= Some(OLDEST_NODE), "`node` is {version}; {GET_NODE}");
    version_of("npm").await.map(|_| format!("Node.js {version}"))
}

pub(super) async fn build(build: &Build<'_>) -> anyhow::Result<Vec<u8>> {
    link_toolchain(build).await?;
    if build.folder.join("package.json").exists() {
        let (what, packages) = ("the dependencies in package.json", build.folder.join("node_modules"));
        let install = async || npm(build.folder, &["install"]).await;
        build.install_once(what, &packages, || manifests_in(build.folder), install).await?;
    }

    // Node.js 20 cannot run TypeScript.
    let (script, component) = (build.path("work/build.mjs"), build.path("work/plugin.wasm"));
    let esbuild =
        build.program(build.path("node_modules/.bin/esbuild"), "delete witfold's cache folder and build again");
    let esbuild = esbuild.args(["--bundle", "--packages=external", "--platform=node", "--format=esm"]);
    fs::write(&script, esbuild.args([build.path("sdk/toolchain/build.ts")]).run().await?.stdout)?;
    let printed = build.program("node", GET_NODE).args([&script, &build.path(""), &component]).run().await?;
    build.pass_on(&printed.stderr);
    Ok(fs::read(component)?)
}

/// Through the link, the SDK finds the toolchain's packages and the author's files do not.
async fn link_toolchain(build: &Build<'_>) -> anyhow::Result<()> {
    let pinned = build.path("sdk/toolchain");
    let install = async |folder: &Path| {
        for name in MANIFESTS {
            fs::copy(pinned.join(name), folder.join(name))?;
        }
        npm(folder, &["ci", "--ignore-scripts"]).await
    };
    let toolchain = build.install_for_user("the TypeScript toolchain", &manifests_in(&pinned), install).await?;
    let link = build.path("node_modules");
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    Ok(symlink(toolchain.join("node_modules"), link)?)
}

fn manifests_in(folder: &Path) -> String {
    MANIFESTS.map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default()).concat()
}

async fn npm(folder: &Path, arguments: &[&str]) -> anyhow::Result<()> {
    Program::new("npm", folder, GET_NODE).args(arguments).args(["--prefer-offline", "--no-audit"]).run().await.map(drop)
}
