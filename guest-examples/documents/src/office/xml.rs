//! Elements and attributes by their local names, which the strict and the transitional formats share.

use crate::document::{DEEPEST, TOO_DEEP};
use roxmltree::{Document, Error, Node};
use std::str::FromStr;
use witfold_sdk::{Result, anyhow, ensure};

/// The parser reserves memory for each tag and attribute before it starts.
const MOST_MARKUP: usize = 3_000_000;

pub fn parse(text: &str) -> Result<Document<'_>> {
    let markup = text.bytes().filter(|byte| matches!(byte, b'<' | b'=')).count();
    ensure!(markup <= MOST_MARKUP, "too large: a part has over {MOST_MARKUP} tags and attributes");
    let tree = Document::parse(text).map_err(|error| match error {
        Error::NodesLimitReached => anyhow!(TOO_DEEP),
        _ => anyhow!("damaged: a part of it is not well-formed XML"),
    })?;
    let is_shallow = |node: Node| node.has_children() || node.ancestors().nth(DEEPEST).is_none();
    ensure!(tree.descendants().all(is_shallow), TOO_DEEP);
    Ok(tree)
}

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|it| it.name() == name).map(|it| it.value())
}

pub fn number<T: FromStr>(node: Node, name: &str) -> Option<T> {
    attribute(node, name)?.parse().ok()
}

pub fn children<'a, 'x>(node: Node<'a, 'x>, wanted: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| name(*child) == wanted)
}

/// The first element at a path such as `pPr/numPr`.
pub fn find<'a, 'x>(node: Node<'a, 'x>, path: &str) -> Option<Node<'a, 'x>> {
    path.split('/').try_fold(node, |node, name| children(node, name).next())
}

/// The outermost elements of a name below `node`, whatever wraps them.
pub fn outermost<'a, 'x>(node: Node<'a, 'x>, wanted: &str) -> Vec<Node<'a, 'x>> {
    let within = |child| if name(child) == wanted { vec![child] } else { outermost(child, wanted) };
    node.children().flat_map(within).collect()
}
