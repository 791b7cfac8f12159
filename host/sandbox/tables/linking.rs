//! Follows tables and constants through a valid component's core instances, to learn where each segment lands.

use super::module::Module;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::ops::Range;
use wasmparser::Operator::{End, GlobalGet, I32Const};
use wasmparser::{
    ComponentAlias, ConstExpr, Export, ExternalKind, Instance, InstantiationArg, Payload, RefType, TableInit,
};

/// For a table the module that owns it, and for a global its first value if that is known.
type Value = Option<usize>;
type Exports<'a> = HashMap<&'a str, (ExternalKind, Value)>;

#[derive(Default)]
struct Scope {
    tables: Vec<Value>,
    globals: Vec<Value>,
}

impl Scope {
    fn add(&mut self, export: Option<&(ExternalKind, Value)>) {
        match export {
            Some((ExternalKind::Table, owner)) => self.tables.push(*owner),
            Some((_, value)) => self.globals.push(*value),
            None => {}
        }
    }

    fn export<'a>(&self, exports: &[Export<'a>]) -> Exports<'a> {
        let export = |&Export { name, kind, index }| match kind {
            ExternalKind::Table => Some((name, (kind, self.tables[index as usize]))),
            ExternalKind::Global => Some((name, (kind, self.globals[index as usize]))),
            _ => None,
        };
        exports.iter().filter_map(export).collect()
    }

    fn evaluate(&self, expression: &ConstExpr) -> Value {
        match expression.get_operators_reader().into_iter().flatten().collect::<Vec<_>>()[..] {
            [I32Const { value }, End] => Some(value.cast_unsigned() as usize),
            [GlobalGet { global_index }, End] => self.globals[global_index as usize],
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Linking<'a> {
    pub instance_of: HashMap<usize, u32>,
    instances: Vec<Exports<'a>>,
    /// For each module with a table: the table's owner, and the slots that the module fills.
    users: HashMap<usize, (usize, Vec<Range<usize>>)>,
}

impl<'a> Linking<'a> {
    pub fn trace(sections: &[Payload<'a>], modules: &[Module<'a>]) -> Result<Self> {
        let (mut linking, mut scope) = (Self::default(), Scope::default());
        for section in sections {
            if let Payload::InstanceSection(instances) = section {
                for instance in instances.clone() {
                    let exports = match instance? {
                        Instance::FromExports(exports) => scope.export(&exports),
                        Instance::Instantiate { module_index: it, args } => {
                            linking.link(modules, it as usize, &args)?
                        }
                    };
                    linking.instances.push(exports);
                }
            } else if let Payload::ComponentAliasSection(aliases) = section {
                for alias in aliases.clone() {
                    if let ComponentAlias::CoreInstanceExport { instance_index, name, .. } = alias? {
                        scope.add(linking.instances[instance_index as usize].get(name));
                    }
                }
            }
        }
        Ok(linking)
    }

    fn link(&mut self, modules: &[Module<'a>], index: usize, args: &[InstantiationArg]) -> Result<Exports<'a>> {
        let (module, mut scope) = (&modules[index], Scope::default());
        ensure!(self.instance_of.insert(index, self.instances.len() as u32).is_none(), "a module is used twice");
        for import in &module.imports {
            let arg = args.iter().find(|arg| arg.name == import.module);
            scope.add(arg.and_then(|arg| self.instances[arg.index as usize].get(import.name)));
        }
        scope.tables.extend(module.tables.iter().map(|_| Some(index)));
        module.globals.iter().for_each(|global| scope.globals.push(scope.evaluate(&global.init_expr)));
        ensure!(scope.tables.len() <= 1, "a module has several tables");
        if let [Some(owner)] = scope.tables[..] {
            let slots = module.segments.iter().map(|(at, items)| scope.evaluate(at).map(|at| at..at + items.len()));
            self.users.insert(index, (owner, slots.collect::<Option<_>>().context("an offset is computed")?));
        }
        Ok(scope.export(&module.exports))
    }

    /// The table's owner and the first slot, provided that nothing else writes to those slots or looks at them.
    pub fn place_of_movable_segment(&self, library: usize, modules: &[Module]) -> Result<(usize, i32)> {
        let (owner, slots) = self.users.get(&library).context("the library is unused")?;
        let (table, moved) = (&modules[*owner].tables[0], &slots[0]);
        ensure!(table.ty.element_type == RefType::FUNCREF && moved.end as u64 <= table.ty.initial, "it does not fit");
        ensure!(matches!(table.init, TableInit::RefNull) && modules[*owner].segments.is_empty(), "the owner fills it");
        for (&user, (_, slots)) in self.users.iter().filter(|(_, (table, _))| table == owner) {
            let is_apart = |other: &Range<usize>| other.end <= moved.start || moved.end <= other.start;
            ensure!(user == library || slots.iter().all(is_apart), "segments overlap");
            ensure!(!modules[user].handles_table_entries(), "the table is not only called through");
        }
        Ok((*owner, moved.start as i32))
    }
}
