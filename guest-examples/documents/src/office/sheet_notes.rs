//! What lies on a sheet besides its cells: comments, text boxes and charts.

use super::package::Package;
use super::xml::{self, attribute, name, outermost};
use super::{chart, pptx};
use crate::markdown::Block;
use roxmltree::Node;
use witfold_sdk::Result;

/// Excel keeps a copy of each threaded comment as a plain one, after a notice that ends so in every language.
const END_OF_NOTICE: &str = "linkid=870924";

/// Each part by itself, so that a damaged one costs no other. A chart's figures would only repeat the cells.
pub fn read(package: &mut Package, sheet: &str) -> Vec<Result<Vec<Block>>> {
    let (mut drawn, mut comments) = (Vec::new(), Vec::new());
    let mut parts = vec![sheet.to_owned()];
    while let Some(part) = parts.pop() {
        for link in package.links(&part).map_err(|why| drawn.push(Err(why))).unwrap_or_default() {
            match link.kind.as_str() {
                "comments" => comments.push(blocks_of(package, &link.part, comments_in)),
                "chart" => drawn.push(blocks_of(package, &link.part, chart::titles)),
                "drawing" if part == sheet && link.part != sheet => {
                    drawn.push(blocks_of(package, &link.part, pptx::shapes));
                    parts.push(link.part);
                }
                _ => {}
            }
        }
    }
    drawn.append(&mut comments);
    drawn
}

fn blocks_of(package: &mut Package, part: &str, read: fn(Node) -> Vec<Block>) -> Result<Vec<Block>> {
    Ok(read(xml::parse(&package.part(part)?)?.root_element()))
}

fn comments_in(part: Node) -> Vec<Block> {
    let is_pronunciation = |text: &Node| text.parent().is_some_and(|it| name(it) == "rPh");
    let paragraph = |comment| {
        let pieces = outermost(comment, "t").into_iter().filter(|it| !is_pronunciation(it));
        let whole = String::from_iter(pieces.filter_map(|it| it.text()).map(unescaped));
        let text = whole.split_once(END_OF_NOTICE).map_or(&*whole, |(_, rest)| rest.trim_start_matches('.').trim());
        Block::Paragraph(format!("Comment on {}: {text}", attribute(comment, "ref").unwrap_or("a cell")))
    };
    outermost(part, "comment").into_iter().map(paragraph).collect()
}

/// Excel writes a UTF-16 unit that XML cannot hold as `_x000D_`.
fn unescaped(text: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once("_x") {
        units.extend(before.encode_utf16());
        let digits = after.get(..5).and_then(|it| it.strip_suffix('_'));
        if let Some(unit) = digits.and_then(|it| u16::from_str_radix(it, 16).ok()) {
            units.push(unit);
            rest = &after[5..];
        } else {
            units.extend("_x".encode_utf16());
            rest = after;
        }
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}
