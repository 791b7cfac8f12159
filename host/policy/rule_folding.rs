//! A rule as it must read where a disk ignores case.
//!
//! A comparison whose match leads to a person also matches any other spelling. One whose match lets a call through
//! stays exact, so that no spelling gains an exception.

use super::rule_syntax::variables_in;
use crate::support::case::fold;
use crate::support::names::composed;
use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use cel::objects::{Key, Map};
use cel::{ExecutionError, IdedExpr, Value};
use std::sync::Arc;

// No rule can name these itself.
const FOLD: &str = "@fold";
const FOLD_PATTERN: &str = "@fold_pattern";
const COMPARISONS: [&str; 7] =
    [operators::EQUALS, operators::NOT_EQUALS, operators::IN, "startsWith", "endsWith", "contains", "matches"];

/// `strict` is the rule's answer that leads to a person. The result needs [`add_functions`].
pub(super) fn folded_rule(rule: &IdedExpr, strict: bool) -> IdedExpr {
    let mut rule = rule.clone();
    widen(&mut rule, Some(strict));
    rule
}

pub(super) fn add_functions(scope: &mut cel::Context) {
    let fold_value = |value: Value| Ok::<_, ExecutionError>(folded_value(&value));
    let added = scope.add_function(FOLD, fold_value);
    let added = added.and(scope.add_function(FOLD_PATTERN, |pattern: Arc<String>| folded_pattern(&pattern)));
    added.expect("the standard library has neither name");
}

/// `strict` is the value of `node` that leads to a person, where that can be told.
fn widen(node: &mut IdedExpr, strict: Option<bool>) {
    match &mut node.expr {
        Expr::Call(call) => {
            let name = call.func_name.as_str();
            for (at, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
                let of_operand = match name {
                    operators::LOGICAL_AND | operators::LOGICAL_OR => strict,
                    operators::LOGICAL_NOT => strict.map(|strict| !strict),
                    operators::CONDITIONAL if at > 0 => strict,
                    _ => None,
                };
                widen(operand, of_operand);
            }
            widen_comparison(node, strict);
        }
        Expr::Comprehension(each) => {
            widen(&mut each.iter_range, None);
            widen(&mut each.loop_step, strict);
        }
        Expr::Select(select) => widen(&mut select.operand, None),
        Expr::List(list) => list.elements.iter_mut().for_each(|element| widen(element, None)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(pair) = &mut entry.expr {
                    widen(&mut pair.value, None);
                }
            }
        }
        _ => {}
    }
}

fn widen_comparison(node: &mut IdedExpr, strict: Option<bool>) {
    let Expr::Call(exact) = &node.expr else { return };
    let name = exact.func_name.as_str();
    let on_match = name != operators::NOT_EQUALS;
    let may_have_path = variables_in(node).any(|name| !["context", "tenant"].contains(&name));
    if !COMPARISONS.contains(&name) || !may_have_path || strict == Some(!on_match) {
        return;
    }
    let mut folded = exact.clone();
    for (at, operand) in folded.target.as_deref_mut().into_iter().chain(&mut folded.args).enumerate() {
        operand.expr = call(if name == "matches" && at == 1 { FOLD_PATTERN } else { FOLD }, vec![operand.clone()]);
    }
    let either = if on_match { operators::LOGICAL_OR } else { operators::LOGICAL_AND };
    node.expr = call(either, vec![node.clone(), IdedExpr { id: node.id, expr: Expr::Call(folded) }]);
}

fn call(name: &str, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr { func_name: name.into(), target: None, args })
}

fn folded_value(value: &Value) -> Value {
    let folded_key = |key: &Key| if let Key::String(text) = key { folded_text(text).into() } else { key.clone() };
    match value {
        Value::String(text) => folded_text(text).into(),
        Value::List(items) => Vec::from_iter(items.iter().map(folded_value)).into(),
        Value::Map(Map { map }) => {
            Value::Map(Map { map: Arc::new(map.iter().map(|(key, it)| (folded_key(key), folded_value(it))).collect()) })
        }
        other => other.clone(),
    }
}

