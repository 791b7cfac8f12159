//! Writes a guest that calls each import over and over, with arguments made from its types.

use super::linked::{Import, World};
use crate::harness::wat;
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use wit_parser::{Handle, Type, TypeDefKind, TypeId};

/// The host never hands these out, so their functions get a forged handle, and must trap.
/// Any other resource needs a function of its name in `flood.wat`.
const NEVER_GIVEN: [&str; 9] = [
    "tcp-socket",
    "udp-socket",
    "incoming-datagram-stream",
    "outgoing-datagram-stream",
    "resolve-address-stream",
    "terminal-input",
    "terminal-output",
    "incoming-request",
    "response-outparam",
];
/// Each has its own kind of text, and of streams, descriptors and headers.
const ROUNDS: usize = 3;
/// Where the guest's text starts.
const TEXT: usize = 8 << 10;
/// The guest's own copy of a text, a list or a result. Longer arguments are lists that repeat one text.
const MAX_OWN_BYTES: usize = 8 << 20;

/// How large the arguments are, and how often each function gets them.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub bytes: usize,
    pub times: u32,
    /// Otherwise only the functions that take a text, a list or a length.
    pub every_function: bool,
}

impl Scale {
    fn region(self) -> usize {
        self.bytes.min(MAX_OWN_BYTES) + (64 << 10)
    }

    /// For the text, a list, and what the host returns.
    pub fn guest_memory(self) -> usize {
        (3 * self.region() + (2 << 20)).next_multiple_of(1 << 16)
    }
}

#[derive(Debug)]
pub struct Case {
    /// The import and the round.
    pub name: String,
    pub is_forged: bool,
}

/// The component, and what `flood` does for each number.
pub fn guest(world: &World, scale: Scale, seed: u64, mock: &str) -> (Vec<u8>, Vec<Case>) {
    let (mut random, mut cases, mut functions) = (ChaCha20Rng::seed_from_u64(seed), Vec::new(), String::new());
    for import in &world.imports {
        for round in 0..ROUNDS {
            let mut call =
                Call { world, scale, round, random: &mut random, borrowed: Vec::new(), found: Found::default() };
            let function = call.function(import);
            let Found { is_forged, has_size, has_text, has_handle } = call.found;
            let repeats_a_round = round > 0 && (is_forged || !has_text && !has_handle);
            // Letters could spell a name, and no test may ask to have one looked up.
            let could_name_a_host = round == 0 && has_text && import.interface.starts_with("wasi:sockets");
            if (scale.every_function || has_size) && !repeats_a_round && !could_name_a_host {
                functions += &format!("(func $case{} {function})\n", cases.len());
                cases.push(Case { name: format!("{} in round {round}", import.id()), is_forged });
            }
        }
    }
    let imports: String = world.imports.iter().map(Import::declaration).collect();
    let table: String = (0..cases.len()).map(|number| format!(" $case{number}")).collect();
    let letters: String = (0..1024).map(|_| random.random_range('a'..='z')).collect();
    let module = format!(
        r#"{imports} (memory (export "memory") {pages}) (table funcref (elem {table}))
        (global $text i32 (i32.const {TEXT})) (data (i32.const {TEXT}) "{letters}")
        (global $heap i32 (i32.const {heap}))
        (global $mock i32 (i32.const {mock_bytes})) (data (i32.const 256) "{mock}")
        (func (export "flood") (param i32 i32) (global.set $times (local.get 1)) (call_indirect (local.get 0)))
        {functions} {by_hand}"#,
        pages = scale.guest_memory() >> 16,
        heap = (TEXT + 2 * scale.region()).next_multiple_of(8),
        mock_bytes = mock.len(),
        by_hand = include_str!("flood.wat"),
    );
    (wat::encode(&world.resolve, world.id, &module), cases)
}

/// What a function's parameters hold.
#[derive(Clone, Copy, Default)]
struct Found {
    is_forged: bool,
    has_size: bool,
    has_text: bool,
    has_handle: bool,
}

struct Call<'c> {
    world: &'c World,
    scale: Scale,
    round: usize,
    random: &'c mut ChaCha20Rng,
    /// How to get each borrowed handle, which is kept in the local of its number.
    borrowed: Vec<String>,
    found: Found,
}

/// A value in the canonical ABI's flat form. Each word is an expression of type `i64`.
type Words = Vec<String>;

fn constant(number: u64) -> String {
    format!("(i64.const {number})")
}

fn widened(expression: &str) -> String {
    format!("(i64.extend_i32_u {expression})")
}

