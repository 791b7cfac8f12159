//! The added code. A stub passes its position to the forwarder for its signature, which has the library's
//! filler look up the real function, puts that in the stub's slot, and jumps to it.

use super::additions::Additions;
use super::module::Module;
use anyhow::{Result, ensure};
use std::collections::HashMap;
use wasm_encoder::{ConstExpr, Elements, ExportKind, FuncType, InstructionSink, RefType, TableType, ValType};

const SHARED_TABLE: u32 = 0;
/// One slot, through which the owner reaches the library that is instantiated after it.
const FILLER_TABLE: u32 = 1;
const PRIVATE_TABLE: u32 = 2;
pub(super) const FILLER_NAME: &str = "witfold:filler";

pub(super) fn for_library(library: &Module) -> Result<Vec<u8>> {
    let (mut add, (_, functions)) = (Additions::default(), &library.segments[0]);
    add.imports.import(FILLER_NAME, FILLER_NAME, table_of(1));
    add.tables.table(table_of(functions.len() as u64));
    let ty = add.ty(library, &FuncType::new([ValType::I32], [ValType::FUNCREF]));
    let filler = add.function(library, ty, |code| _ = code.local_get(0).table_get(PRIVATE_TABLE));
    // In this order: wasmtime is lazy only until it meets a segment for an imported table.
    add.segments.active(Some(PRIVATE_TABLE), &ConstExpr::i32_const(0), Elements::Functions(functions.into()));
    add.segments.active(Some(FILLER_TABLE), &ConstExpr::i32_const(0), Elements::Functions(vec![filler].into()));
    add.apply(library)
}

pub(super) fn for_owner(owner: &Module, library: &Module, start: i32) -> Result<Vec<u8>> {
    let (mut add, mut forwarders, mut stubs) = (Additions::default(), HashMap::new(), Vec::new());
    add.tables.table(table_of(1));
    add.exports.export(FILLER_NAME, ExportKind::Table, FILLER_TABLE);
    let filler_type = add.ty(owner, &FuncType::new([ValType::I32], [ValType::FUNCREF]));
    for (position, &function) in (0..).zip(&library.segments[0].1) {
        let signature = &library.types[library.functions[function as usize] as usize];
        let mut values = signature.params().iter().chain(signature.results());
        ensure!(!values.any(|it| it.is_reference_type()), "a type may mean something else in the owner");
        let (signature, arity) = (FuncType::try_from(signature.clone())?, signature.params().len() as u32);
        let pass_arguments = |code: &mut InstructionSink| (0..arity).for_each(|local| _ = code.local_get(local));
        let &mut (ty, forwarder) = forwarders.entry(signature).or_insert_with_key(|signature| {
            let with_position = [signature.params(), &[ValType::I32]].concat();
            let forwarder_type = add.ty(owner, &FuncType::new(with_position, signature.results().to_vec()));
            let ty = add.ty(owner, signature);
            let forward = |code: &mut InstructionSink| {
                code.local_get(arity).i32_const(start).i32_add();
                code.local_get(arity).i32_const(0).call_indirect(FILLER_TABLE, filler_type).table_set(SHARED_TABLE);
                pass_arguments(code);
                code.local_get(arity).i32_const(start).i32_add().return_call_indirect(SHARED_TABLE, ty);
            };
            (ty, add.function(owner, forwarder_type, forward))
        });
        // It does not depend on `start`, so plugins share its machine code.
        stubs.push(add.function(owner, ty, |code| {
            pass_arguments(code);
            code.i32_const(position).return_call(forwarder);
        }));
    }
    add.segments.active(None, &ConstExpr::i32_const(start), Elements::Functions(stubs.into()));
    add.apply(owner)
}

fn table_of(slots: u64) -> TableType {
    TableType { element_type: RefType::FUNCREF, table64: false, minimum: slots, maximum: None, shared: false }
}
