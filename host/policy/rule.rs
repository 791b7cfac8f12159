//! The operator's CEL rules.

use super::workspace::WorkspacePath;
use super::{rule_folding, rule_syntax};
use crate::support::blocking;
use crate::support::names::{composed, decomposed};
use crate::support::text::{clipped, one_line};
use crate::tool::{Object, json};
use cel::{Deadline, Env, ExecutionError, IdedExpr, Program};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// A rule that loops over a caller's lists must not stall the host.
const EVALUATION_TIME: Duration = Duration::from_millis(250);
/// Most rules take microseconds. One that takes longer is begun again off the worker thread.
const QUICK_TIME: Duration = Duration::from_millis(1);
const QUICK_BYTES: u64 = 16 << 10;
const VARIABLES: [&str; 4] = ["input", "changes", "context", "tenant"];

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// Why a rule gave no answer. It quotes no value, as the context may hold secrets.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unevaluated {
    #[error("it reads {0}, which is missing")]
    Missing(String),
    #[error("it reads a key that is missing")]
    MissingKey,
    #[error("it took over {EVALUATION_TIME:?}")]
    TooSlow,
    #[error("it gives neither true nor false")]
    NoBoolean,
    #[error("it uses `{0}`, which is not defined")]
    Undefined(String),
    #[error("it applies an operator or a function to a value that does not suit it, such as text for a number")]
    Unsuitable,
}

/// What is known of the paths that a call's input and changes may hold.
#[derive(Clone, Copy)]
pub(crate) struct Naming {
    /// The tool is built in, so its `path` is one in the workspace.
    pub is_built_in: bool,
    pub ignores_case: bool,
}

/// `true`, `false` or a rule.
#[derive(Clone, Debug, Default)]
pub(crate) enum Condition {
    #[default]
    Never,
    Always,
    When(Arc<Rule>),
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(from)? {
            toml::Value::Boolean(true) => Ok(Self::Always),
            toml::Value::Boolean(false) => Ok(Self::Never),
            rule @ toml::Value::String(_) => {
                Ok(Self::When(Rule::deserialize(rule).map_err(|error| de::Error::custom(error.message()))?.into()))
            }
            _ => Err(de::Error::custom("this is true, false or a CEL rule in quotes")),
        }
    }
}

impl Condition {
    pub(super) fn context_keys(&self) -> Vec<String> {
        if let Self::When(rule) = self { rule.context_keys() } else { Vec::new() }
    }

    /// Each is the path of a field of the input that the rule names.
    pub fn input_fields(&self) -> Vec<Vec<String>> {
        if let Self::When(rule) = self { rule.fields_of("input") } else { Vec::new() }
    }
}

#[derive(Debug)]
pub(crate) struct Rule {
    program: Program,
    /// With its own text in NFC, where that differs.
    composed: Option<Program>,
    /// For a disk that ignores case: where `false` leads to a person, and where `true` does.
    folded: [IdedExpr; 2],
    /// An escape can spell a decomposed accent, which composing the rule's text leaves as it is.
    has_escapes: bool,
    path_prefixes: BTreeSet<&'static str>,
}

/// The form that a rule is given its values' strings in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Written,
    Composed,
    Decomposed,
    /// As written, but compared as on a disk that ignores case wherever that leads to this answer.
    Folded {
        strict: bool,
    },
}

impl Form {
    fn of(self, text: &str) -> String {
        match self {
            Self::Written | Self::Folded { .. } => text.into(),
            Self::Composed => composed(text).into(),
            Self::Decomposed => decomposed(text),
        }
    }
}

impl Rule {
    fn compile(source: &str) -> Result<Self, String> {
        let program = Program::compile(source).map_err(|error| format!("this is no CEL rule: {error}"))?;
        let references = program.references();
        if !VARIABLES.iter().any(|name| references.has_variable(name)) {
            return Err(
                "a rule reads `input`, `context`, `tenant` or `changes`; for a fixed answer, write true or false without quotes"
                    .into(),
            );
        }
        let composed = match composed(source) {
            Cow::Owned(source) => Program::compile(&source).ok(),
            Cow::Borrowed(_) => None,
        };
        let has_escapes = [r"\u", r"\U", r"\x"].iter().any(|it| source.contains(it));
        let path_prefixes = rule_syntax::path_prefixes(program.expression());
        let folded = [false, true].map(|strict| rule_folding::folded_rule(program.expression(), strict));
        Ok(Self { program, composed, folded, has_escapes, path_prefixes })
    }

