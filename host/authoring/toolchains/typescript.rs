//! TypeScript, with esbuild and ComponentizeJS. The SDK's `toolchain/build.ts` does the work.

use super::Build;
use std::fs;
use std::path::Path;

const GET_NODE: &str = "install Node.js 20 or later, which comes with npm";
const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

pub(super) async fn build(build: &Build<'_>) -> anyhow::Result<Vec<u8>> {
    let toolchain = build.path("toolchain");
    fs::create_dir_all(&toolchain)?;
    for name in MANIFESTS {
        fs::copy(build.path("sdk/toolchain").join(name), toolchain.join(name))?;
    }
    install(build, "the TypeScript toolchain", &toolchain, &["ci", "--ignore-scripts"]).await?;
    if build.folder.join("package.json").exists() {
        install(build, "the dependencies in package.json", build.folder, &["install"]).await?;
    }

    // Node.js 20 cannot run TypeScript.
    let (script, component) = (toolchain.join("build.js"), build.path("work/plugin.wasm"));
    let esbuild = build.program(toolchain.join("node_modules/.bin/esbuild"), "delete .witfold-build and build again");
    let esbuild = esbuild.args(["--bundle", "--packages=external", "--platform=node", "--format=esm"]);
    fs::write(&script, esbuild.args([build.path("sdk/toolchain/build.ts")]).run().await?.stdout)?;
    let printed = build.program("node", GET_NODE).args([&script, &build.path(""), &component]).run().await?;
    build.pass_on(&printed.stderr);
    Ok(fs::read(component)?)
}

async fn install(build: &Build<'_>, what: &str, folder: &Path, arguments: &[&str]) -> anyhow::Result<()> {
    let wanted = || MANIFESTS.map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default()).concat();
    let npm = super::Program::new("npm", folder, GET_NODE).args(arguments).args(["--prefer-offline", "--no-audit"]);
    build.install_once(what, &folder.join("node_modules"), wanted, async || npm.run().await.map(drop)).await
}
