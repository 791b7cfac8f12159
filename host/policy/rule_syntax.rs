//! What can be told of a rule without evaluating it.

use super::workspace::WorkspacePath;
use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};
use std::collections::BTreeSet;

/// The path of each field of `variable` that the rule names.
pub(super) fn fields_of(rule: &IdedExpr, variable: &str) -> Vec<Vec<String>> {
    nodes(rule).into_iter().filter_map(|node| path_to(node, variable)).filter(|path| !path.is_empty()).collect()
}

/// The names of the variables that `node` reads, those of loops too.
pub(super) fn variables_in(node: &IdedExpr) -> impl Iterator<Item = &str> {
    nodes(node).into_iter().filter_map(|node| if let Expr::Ident(name) = &node.expr { Some(&**name) } else { None })
}

/// What the rule writes before a path from the workspace's root, besides the `/` that the tools print.
pub(super) fn path_prefixes(rule: &IdedExpr) -> BTreeSet<&'static str> {
    let (all, mut prefixes) = (nodes(rule), BTreeSet::new());
    let is_path = |node| path_to(node, "input").is_some_and(|path| path == ["path"]);
    for node in &all {
        let (Expr::Call(call), &[left, right]) = (&node.expr, &*children(node)) else { continue };
        let compared = match (is_path(left), is_path(right)) {
            (true, _) => texts(right, &all),
            (_, true) => texts(left, &all),
            _ => continue,
        };
        for text in compared {
            prefixes.extend(guests_prefix(text));
            match &*call.func_name {
                "startsWith" | operators::EQUALS | operators::NOT_EQUALS | operators::IN => {
                    prefixes.extend(relative_prefix(text));
                }
                "matches" => {
                    prefixes.extend(anchored(text).filter_map(|it| guests_prefix(&it).or(relative_prefix(&it))));
                }
                _ => {}
            }
        }
    }
    prefixes
}

fn guests_prefix(text: &str) -> Option<&'static str> {
    WorkspacePath::starts_at_guests_root(text).then_some("/workspace/")
}

/// Only a name counts. A rule that holds `..` or `~` may well write its other paths as they are printed.
fn relative_prefix(beginning: &str) -> Option<&'static str> {
    let (prefix, rest) = beginning.strip_prefix("./").map_or(("", beginning), |rest| ("./", rest));
    rest.strip_prefix(['.', '_']).unwrap_or(rest).starts_with(char::is_alphanumeric).then_some(prefix)
}

/// What follows each `^` that is an anchor, past any flags and opening brackets, with dots and slashes unescaped.
fn anchored(pattern: &str) -> impl Iterator<Item = String> {
    let anchors = pattern.match_indices('^').filter(|(at, _)| !pattern[..*at].ends_with(['[', '\\']));
    anchors.map(|(at, _)| {
        let mut rest = &pattern[at + 1..];
        while let Some(group) = rest.strip_prefix('(') {
            rest = group.strip_prefix('?').and_then(|flags| flags.split_once([':', ')'])).map_or(group, |it| it.1);
        }
        rest.replace(r"\.", ".").replace(r"\/", "/")
    })
}

/// Those that `node` spells out: as a text, the start of a sum, a list, or as the variable of a loop over a list.
fn texts<'r>(node: &'r IdedExpr, all: &[&'r IdedExpr]) -> Vec<&'r str> {
    let list_of = |name: &str, node: &'r IdedExpr| match &node.expr {
        Expr::Comprehension(each) if each.iter_var == name => Some(&each.iter_range),
        _ => None,
    };
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => vec![text.inner()],
        Expr::Call(sum) if sum.func_name == operators::ADD => sum.args.first().map_or(Vec::new(), |it| texts(it, all)),
        Expr::List(list) => list.elements.iter().flat_map(|item| texts(item, &[])).collect(),
        Expr::Ident(name) => all.iter().filter_map(|it| list_of(name, it)).flat_map(|it| texts(it, &[])).collect(),
        _ => Vec::new(),
    }
}

/// The names that lead from `variable` to what `node` reads or tests for, if it is spelled out.
fn path_to(node: &IdedExpr, variable: &str) -> Option<Vec<String>> {
    let (owner, name) = match &node.expr {
        Expr::Ident(name) => return (name == variable).then(Vec::new),
        Expr::Select(select) => (&*select.operand, select.field.clone()),
        Expr::Call(call) => match (&*call.func_name, &*call.args) {
            (operators::INDEX, [map, key]) | (operators::IN, [key, map]) => match &key.expr {
                Expr::Literal(LiteralValue::String(key)) => (map, key.inner().into()),
                _ => return None,
            },
            _ => return None,
        },
        _ => return None,
    };
    Some([path_to(owner, variable)?, vec![name]].concat())
}

/// `node`, and all below it.
fn nodes(node: &IdedExpr) -> Vec<&IdedExpr> {
    [node].into_iter().chain(children(node).into_iter().flat_map(nodes)).collect()
}

fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(each) => vec![&each.iter_range, &each.loop_cond, &each.loop_step, &each.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        _ => Vec::new(),
    }
}
