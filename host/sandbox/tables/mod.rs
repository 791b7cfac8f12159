//! Spares dynamically linked components, such as Python's, from filling their function table for every call.
//!
//! wasmtime fills a table lazily only from segments of the module that defines it. So a library's large
//! segment moves to a table of the library's own, and the shared table's owner puts a stub in each of its
//! slots. The first call of a stub replaces it with the real function. No existing function changes.

mod additions;
mod linking;
mod module;
mod stubs;

use super::engine::MAX_TABLES;
use anyhow::{Context, Result, ensure};
use linking::Linking;
use module::Module;
use stubs::FILLER_NAME;
use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{Component, ComponentSectionId::CoreModule, InstanceSection, RawSection};
use wasmparser::{Instance, InstantiationArg, Parser, Payload, Validator};

/// A shorter segment is filled about as quickly as two more tables are set up.
const WORTHWHILE_SLOTS: usize = 1000;

/// A component stays as it is unless it gains, and is sure to behave as before.
pub(super) fn filled_lazily(component: Vec<u8>) -> Vec<u8> {
    rewrite(&component).unwrap_or(component)
}

fn rewrite(component: &[u8]) -> Result<Vec<u8>> {
    let (mut sections, mut modules, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            own if depth == 1 => sections.push(own),
            nested => ensure!(!matches!(nested, Payload::InstanceSection(_)), "a nested component runs code"),
        }
    }
    for (_, range) in sections.iter().filter_map(Payload::as_section).filter(|(id, _)| *id == CoreModule as u8) {
        modules.push(Module::read(component.get(range).context("it is cut short")?)?);
    }
    let is_large = |it: &Module| matches!(&it.segments[..], [(_, only)] if only.len() >= WORTHWHILE_SLOTS);
    let library = modules.iter().position(|it| it.tables.is_empty() && is_large(it)).context("nothing to gain")?;
    // From here on, every index can be trusted.
    let types = Validator::new().validate_all(component)?;
    ensure!(types.as_ref().module_count() as usize == modules.len(), "a module is imported, aliased or exported");
    ensure!(modules.iter().flat_map(|it| &it.tables).count() + 2 <= MAX_TABLES as usize, "too many tables");
    let linking = Linking::trace(&sections, &modules)?;
    let (owner, start) = linking.place_of_movable_segment(library, &modules)?;

    let (mut rewritten, mut module_indices) = (Component::new(), 0..);
    for section in sections {
        if let Payload::InstanceSection(instances) = section {
            let mut section = InstanceSection::new();
            for instance in instances {
                let mut instance = instance?;
                if let Instance::Instantiate { module_index, args } = &mut instance
                    && *module_index as usize == library
                {
                    let added = InstantiationArg { name: FILLER_NAME, index: linking.instance_of[&owner], ..args[0] };
                    *args = [args, &[added][..]].concat().into();
                }
                RoundtripReencoder.parse_instance(&mut section, instance)?;
            }
            rewritten.section(&section);
        } else if let Some((id, range)) = section.as_section() {
            let data = match (id == CoreModule as u8).then(|| module_indices.next()).flatten() {
                Some(index) if index == owner => &stubs::for_owner(&modules[owner], &modules[library], start)?,
                Some(index) if index == library => &stubs::for_library(&modules[library])?,
                _ => &component[range],
            };
            rewritten.section(&RawSection { id, data });
        }
    }
    // An added name may have been taken, or a limit of the format passed.
    Validator::new().validate_all(rewritten.as_slice())?;
    Ok(rewritten.finish())
}
