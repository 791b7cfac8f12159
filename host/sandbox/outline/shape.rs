//! WIT value types as plain trees, which can be cached.

use super::docs::Docs;
use serde::{Deserialize, Serialize};
use wit_parser::{Resolve, Type, TypeDefKind};

/// Aliases can make a short WIT file stand for a huge type.
const MAX_NODES: u32 = 2000;
/// A schema takes up to four levels of JSON for each level of type.
const MAX_DEPTH: u32 = 14;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Shape {
    Bool,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F32,
    F64,
    Char,
    String,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Record(Vec<Member>),
    Variant(Vec<Member>),
    Enum(Vec<Member>),
    Flags(Vec<Member>),
    Option(Box<Shape>),
    /// The cases `ok` and `err`.
    Result(Vec<Member>),
}

/// A parameter, a field or a case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    pub name: String,
    pub docs: Option<String>,
    /// `None` for a case that carries nothing.
    pub shape: Option<Shape>,
}

pub(super) struct Reader<'r> {
    resolve: &'r Resolve,
    docs: &'r Docs,
    nodes: u32,
    depth: u32,
}

type Read<T> = Result<T, &'static str>;

impl<'r> Reader<'r> {
    pub fn new(resolve: &'r Resolve, docs: &'r Docs) -> Self {
        Self { resolve, docs, nodes: 0, depth: 0 }
    }

    /// A member with no docs of its own takes those of its type.
    pub fn member(&mut self, name: &str, owner: Option<&str>, ty: Option<&Type>) -> Read<Member> {
        let type_name = if let Some(Type::Id(id)) = ty { self.resolve.types[*id].name.as_deref() } else { None };
        let own = owner.and_then(|owner| self.docs.of_type(owner, Some(name)));
        Ok(Member {
            name: name.into(),
            docs: own.or_else(|| self.docs.of_type(type_name?, None)),
            shape: ty.map(|ty| self.shape(ty)).transpose()?,
        })
    }

    pub fn shape(&mut self, ty: &Type) -> Read<Shape> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            return Err("its types are too large or too deeply nested for a schema");
        }
        Ok(match ty {
            Type::Bool => Shape::Bool,
            Type::U8 => Shape::U8,
            Type::U16 => Shape::U16,
            Type::U32 => Shape::U32,
            Type::U64 => Shape::U64,
            Type::S8 => Shape::S8,
            Type::S16 => Shape::S16,
            Type::S32 => Shape::S32,
            Type::S64 => Shape::S64,
            Type::F32 => Shape::F32,
            Type::F64 => Shape::F64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::ErrorContext => return Err(NEEDS_LATER_WASI),
            Type::Id(id) => {
                let defined = &self.resolve.types[*id];
                if let TypeDefKind::Type(aliased) = &defined.kind {
                    return self.shape(aliased);
                }
                self.depth += 1;
                let shape = self.compound(defined.name.as_deref(), &defined.kind)?;
                self.depth -= 1;
                shape
            }
        })
    }

    fn compound(&mut self, name: Option<&str>, kind: &TypeDefKind) -> Read<Shape> {
        let mut members = |list: Vec<(&str, Option<&Type>)>| -> Read<Vec<Member>> {
            list.into_iter().map(|(member, ty)| self.member(member, name, ty)).collect()
        };
        Ok(match kind {
            TypeDefKind::Record(it) => {
                Shape::Record(members(it.fields.iter().map(|f| (&*f.name, Some(&f.ty))).collect())?)
            }
            TypeDefKind::Variant(it) => {
                Shape::Variant(members(it.cases.iter().map(|c| (&*c.name, c.ty.as_ref())).collect())?)
            }
            TypeDefKind::Enum(it) => Shape::Enum(members(it.cases.iter().map(|c| (&*c.name, None)).collect())?),
            TypeDefKind::Flags(it) => Shape::Flags(members(it.flags.iter().map(|f| (&*f.name, None)).collect())?),
            TypeDefKind::Result(it) => Shape::Result(members(vec![("ok", it.ok.as_ref()), ("err", it.err.as_ref())])?),
            TypeDefKind::Tuple(it) => Shape::Tuple(it.types.iter().map(|ty| self.shape(ty)).collect::<Read<_>>()?),
            TypeDefKind::Option(ty) => Shape::Option(self.shape(ty)?.into()),
            TypeDefKind::List(ty) => Shape::List(self.shape(ty)?.into()),
            TypeDefKind::Resource | TypeDefKind::Handle(_) => {
                return Err("it takes or returns a resource, which JSON cannot carry");
            }
            _ => return Err(NEEDS_LATER_WASI),
        })
    }
}

const NEEDS_LATER_WASI: &str = "it uses a type that WASI 0.2 does not have";
