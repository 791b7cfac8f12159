//! Generated from `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "witfold:tool/host.suspend": async | trappable,
        "witfold:tool/host.ask": async | trappable,
        "witfold:tool/host.call-tool": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub(crate) use self::witfold::tool::{host, types};
pub(crate) use dynamic::DynamicToolsIndices as DynamicIndices;

mod dynamic {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "dynamic-tools",
        exports: { default: async },
        with: { "witfold:tool/types": super::witfold::tool::types },
    });
}
