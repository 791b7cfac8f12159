//! Adds to a core module without renumbering anything in it.

use super::module::Module;
use anyhow::Result;
use wasm_encoder::{CodeSection, ElementSection, ExportSection, FunctionSection, ImportSection, TableSection};
use wasm_encoder::{Encode, FuncType, Function, InstructionSink, RawSection, Section, SectionId, TypeSection};
use wasmparser::{BinaryReader, Parser, Payload};

#[derive(Default)]
pub(super) struct Additions {
    types: TypeSection,
    pub imports: ImportSection,
    functions: FunctionSection,
    pub tables: TableSection,
    pub exports: ExportSection,
    /// These replace the module's own.
    pub segments: ElementSection,
    code: CodeSection,
}

impl Additions {
    pub fn ty(&mut self, module: &Module, ty: &FuncType) -> u32 {
        self.types.ty().func_type(ty);
        module.types.len() as u32 + self.types.len() - 1
    }

    pub fn function(&mut self, module: &Module, ty: u32, write: impl FnOnce(&mut InstructionSink)) -> u32 {
        let mut function = Function::new([]);
        write(&mut function.instructions());
        self.code.function(function.instruction(&wasm_encoder::Instruction::End));
        module.functions.len() as u32 + self.functions.function(ty).len() - 1
    }

    pub fn apply(&self, module: &Module) -> Result<Vec<u8>> {
        use SectionId::*;
        let order = [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Code, Data];
        let added: [&dyn Section; _] =
            [&self.types, &self.imports, &self.functions, &self.tables, &self.exports, &self.segments, &self.code];
        let payloads = Parser::new(0).parse_all(module.bytes).collect::<Result<Vec<_>, _>>()?;
        let mut extended = wasm_encoder::Module::new();
        for id in order.into_iter().chain([Custom]).map(u8::from) {
            let old = payloads.iter().filter_map(Payload::as_section).filter(|(found, _)| *found == id);
            let mut old = old.map(|(_, range)| &module.bytes[range]);
            if let Some(new) = added.iter().find(|new| new.id() == id) {
                let kept = old.next().filter(|_| id != Element as u8).unwrap_or(&[0]);
                extended.section(&RawSection { id, data: &joined(kept, *new)? });
            }
            old.for_each(|data| _ = extended.section(&RawSection { id, data }));
        }
        Ok(extended.finish())
    }
}

fn joined(old: &[u8], new: &dyn Section) -> Result<Vec<u8>> {
    let (mut encoded, mut count) = (Vec::new(), Vec::new());
    new.encode(&mut encoded);
    let (mut old, mut new) = (BinaryReader::new(old, 0), BinaryReader::new(&encoded, 0).read_reader()?);
    (old.read_var_u32()? + new.read_var_u32()?).encode(&mut count);
    Ok([&count, old.read_bytes(old.bytes_remaining())?, new.read_bytes(new.bytes_remaining())?].concat())
}
