//! wasmtime and its stock WASI alone, with the host's own engine settings: instantiate, call, drop.

use serde_json::Value;
use std::path::Path;
use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre, Linker, ResourceTable, Val};
use wasmtime::{Result, Store, bail, format_err};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

#[expect(dead_code, reason = "only the settings are needed")]
#[path = "../../host/sandbox/engine.rs"]
mod engine;

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

pub struct Bare {
    component: InstancePre<State>,
    /// A plain component's `echo`, or a plugin's `call`.
    export: ComponentExportIndex,
}

impl Bare {
    pub fn load(path: &Path) -> Result<Self> {
        let engine = engine::for_running(engine::slots_for(64))?;
        let component = Component::from_file(&engine, path)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let mut host = linker.instance("witfold:tool/host@0.1.0")?;
        for unused in ["context", "suspend", "ask", "call-tool", "merge-state", "log", "progress"] {
            host.func_new(unused, |_, _, _, _| unreachable!("file operations need no host"))?;
        }
        let provider = component.get_export_index(None, "witfold:tool/provider@0.1.0");
        let export = component.get_export_index(provider.as_ref(), if provider.is_some() { "call" } else { "echo" });
        Ok(Self {
            component: linker.instantiate_pre(&component)?,
            export: export.ok_or_else(|| format_err!("no export"))?,
        })
    }

    pub async fn echo(&self, text: &str) -> Result<String> {
        let (mut store, instance) = self.instantiate(WasiCtx::builder().build()).await?;
        let echo = instance.get_typed_func::<(&str,), (String,)>(&mut store, self.export)?;
        Ok(echo.call_async(&mut store, (text,)).await?.0)
    }

    /// Calls the plugin's tool `run`, with `root` as its workspace.
    pub async fn run(&self, root: &Path, input: &Value) -> Result<Value> {
        let mut wasi = WasiCtx::builder();
        // Its quickest setting: otherwise every operation goes to another thread.
        wasi.allow_blocking_current_thread(true).preopened_dir(root, "/workspace", FsPerms::ReadWrite)?;
        let (mut store, instance) = self.instantiate(wasi.build()).await?;
        let call = instance.get_func(&mut store, self.export).ok_or_else(|| format_err!("no function"))?;
        let (params, mut result) = ([Val::String("run".into()), Val::String(input.to_string())], [Val::Bool(false)]);
        call.call_async(&mut store, &params, &mut result).await?;
        if let [Val::Result(Ok(Some(output)))] = &result
            && let Val::Record(fields) = &**output
            && let Val::String(value) = &fields[0].1
        {
            return Ok(serde_json::from_str(value)?);
        }
        bail!("{result:?}")
    }

    async fn instantiate(&self, wasi: WasiCtx) -> Result<(Store<State>, Instance)> {
        let mut store = Store::new(self.component.engine(), State(wasi, ResourceTable::new()));
        store.set_epoch_deadline(1);
        let instance = self.component.instantiate_async(&mut store).await?;
        Ok((store, instance))
    }
}

pub fn explain(error: wasmtime::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}")
}
