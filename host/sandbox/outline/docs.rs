//! WIT doc comments. Most toolchains drop them, so they come from a `package-docs` section or from
//! the WIT source beside the component.

use serde_json::Value;
use std::collections::HashMap;
use wasmparser::{Parser, Payload};
use wit_parser::{PackageMetadata, TypeDefKind, UnresolvedPackageGroup, WorldItem, WorldKey};

#[derive(Default)]
pub(super) struct Docs {
    /// By interface, which is empty for a world's own functions, and function.
    functions: HashMap<(String, String), String>,
    /// By type, and member, which is empty for the type itself.
    types: HashMap<(String, String), String>,
}

impl Docs {
    pub fn of_function(&self, interface: Option<&str>, name: &str) -> Option<String> {
        self.functions.get(&(interface.unwrap_or_default().into(), name.into())).cloned()
    }

    pub fn of_type(&self, name: &str, member: Option<&str>) -> Option<String> {
        self.types.get(&(name.into(), member.unwrap_or_default().into())).cloned()
    }

    /// Reads the section and then hides it: it names the author's world, which the decoder does not know.
    pub fn take_from(wasm: &mut [u8]) -> anyhow::Result<Self> {
        let (mut docs, mut name_ends) = (Self::default(), Vec::new());
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CustomSection(section) = payload?
                && section.name() == PackageMetadata::SECTION_NAME
            {
                name_ends.push(section.data_offset() - 1);
                // A version byte comes before the JSON.
                docs.add_scope(
                    "",
                    &serde_json::from_slice(section.data().get(1..).unwrap_or_default()).unwrap_or_default(),
                );
            }
        }
        name_ends.into_iter().for_each(|at| wasm[at] = b'_');
        Ok(docs)
    }

    /// `scope` is a package, a world or an interface.
    fn add_scope(&mut self, interface: &str, scope: &Value) {
        let entries = |key| scope[key].as_object().into_iter().flatten();
        entries("worlds").for_each(|(_, world)| self.add_scope("", world));
        for (name, inner) in entries("interfaces").chain(entries("interface_exports")) {
            self.add_scope(name, inner);
        }
        for (name, function) in entries("funcs").chain(entries("func_exports")) {
            add(&mut self.functions, interface, name, function.as_str().or(function["docs"].as_str()));
        }
        for (name, ty) in entries("types") {
            add(&mut self.types, name, "", ty["docs"].as_str());
            for (member, text) in ty["items"].as_object().into_iter().flatten() {
                add(&mut self.types, name, member, text.as_str());
            }
        }
    }

    /// The source is only parsed, so the packages that it uses need not be there.
    pub fn from_source(wit: &str) -> anyhow::Result<Self> {
        let group = UnresolvedPackageGroup::parse("the .wit file beside it", wit.trim_start_matches('\u{feff}'))
            .map_err(|(source, error)| anyhow::anyhow!("its .wit file cannot be read: {}", error.render(&source)))?;
        let mut docs = Self::default();
        for package in group.nested.iter().chain([&group.main]) {
            let mut interfaces: Vec<_> = package.interfaces.iter().map(|(_, it)| (it.name.as_deref(), it)).collect();
            for (key, item) in package.worlds.iter().flat_map(|(_, world)| &world.exports) {
                match (key, item) {
                    (_, WorldItem::Function(it)) => add(&mut docs.functions, "", &it.name, it.docs.contents.as_deref()),
                    (WorldKey::Name(name), WorldItem::Interface { id, .. }) => {
                        interfaces.push((Some(name), &package.interfaces[*id]))
                    }
                    _ => {}
                }
            }
            for (name, interface) in interfaces.into_iter().filter_map(|(name, it)| Some((name?, it))) {
                interface
                    .functions
                    .values()
                    .for_each(|it| add(&mut docs.functions, name, &it.name, it.docs.contents.as_deref()));
            }
            for (name, ty) in package.types.iter().filter_map(|(_, ty)| Some((ty.name.as_deref()?, ty))) {
                let members: Vec<_> = match &ty.kind {
                    TypeDefKind::Record(it) => it.fields.iter().map(|field| (&field.name, &field.docs)).collect(),
                    TypeDefKind::Variant(it) => it.cases.iter().map(|case| (&case.name, &case.docs)).collect(),
                    TypeDefKind::Enum(it) => it.cases.iter().map(|case| (&case.name, &case.docs)).collect(),
                    TypeDefKind::Flags(it) => it.flags.iter().map(|flag| (&flag.name, &flag.docs)).collect(),
                    _ => Vec::new(),
                };
                add(&mut docs.types, name, "", ty.docs.contents.as_deref());
                members.into_iter().for_each(|(member, it)| add(&mut docs.types, name, member, it.contents.as_deref()));
            }
        }
        Ok(docs)
    }
}

fn add(docs: &mut HashMap<(String, String), String>, owner: &str, name: &str, text: Option<&str>) {
    if let Some(text) = text {
        docs.insert((owner.into(), name.into()), text.trim().replace("\r\n", "\n"));
    }
}
