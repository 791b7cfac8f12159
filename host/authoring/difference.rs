//! What a new version of a plugin requests, or would get, beyond the old.

use crate::policy::{Grant, Need, Requests};

/// A version with no manifest has `None`, and gets all that is granted.
pub(crate) struct Difference<'a> {
    pub old: Option<&'a Requests>,
    pub new: Option<&'a Requests>,
    pub grant: &'a Grant,
}

impl<'a> Difference<'a> {
    pub fn is_new(&self, need: Need) -> bool {
        !self.old.is_some_and(|old| has_all_of(old, need))
    }

    pub fn new_requests(&self) -> impl Iterator<Item = Need<'a>> {
        self.new.into_iter().flat_map(Requests::items).filter(|need| self.is_new(*need))
    }

    /// The grants that the new version can use further than the old could, with nobody being asked.
    pub fn woken_grants(&self) -> impl Iterator<Item = Need<'a>> {
        let was_held_back = |granted: &Need| self.old.is_some() && self.is_new(*granted);
        let is_reached = |granted: &Need| self.new.is_none() || self.new_requests().any(|need| overlap(need, *granted));
        self.grant.items().filter(was_held_back).filter(is_reached)
    }
}

/// Stricter than `covers`, for which any origin will do for `*`, and `private` makes no difference.
fn has_all_of(requests: &Requests, need: Need) -> bool {
    match need {
        Need::Http(rule) => requests.http.iter().any(|listed| listed.reaches_as_far_as(rule)),
        _ => requests.covers(need),
    }
}

fn overlap(a: Need, b: Need) -> bool {
    let may_name = |pattern: &str, tool: &str| pattern.strip_suffix('*').is_some_and(|start| tool.starts_with(start));
    match (a, b) {
        (Need::Folder(a, _), Need::Folder(b, _))
        | (Need::Context(a), Need::Context(b))
        | (Need::Env(a), Need::Env(b)) => a == b,
        (Need::Messages, Need::Messages) => true,
        (Need::Call { tool: a, .. }, Need::Call { tool: b, .. }) => a == b || may_name(a, b) || may_name(b, a),
        (Need::Http(a), Need::Http(b)) => a.overlaps(b),
        _ => false,
    }
}