impl Call<'_> {
    /// Borrows the same handles for the first eighth of its calls, then new ones each time, and never drops what it gets.
    fn function(&mut self, import: &Import) -> String {
        let bytes = self.scale.bytes;
        let words: Words = import.params.iter().flat_map(|param| self.value(*param, bytes)).collect();
        let result_address = std::iter::repeat(constant(0));
        let arguments = import.core_params.iter().zip(words.into_iter().chain(result_address));
        let arguments: String = arguments
            .map(|(kind, word)| match *kind {
                "i32" => format!("(i32.wrap_i64 {word})"),
                "f64" => format!("(f64.reinterpret_i64 {word})"),
                _ => word,
            })
            .collect();
        let borrow: String =
            self.borrowed.iter().enumerate().map(|(local, get)| format!("(local.set {local} {get})")).collect();
        format!(
            "(local {locals}) (local $at i32)
            (call $begin (i32.const {round}) (i32.const {text_bytes})) {borrow}
            (loop $again
                (global.set $next (global.get $heap))
                (if (i32.gt_u (global.get $iteration) (i32.shr_u (global.get $times) (i32.const 3))) (then {borrow}))
                (call ${id:?} {arguments}) {drop}
                (global.set $iteration (i32.add (global.get $iteration) (i32.const 1)))
                (br_if $again (i32.lt_u (global.get $iteration) (global.get $times))))",
            locals = "i32 ".repeat(self.borrowed.len()),
            round = self.round,
            text_bytes = bytes.min(MAX_OWN_BYTES),
            id = import.id(),
            drop = "drop ".repeat(import.core_results.len()),
        )
    }

    fn value(&mut self, kind: Type, bytes: usize) -> Words {
        let id = match kind {
            Type::Id(id) => id,
            Type::String => return self.text(bytes),
            Type::Bool => return vec![constant(self.random.random_range(0..2))],
            Type::F64 => return self.one_of(&[0.0, f64::MAX, f64::NAN, f64::NEG_INFINITY].map(f64::to_bits)),
            Type::U8 | Type::U16 | Type::U32 | Type::S32 => return self.one_of(&[0, 1 << 31, u64::MAX]),
            Type::U64 => {
                self.found.has_size = true;
                return self.one_of(&[bytes as u64, bytes as u64, 1 << 32, u64::MAX]);
            }
            other => panic!("{other:?} is not covered"),
        };
        match &self.world.resolve.types[id].kind {
            TypeDefKind::Type(same) => self.value(*same, bytes),
            TypeDefKind::Record(record) => record.fields.iter().flat_map(|field| self.value(field.ty, bytes)).collect(),
            TypeDefKind::Tuple(tuple) => {
                tuple.types.iter().flat_map(|part| self.value(*part, bytes / tuple.types.len())).collect()
            }
            TypeDefKind::Flags(flags) => self.one_of(&[0, 1, 3, (1 << flags.flags.len()) - 1]),
            TypeDefKind::Enum(names) => vec![constant(self.random.random_range(0..names.cases.len() as u64))],
            TypeDefKind::Variant(variant) => self.variant(variant.cases.iter().map(|case| case.ty).collect(), bytes),
            TypeDefKind::Option(some) => self.variant(vec![None, Some(*some)], bytes),
            TypeDefKind::Result(result) => self.variant(vec![result.ok, result.err], bytes),
            TypeDefKind::List(Type::U8) => self.text(bytes),
            TypeDefKind::List(item) => self.list(*item, bytes),
            TypeDefKind::Handle(Handle::Own(resource)) => vec![widened(&self.new_handle(*resource))],
            TypeDefKind::Handle(Handle::Borrow(resource)) => {
                let get = self.new_handle(*resource);
                self.borrowed.push(get);
                vec![widened(&format!("(local.get {})", self.borrowed.len() - 1))]
            }
            other => panic!("{other:?} is not covered"),
        }
    }

    fn one_of(&mut self, numbers: &[u64]) -> Words {
        vec![constant(numbers[self.random.random_range(0..numbers.len())])]
    }

    fn text(&mut self, bytes: usize) -> Words {
        (self.found.has_size, self.found.has_text) = (true, true);
        vec![widened("(call $some_text)"), constant(bytes.min(MAX_OWN_BYTES) as u64)]
    }

    /// A case that carries something, if there is one.
    fn variant(&mut self, payloads: Vec<Option<Type>>, bytes: usize) -> Words {
        let payloads: Vec<Words> = payloads
            .into_iter()
            .map(|payload| payload.map(|kind| self.value(kind, bytes)).unwrap_or_default())
            .collect();
        let width = payloads.iter().map(Vec::len).max().unwrap();
        let cases: Vec<_> = (0..payloads.len()).filter(|case| width == 0 || !payloads[*case].is_empty()).collect();
        let case = cases[self.random.random_range(0..cases.len())];
        let padded = payloads[case].iter().cloned().chain(std::iter::repeat(constant(0))).take(width);
        [constant(case as u64)].into_iter().chain(padded).collect()
    }

    /// Some items of all the bytes between them, or a great many tiny ones. Items hold only texts and handles.
    fn list(&mut self, item: Type, bytes: usize) -> Words {
        self.found.has_size = true;
        let most = bytes.min(MAX_OWN_BYTES) / 32;
        let count = if self.round == 1 { most } else { most.min(150) };
        let (start, words) =
            ((TEXT + self.scale.region()).next_multiple_of(8), self.value(item, bytes / count.max(1) / 2));
        let store = |(index, word)| format!("(i64.store32 offset={} (local.get $at) {word})", 4 * index);
        let (stores, stride): (String, _) = (words.iter().enumerate().map(store).collect(), 4 * words.len());
        let filled = format!(
            "(block (result i64) (local.set $at (i32.const {start}))
                (loop $items {stores}
                    (local.set $at (i32.add (local.get $at) (i32.const {stride})))
                    (br_if $items (i32.lt_u (local.get $at) (i32.const {end}))))
                (i64.const {start}))",
            end = start + stride * count,
        );
        vec![filled, constant(count as u64)]
    }

    fn new_handle(&mut self, mut resource: TypeId) -> String {
        let types = &self.world.resolve.types;
        while let TypeDefKind::Type(Type::Id(original)) = types[resource].kind {
            resource = original;
        }
        let name = types[resource].name.as_deref().unwrap();
        self.found.has_handle = true;
        self.found.is_forged |= NEVER_GIVEN.contains(&name);
        if NEVER_GIVEN.contains(&name) { "(i32.const 99999)".into() } else { format!("(call ${name})") }
    }
}
