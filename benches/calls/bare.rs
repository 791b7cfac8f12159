//! wasmtime alone, with the host's own engine settings: instantiate, call, drop.

use std::path::Path;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, ResourceTable};
use wasmtime::{Result, Store, format_err};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

#[path = "../../host/sandbox/engine.rs"]
mod engine;

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

pub struct Echo {
    component: InstancePre<State>,
    export: ComponentExportIndex,
}

impl Echo {
    pub fn load(path: &Path) -> Result<Self> {
        let engine = engine::for_running(64, 0)?;
        let component = Component::from_file(&engine, path)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let export = component.get_export_index(None, "echo").ok_or_else(|| format_err!("no echo"))?;
        Ok(Self { component: linker.instantiate_pre(&component)?, export })
    }

    pub async fn call(&self, text: &str) -> Result<String> {
        let mut store = Store::new(self.component.engine(), State(WasiCtx::builder().build(), ResourceTable::new()));
        store.set_epoch_deadline(1);
        let instance = self.component.instantiate_async(&mut store).await?;
        let echo = instance.get_typed_func::<(&str,), (String,)>(&mut store, self.export)?;
        Ok(echo.call_async(&mut store, (text,)).await?.0)
    }
}
