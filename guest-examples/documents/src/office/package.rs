//! A zip archive's parts. `zip` refuses a part that outgrows its declared size, so those sizes bound the work.

use super::xml;
use crate::MIB;
use crate::document::ENCRYPTED;
use encoding_rs::UTF_8;
use std::io::{Cursor, Read};
use witfold_sdk::{Result, anyhow, bail, ensure};
use zip::ZipArchive;
use zip::result::ZipError;

/// A part is held with its tree, which takes several times its size.
const LARGEST_PART: u64 = 40 * MIB as u64;
/// For all parts together, and a few seconds of work.
const MOST_UNPACKED: u64 = 256 * MIB as u64;

pub struct Package<'a> {
    pub bytes: &'a [u8],
    archive: ZipArchive<Cursor<&'a [u8]>>,
    unpacked: u64,
}

/// What Office Open XML calls a relationship.
pub struct Link {
    pub id: String,
    /// The last word of its type, such as `footnotes`.
    pub kind: String,
    pub part: String,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes));
        Ok(Self { bytes, archive: archive.map_err(|_| anyhow!("damaged: its zip archive is broken"))?, unpacked: 0 })
    }

    pub fn part(&mut self, name: &str) -> Result<String> {
        self.optional(name)?.ok_or_else(|| anyhow!("damaged: a part of it is missing"))
    }

    pub fn optional(&mut self, name: &str) -> Result<Option<String>> {
        let mut part = match self.archive.by_name(name) {
            Ok(part) => part,
            Err(ZipError::FileNotFound) => return Ok(None),
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => bail!(ENCRYPTED),
            Err(error) => bail!("damaged: {error}"),
        };
        ensure!(part.size() <= LARGEST_PART, "too large: a part unpacks to over {} MiB", LARGEST_PART / MIB as u64);
        charge(&mut self.unpacked, part.size())?;
        let mut bytes = Vec::with_capacity(part.size() as usize);
        part.read_to_end(&mut bytes).map_err(|_| anyhow!("damaged: a part of it cannot be unpacked"))?;
        Ok(Some(UTF_8.decode(&bytes).0.into_owned()))
    }

    /// Counts a part that another library is about to unpack, without regard to case as that library has it.
    pub fn charge_for(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for index in 0..self.archive.len() {
            let part = self.archive.by_index_raw(index).map_err(|error| anyhow!("damaged: {error}"))?;
            if is_wanted(&String::from_utf8_lossy(part.name_raw()).to_lowercase()) {
                charge(&mut self.unpacked, part.size())?;
            }
        }
        Ok(())
    }

    /// The parts that `from` refers to. The package itself has the empty name.
    pub fn links(&mut self, from: &str) -> Result<Vec<Link>> {
        let (folder, file) = from.rsplit_once('/').unwrap_or(("", from));
        let Some(text) = self.optional(&resolve(folder, &format!("_rels/{file}.rels")))? else { return Ok(Vec::new()) };
        let link = |node| {
            let kind = xml::attribute(node, "Type")?.rsplit('/').next()?.into();
            Some(Link {
                id: xml::attribute(node, "Id")?.into(),
                kind,
                part: resolve(folder, node.attribute("Target")?),
            })
        };
        Ok(xml::parse(&text)?.root_element().children().filter_map(link).collect())
    }
}

fn charge(unpacked: &mut u64, size: u64) -> Result<()> {
    *unpacked = unpacked.saturating_add(size);
    ensure!(*unpacked <= MOST_UNPACKED, "too large: it unpacks to over {} MiB", MOST_UNPACKED / MIB as u64);
    Ok(())
}

fn resolve(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in start.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}
