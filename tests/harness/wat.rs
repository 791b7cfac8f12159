//! Tiny components that no SDK would build.

use serde_json::{Value, json};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, WorldId};

pub const ALLOCATOR: &str = r#"
    (global $next (mut i32) (i32.const 524288))
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
        (global.get $next)
        (global.set $next (i32.and (i32.add (global.get $next) (i32.add (local.get 3) (i32.const 7))) (i32.const -8))))
    (memory (export "memory") 32)"#;

/// Wraps core functions in a component of the first world in `wit`.
pub fn component(wit: &str, functions: &str) -> Vec<u8> {
    let mut resolve = Resolve::new();
    let package = resolve.push_str("test.wit", wit).unwrap();
    encode(&resolve, resolve.packages[package].worlds[0], &format!("{functions} {ALLOCATOR}"))
}

/// Makes a component of `world` from the contents of a core module.
pub fn encode(resolve: &Resolve, world: WorldId, module: &str) -> Vec<u8> {
    let mut module = wat::parse_str(format!("(module {module})")).unwrap();
    embed_component_metadata(&mut module, resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

/// A plain component whose one function returns this number.
pub fn constant(name: &str, value: u32) -> Vec<u8> {
    component(
        &format!("package lab:constant; world constant {{ export {name}: func() -> u32; }}"),
        &format!("(func (export \"{name}\") (result i32) (i32.const {value}))"),
    )
}

/// A witfold plugin with one tool, `t`, that returns its input.
pub struct Plugin {
    pub version: &'static str,
    pub input_schema: Value,
    pub options: Value,
    pub requests: Value,
    /// Instructions that `describe` runs first.
    pub prelude: &'static str,
}

impl Default for Plugin {
    fn default() -> Self {
        Self {
            version: "0.1.0",
            input_schema: json!({"type": "object"}),
            options: json!({}),
            requests: json!({}),
            prelude: "",
        }
    }
}

impl Plugin {
    pub fn build(self) -> Vec<u8> {
        let Self { version, prelude, .. } = self;
        let mut strings = String::new();
        let mut string = |text: &str| {
            strings.push_str(text);
            [256 + strings.len() - text.len(), text.len()]
        };
        let (name, description, requests) = (string("t"), string("A tool."), string(&self.requests.to_string()));
        let (schema, options) = (string(&self.input_schema.to_string()), string(&self.options.to_string()));
        // The manifest stands at 0 and its one tool at 16.
        let words = [&[16, 1], &requests[..], &name, &description, &schema, &[0, 0, 0], &options].concat();
        let escaped = |bytes: Vec<u8>| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
        let (words, strings) =
            (escaped(words.iter().flat_map(|word| (*word as u32).to_le_bytes()).collect()), escaped(strings.into()));
        let functions = format!(
            r#"(data (i32.const 0) "{words}") (data (i32.const 256) "{strings}")
            (func (export "witfold:tool/provider@{version}#describe") (result i32) {prelude} (i32.const 0))
            (func (export "witfold:tool/provider@{version}#call") (param i32 i32 i32 i32) (result i32)
                (i32.store (i32.const 132) (local.get 2))
                (i32.store (i32.const 136) (local.get 3))
                (i32.const 128))"#
        );
        component(&include_str!("../../wit/tool.wit").replace("@0.1.0", &format!("@{version}")), &functions)
    }
}