    /// A built-in tool's input with its `path` as the tools print it and as this rule spells paths, where those differ.
    pub(super) fn respelt(&self, input: &Value) -> Vec<Value> {
        let Some(path) = input["path"].as_str().and_then(|it| WorkspacePath::parse(it).ok()) else { return Vec::new() };
        let own = self.path_prefixes.iter().map(|prefix| format!("{prefix}{}", path.relative()));
        let with_path = |path: String| {
            let mut respelt = input.clone();
            respelt["path"] = path.into();
            respelt
        };
        own.chain([path.to_string()]).filter(|path| input["path"] != *path).map(with_path).collect()
    }

    /// Those in which it might judge these values differently. As it is composed with them, it needs no NFD to see
    /// its own accents, and one that allows `/Entwürfe` goes on allowing it.
    pub(super) fn forms_for(&self, values: [&Value; 2], naming: Naming, strict: bool) -> impl Iterator<Item = Form> {
        let has_accents = !values.into_iter().all(is_ascii);
        let forms = [
            (Form::Written, true),
            (Form::Composed, has_accents),
            (Form::Decomposed, has_accents && self.has_escapes),
            (Form::Folded { strict }, naming.ignores_case),
        ];
        forms.into_iter().filter_map(|(form, is_needed)| is_needed.then_some(form))
    }

    pub(super) fn evaluate(
        &self,
        form: Form,
        input: &Value,
        changes: &Value,
        context: Object,
        tenant: &str,
    ) -> Result<bool, Unevaluated> {
        let values = [input, changes, &context.into(), &tenant.into()];
        let is_small = values.iter().all(|value| json::size(value, "").is_ok_and(|size| size <= QUICK_BYTES));
        match is_small.then(|| self.evaluate_within(QUICK_TIME, form, values)) {
            None | Some(Err(Unevaluated::TooSlow)) => blocking(|| self.evaluate_within(EVALUATION_TIME, form, values)),
            Some(answer) => answer,
        }
    }

    fn evaluate_within(&self, time: Duration, form: Form, values: [&Value; 4]) -> Result<bool, Unevaluated> {
        let (values, deadline) = (values.map(|value| to_cel(value, form)), Deadline::after(time));
        let mut scope = cel::Context::with_env(STANDARD_LIBRARY.clone());
        scope.set_interrupt(&deadline);
        for (name, value) in VARIABLES.into_iter().zip(values) {
            scope.add_variable_from_value(name, value);
        }
        let expression = match (form, &self.composed) {
            (Form::Folded { strict }, _) => {
                rule_folding::add_functions(&mut scope);
                &self.folded[usize::from(strict)]
            }
            (Form::Composed, Some(composed)) => composed.expression(),
            _ => self.program.expression(),
        };
        match scope.resolve(expression) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(Unevaluated::NoBoolean),
            Err(ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. }) => {
                Err(Unevaluated::TooSlow)
            }
            Err(ExecutionError::NoSuchKey(key)) => Err(self.missing(&key)),
            Err(ExecutionError::UndeclaredReference(name)) => Err(Unevaluated::Undefined(name.to_string())),
            Err(_) => Err(Unevaluated::Unsuitable),
        }
    }

    /// A key that the rule does not spell out is a value.
    fn missing(&self, key: &str) -> Unevaluated {
        let paths = VARIABLES.iter().flat_map(|name| self.fields_of(name).into_iter().map(move |path| (name, path)));
        let named = paths.filter(|(_, path)| path.last().is_some_and(|last| last == key));
        let mut named: Vec<_> = named.map(|(name, path)| format!("`{name}.{}`", path.join("."))).collect();
        named.sort();
        named.dedup();
        match named.join(" or ") {
            named if named.is_empty() => Unevaluated::MissingKey,
            named => Unevaluated::Missing(one_line(&clipped(&named, 200)).to_string()),
        }
    }

    /// The context keys that the rule names.
    pub fn context_keys(&self) -> Vec<String> {
        self.fields_of("context").into_iter().filter_map(|path| path.into_iter().next()).collect()
    }

    fn fields_of(&self, variable: &str) -> Vec<Vec<String>> {
        rule_syntax::fields_of(self.program.expression(), variable)
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::compile(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

fn is_ascii(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_ascii(),
        Value::Array(items) => items.iter().all(is_ascii),
        Value::Object(fields) => fields.iter().all(|(key, field)| key.is_ascii() && is_ascii(field)),
        _ => true,
    }
}

/// Whole numbers become CEL's `int`, as literals are, so that `input.n * 2` works.
fn to_cel(value: &Value, form: Form) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => int.into(),
            (_, Some(uint)) => uint.into(),
            _ => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::String(text) => form.of(text).into(),
        Value::Array(items) => items.iter().map(|item| to_cel(item, form)).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (form.of(key), to_cel(field, form))).collect::<HashMap<_, _>>().into()
        }
    }
}