/// Composed, so that a letter with an accent stays one character to a pattern. What is all invisible stays, as
/// every text contains the empty one.
fn folded_text(text: &str) -> String {
    let folded = fold(text);
    if folded.is_empty() { text.into() } else { composed(&folded).into() }
}

/// The flag sees to all but letters such as ß, which fold to several. A class cannot hold those.
fn folded_pattern(pattern: &str) -> String {
    let (mut folded, mut open_classes, mut is_escaped) = (String::from("(?i)"), 0, false);
    for letter in composed(pattern).chars() {
        match letter {
            '[' if !is_escaped => open_classes += 1,
            ']' if !is_escaped && open_classes > 0 => open_classes -= 1,
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
        if letter.is_ascii() || open_classes > 0 {
            folded.push(letter);
        } else {
            folded.push_str(&format!("(?:{})", folded_text(&letter.to_string())));
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::super::rule::{Form, Rule};
    use serde::Deserialize;
    use serde_json::{Value, json};

    /// Whether the call goes to a person, as written or folded.
    fn is_held(rule: &str, strict: bool, path: &str) -> bool {
        let (rule, input) = (Rule::deserialize(json!(rule)).unwrap(), json!({"path": path, "mode": "READ", "n": 2}));
        let context = json!({"user": "Root", "folder": "/Private/"}).as_object().unwrap().clone();
        [Form::Written, Form::Folded { strict }]
            .into_iter()
            .any(|form| rule.evaluate(form, &input, &Value::Null, context.clone(), "Admin").unwrap() == strict)
    }

    #[test]
    fn a_rule_holds_every_spelling_of_what_it_holds_and_nothing_else() {
        for (rule, held, let_through) in [
            ("input.path.startsWith('/Private/')", "/pRIVATE/a", "/public/a"),
            ("input.path.startsWith(context.folder)", "/PRIVATE/a", "/a"),
            ("input.path.endsWith('.env') || input.n == 3", "/.ENV", "/env"),
            ("input.path.contains('/.git/')", "/.G\u{200c}it/config", "/git/config"),
            ("input.path == '/Entwürfe'", "/ENTWU\u{308}RFE", "/Entwurfe"),
            ("!(input.path != '/Key')", "/KEY", "/keys"),
            ("input.path in ['/A', '/B']", "/b", "/c"),
            ("input.path in {'/A': 1}", "/a", "/c"),
            ("['/A'].exists(path, path == input.path)", "/a", "/c"),
            ("['/A'].filter(path, path == input.path).size() > 0", "/a", "/c"),
            ("input.path == '/A' ? input.n > 1 : false", "/a", "/c"),
            (r"input.path.matches('^/Straße/\\S+$')", "/STRASSE/a", "/STRASSE/a b"),
            ("matches(input.path, '^/aß?$')", "/A", "/as"),
            // No spelling gains an exception.
            ("input.path.startsWith('/private/') && context.user != 'root'", "/PRIVATE/a", "/a"),
            ("input.path.startsWith('/private/') && input.mode != 'read'", "/PRIVATE/a", "/a"),
            ("tenant == 'admin' ? false : input.path.startsWith('/private/')", "/PRIVATE/a", "/a"),
            ("!input.path.startsWith('/Notes/')", "/notes/a", "/Notes/a"),
            // Folding makes none of these hold more.
            ("context.user == 'root' || input.path == '/a'", "/A", "/b"),
            (r"input.path.contains('\u202e')", "/a\u{202e}", "/my-notes.md"),
            (r"input.path.matches('[\u200b-\u200f]')", "/a\u{200c}", "/my-notes.md"),
            ("input.path.matches('[äöüß]')", "/Ä", "/my-notes.md"),
        ] {
            for (rule, strict) in [(rule.to_owned(), true), (format!("!({rule})"), false)] {
                assert!(is_held(&rule, strict, held), "{rule} lets {held} through");
                assert!(!is_held(&rule, strict, let_through), "{rule} holds {let_through}");
            }
        }
    }
}
