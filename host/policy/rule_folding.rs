//! A rule as it reads to a disk that ignores case.

use crate::support::case::fold;
use crate::support::names::composed;
use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};

/// Composed, so that a letter with an accent stays one character to a pattern.
pub(super) fn folded_text(text: &str) -> String {
    composed(&fold(text)).into()
}

/// For values whose strings and keys have all passed [`folded_text`].
pub(super) fn folded_rule(rule: &IdedExpr) -> IdedExpr {
    let mut rule = rule.clone();
    fold_below(&mut rule, folded_text);
    rule
}

fn fold_below(node: &mut IdedExpr, fold_literal: fn(&str) -> String) {
    let children = match &mut node.expr {
        Expr::Literal(LiteralValue::String(text)) => return *text = fold_literal(text.inner()).into(),
        Expr::Select(select) => {
            select.field = folded_text(&select.field);
            vec![&mut *select.operand]
        }
        Expr::Call(call) => {
            let mut operands = Vec::from_iter(call.target.as_deref_mut().into_iter().chain(&mut call.args));
            if let Some(pattern) = operands.pop_if(|_| call.func_name == "matches") {
                fold_below(pattern, folded_pattern);
                ignore_case_in(pattern);
            }
            operands
        }
        Expr::Comprehension(each) => {
            let each = &mut **each;
            vec![&mut each.iter_range, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(pair) => vec![&mut pair.key, &mut pair.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        _ => Vec::new(),
    };
    children.into_iter().for_each(|child| fold_below(child, fold_literal));
}

/// ASCII stays, as `\S` is not `\s`. The flag for case sees to it.
fn folded_pattern(pattern: &str) -> String {
    let fold_letter = |letter: char| if letter.is_ascii() { letter.into() } else { folded_text(&letter.to_string()) };
    composed(pattern).chars().map(fold_letter).collect()
}

fn ignore_case_in(pattern: &mut IdedExpr) {
    let flag = IdedExpr { id: pattern.id, expr: Expr::Literal(LiteralValue::String("(?i)".to_owned().into())) };
    let args = vec![flag, pattern.clone()];
    pattern.expr = Expr::Call(CallExpr { func_name: operators::ADD.into(), target: None, args });
}
