//! The operator's CEL rules.

use crate::tool::Object;
use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};
use cel::{Deadline, Env, IdedExpr, Program};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// A rule that loops over a caller's lists must not stall the host.
const EVALUATION_TIME: Duration = Duration::from_millis(250);
const VARIABLES: [&str; 4] = ["input", "changes", "context", "tenant"];

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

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
}

#[derive(Debug)]
pub(crate) struct Rule {
    program: Program,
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
        Ok(Self { program })
    }

    /// `None` if the rule fails to evaluate, or gives anything but a boolean.
    pub fn evaluate(&self, input: &Value, changes: &Value, context: Object, tenant: &str) -> Option<bool> {
        let deadline = Deadline::after(EVALUATION_TIME);
        let mut scope = cel::Context::with_env(STANDARD_LIBRARY.clone());
        scope.set_interrupt(&deadline);
        let values = [to_cel(input), to_cel(changes), to_cel(&context.into()), tenant.into()];
        for (name, value) in VARIABLES.into_iter().zip(values) {
            scope.add_variable_from_value(name, value);
        }
        match self.program.execute(&scope) {
            Ok(cel::Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }

    /// The context keys that the rule names.
    pub fn context_keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        collect_context_keys(self.program.expression(), &mut keys);
        keys
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::compile(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

/// Whole numbers become CEL's `int`, as literals are, so that `input.n * 2` works.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => int.into(),
            (_, Some(uint)) => uint.into(),
            _ => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn collect_context_keys(node: &IdedExpr, keys: &mut Vec<String>) {
    let is_context = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name == "context");
    let children: Vec<&IdedExpr> = match &node.expr {
        Expr::Select(select) => {
            keys.extend(is_context(&select.operand).then(|| select.field.clone()));
            vec![&select.operand]
        }
        Expr::Call(call) => {
            if let (operators::INDEX, [map, key]) | (operators::IN, [key, map]) = (&*call.func_name, &*call.args)
                && let Expr::Literal(LiteralValue::String(key)) = &key.expr
                && is_context(map)
            {
                keys.push(key.inner().into());
            }
            call.target.as_deref().into_iter().chain(&call.args).collect()
        }
        Expr::Comprehension(each) => vec![&each.iter_range, &each.loop_cond, &each.loop_step, &each.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        _ => Vec::new(),
    };
    children.into_iter().for_each(|child| collect_context_keys(child, keys));
}
