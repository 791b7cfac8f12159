//! Plugins that may call each other, directly or through others. Each would hold its own turn and
//! wait for the other's, so they first take one that they share.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Circle {
    /// That of its turn. No plugin can have it.
    pub name: String,
    /// Whether one of its plugins can write in a folder that tenants share.
    pub crosses_tenants: bool,
}

/// A plugin that is granted calls.
pub(super) struct Caller<'p> {
    pub name: &'p str,
    pub prefix: String,
    pub calls: &'p [String],
    pub crosses_tenants: bool,
}

impl Caller<'_> {
    fn may_call(&self, other: &Self) -> bool {
        self.calls.iter().any(|pattern| match pattern.strip_suffix("_*") {
            Some(source) => source == other.name,
            None => pattern.starts_with(&other.prefix),
        })
    }
}

/// By the names of the plugins that are in one.
pub(super) fn find(callers: &[Caller]) -> BTreeMap<String, Circle> {
    let all = || 0..callers.len();
    let callees: Vec<Vec<_>> =
        callers.iter().map(|from| all().filter(|to| from.may_call(&callers[*to])).collect()).collect();
    let reached_from = |start: usize| {
        let (mut reached, mut pending) = (BTreeSet::from([start]), vec![start]);
        while let Some(next) = pending.pop() {
            pending.extend(callees[next].iter().filter(|callee| reached.insert(**callee)));
        }
        reached
    };
    let reached: Vec<_> = all().map(reached_from).collect();
    let circle_of = |index: usize| {
        let members: Vec<_> = reached[index].iter().filter(|other| reached[**other].contains(&index)).collect();
        let circle = Circle {
            name: format!(".circle-{}", callers[*members[0]].name),
            crosses_tenants: members.iter().any(|member| callers[**member].crosses_tenants),
        };
        (members.len() > 1).then(|| (callers[index].name.to_owned(), circle))
    };
    all().filter_map(circle_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plugins_that_can_come_back_to_each_other_share_a_turn() {
        let grants =
            [("a", "b_*"), ("b", "c_run"), ("c", "a_*"), ("d", "a_*"), ("e", "e_*"), ("f", "g_*"), ("g", "f_x")];
        let grants = grants.map(|(name, pattern)| (name, [pattern.to_owned()]));
        let callers = grants.each_ref().map(|(name, calls)| Caller {
            name,
            prefix: format!("{name}_"),
            calls,
            crosses_tenants: *name == "g",
        });
        let found =
            find(&callers).into_iter().map(|(plugin, it)| format!("{plugin} {} {}", it.name, it.crosses_tenants));
        let expected =
            ["a .circle-a false", "b .circle-a false", "c .circle-a false", "f .circle-f true", "g .circle-f true"];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
