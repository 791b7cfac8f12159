//! What a component exports, read from its types without running it. This runs in the compiler's
//! process.

mod docs;
mod shape;

pub(crate) use shape::{Member, Shape};

use anyhow::{Context, bail};
use docs::Docs;
use serde::{Deserialize, Serialize};
use wasmparser::{Parser, Payload};
use wit_parser::decoding::{DecodedWasm, decode};
use wit_parser::{FunctionKind, Resolve, WorldItem};

/// The newest `witfold:tool` that this host implements.
const CONTRACT: (u64, u64, u64) = (0, 1, 0);

#[derive(Serialize, Deserialize)]
pub(crate) enum Outline {
    /// It exports `witfold:tool`, and describes itself.
    Plugin {
        is_dynamic: bool,
    },
    Plain(Exports),
}

/// What a component with no manifest offers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Exports {
    pub functions: Vec<Function>,
    /// The exported name of `wasi:cli/run`, if it is a command.
    pub command: Option<String>,
    pub skipped: Vec<Skipped>,
}

/// An exported function whose parameters and result JSON can carry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Function {
    /// The interface as it is exported, such as `lab:probe/math@1.0.0`.
    pub interface: Option<String>,
    pub name: String,
    /// The interface's own name and the function's, in a tool's spelling.
    pub tool_name: String,
    pub docs: Option<String>,
    pub params: Vec<Member>,
    pub result: Option<Shape>,
}

/// An export that is not served as a tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    /// The export.
    pub name: String,
    /// Why it cannot be a tool.
    pub reason: String,
}

pub(super) fn read(mut wasm: Vec<u8>, wit: Option<&str>) -> anyhow::Result<Outline> {
    if !Parser::is_component(&wasm) {
        bail!("it is not a WebAssembly component; replace it with the .wasm file that a build gives, or remove it");
    }
    let damaged = "it is no valid component, and may be damaged or only half copied; copy or build it again";
    if let Some(name) = use_of_wasi_0_3(&wasm) {
        bail!(
            "it was built for WASI 0.3, as it uses {name}, and this host runs WASI 0.2; build it for that, as with Rust's target wasm32-wasip2"
        );
    }
    let embedded = Docs::take_from(&mut wasm).context(damaged)?;
    let docs = wit.map_or(Ok(embedded), Docs::from_source)?;
    let DecodedWasm::Component(resolve, world) = decode(&wasm).context(damaged)? else {
        bail!("it is a WIT package, which has types but no code; replace it with a component that is built from it");
    };
    let world = &resolve.worlds[world];
    for item in world.imports.values() {
        contract_interface(&resolve, item)?;
    }
    let mut exports = Exports::default();
    for (key, item) in &world.exports {
        if contract_interface(&resolve, item)? == Some("provider") {
            let is_dynamic =
                world.exports.values().any(|item| matches!(contract_interface(&resolve, item), Ok(Some("dynamic"))));
            return Ok(Outline::Plugin { is_dynamic });
        }
        let export = resolve.name_world_key(key);
        if export.starts_with("wasi:cli/run@0.2.") {
            exports.command = Some(export);
            continue;
        }
        let (interface, exported) = match item {
            WorldItem::Function(function) => (None, vec![function]),
            WorldItem::Interface { id, .. } => {
                let found = &resolve.interfaces[*id];
                (Some((export.as_str(), found.name.as_deref().unwrap_or(&export))), found.functions.values().collect())
            }
            WorldItem::Type { .. } => continue,
        };
        for function in exported {
            match read_function(&resolve, &docs, interface, function) {
                Ok(function) => exports.functions.push(function),
                Err(reason) => {
                    let name =
                        interface.map_or(function.name.clone(), |(export, _)| format!("{export}#{}", function.name));
                    exports.skipped.push(Skipped { name, reason: reason.into() });
                }
            }
        }
    }
    Ok(Outline::Plain(exports))
}

/// The first interface of WASI 0.3 that it imports or exports. Its types may be ones that cannot be read here.
fn use_of_wasi_0_3(wasm: &[u8]) -> Option<&str> {
    // What a component inside it uses, another there may provide.
    let mut depth = 0;
    let outer = Parser::new(0).parse_all(wasm).map_while(Result::ok).filter(|payload| {
        depth += i32::from(matches!(payload, Payload::Version { .. })) - i32::from(matches!(payload, Payload::End(_)));
        depth == 1
    });
    let mut names = outer.flat_map(|payload| match payload {
        Payload::ComponentImportSection(all) => all.into_iter().map_while(Result::ok).map(|it| it.name.name).collect(),
        Payload::ComponentExportSection(all) => all.into_iter().map_while(Result::ok).map(|it| it.name.name).collect(),
        _ => Vec::new(),
    });
    names.find(|name| name.starts_with("wasi:") && name.contains("@0.3."))
}

/// The item's name if it is an interface of `witfold:tool`, in a version that this host serves.
fn contract_interface<'r>(resolve: &'r Resolve, item: &WorldItem) -> anyhow::Result<Option<&'r str>> {
    let WorldItem::Interface { id, .. } = item else { return Ok(None) };
    let interface = &resolve.interfaces[*id];
    let package = interface.package.map(|package| &resolve.packages[package].name);
    let Some(package) = package.filter(|package| package.namespace == "witfold" && package.name == "tool") else {
        return Ok(None);
    };
    let (major, minor, patch) = CONTRACT;
    match &package.version {
        Some(v) if (v.major, v.minor) == (major, minor) && v.patch <= patch && v.pre.is_empty() => {
            Ok(interface.name.as_deref())
        }
        _ => bail!(
            "it was built for {package}, and this host serves witfold:tool@{major}.{minor}.{patch}; upgrade witfold, or rebuild the plugin"
        ),
    }
}

/// `interface` is its exported name and its own.
fn read_function(
    resolve: &Resolve,
    docs: &Docs,
    interface: Option<(&str, &str)>,
    function: &wit_parser::Function,
) -> Result<Function, &'static str> {
    let (export, owner) = interface.unzip();
    match function.kind {
        FunctionKind::Freestanding => {}
        FunctionKind::AsyncFreestanding => return Err("it is async, which needs WASI 0.3"),
        _ => return Err("it belongs to a resource, and no resource outlives a call"),
    }
    if matches!((export, function.name.as_str()), (Some("exports"), "init") | (None, "wizer-initialize")) {
        return Err("it is the toolchain's own start-up function");
    }
    if export.is_some_and(|export| export.starts_with("wasi:")) {
        return Err("it is a WASI entry point, not a function of the component's own");
    }
    let mut reader = shape::Reader::new(resolve, docs);
    let params = function.params.iter().map(|param| reader.member(&param.name, None, Some(&param.ty)));
    Ok(Function {
        params: params.collect::<Result<_, _>>()?,
        result: function.result.as_ref().map(|result| reader.shape(result)).transpose()?,
        interface: export.map(String::from),
        tool_name: owner.into_iter().chain([function.name.as_str()]).collect::<Vec<_>>().join("_").replace('-', "_"),
        docs: docs.of_function(owner, &function.name),
        name: function.name.clone(),
    })
}
