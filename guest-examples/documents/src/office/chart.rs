//! A chart in a slide or a text: its titles, and the figures that it keeps a copy of.

use super::xml::{find, name, number, outermost};
use crate::markdown::Block;
use roxmltree::Node;
use std::collections::BTreeMap;

pub fn titles(chart: Node) -> Vec<Block> {
    outermost(chart, "title").into_iter().map(|title| Block::Paragraph(text(title))).collect()
}

pub fn blocks(chart: Node) -> Vec<Block> {
    let mut blocks = titles(chart);
    // A row for each series, so that the table is no larger than the file.
    let mut rows = Vec::new();
    for series in outermost(chart, "ser") {
        let points = |names: [&str; 2]| {
            let points = names.into_iter().filter_map(|it| find(series, it)).flat_map(|it| outermost(it, "pt"));
            BTreeMap::from_iter(points.filter_map(|point| Some((number::<u32>(point, "idx")?, text(point)))))
        };
        let (categories, values) = (points(["cat", "xVal"]), points(["val", "yVal"]));
        let head = values.keys().map(|index| categories.get(index).cloned().unwrap_or_default());
        let head = Vec::from_iter([String::new()].into_iter().chain(head));
        if rows.first() != Some(&head) {
            blocks.push(Block::Table(std::mem::replace(&mut rows, vec![head])));
        }
        rows.push([find(series, "tx").map(text).unwrap_or_default()].into_iter().chain(values.into_values()).collect());
    }
    blocks.push(Block::Table(rows));
    blocks
}

fn text(node: Node) -> String {
    let pieces = node.descendants().filter_map(|it| match name(it) {
        "t" | "v" => it.text(),
        "p" | "br" | "pt" => Some(" "),
        _ => None,
    });
    pieces.collect()
}
