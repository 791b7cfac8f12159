//! What a core module declares about tables, and about the things that lead to them.

use anyhow::{Result, bail};
use wasmparser::Operator::{TableCopy, TableFill, TableGet, TableInit, TableSet};
use wasmparser::{ConstExpr, ElementItems, ElementKind, Export, FuncType, FunctionBody, Global, Import};
use wasmparser::{Parser, Payload, Table, TypeRef};

#[derive(Default)]
pub(super) struct Module<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The type of each function, imported ones too.
    pub functions: Vec<u32>,
    pub tables: Vec<Table<'a>>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    /// Offsets and functions.
    pub segments: Vec<(ConstExpr<'a>, Vec<u32>)>,
    bodies: Vec<FunctionBody<'a>>,
}

impl<'a> Module<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self { bytes, ..Self::default() };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(types) => module.types = all(types.into_iter_err_on_gc_types())?,
                Payload::ImportSection(imports) => {
                    module.imports = all(imports.into_imports())?;
                    let function = |import: &Import| if let TypeRef::Func(ty) = import.ty { Some(ty) } else { None };
                    module.functions.extend(module.imports.iter().filter_map(function));
                }
                Payload::FunctionSection(functions) => module.functions.extend(all(functions)?),
                Payload::TableSection(tables) => module.tables = all(tables)?,
                Payload::GlobalSection(globals) => module.globals = all(globals)?,
                Payload::ExportSection(exports) => module.exports = all(exports)?,
                Payload::ElementSection(segments) => {
                    for segment in all(segments)? {
                        let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions)) =
                            (segment.kind, segment.items)
                        else {
                            bail!("a segment is no active list of functions")
                        };
                        module.segments.push((offset_expr, all(functions)?));
                    }
                }
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                _ => {}
            }
        }
        Ok(module)
    }

    pub fn handles_table_entries(&self) -> bool {
        let mut operators = self.bodies.iter().flat_map(FunctionBody::get_operators_reader).flatten().flatten();
        operators.any(|it| {
            matches!(it, TableGet { .. } | TableSet { .. } | TableFill { .. } | TableCopy { .. } | TableInit { .. })
        })
    }
}

fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(items.into_iter().collect::<Result<_, _>>()?)
}
