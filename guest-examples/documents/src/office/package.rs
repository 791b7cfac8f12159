//! A zip archive's parts. `zip` refuses a part that outgrows its declared size, so those sizes bound the work.

use super::xml;
use crate::MIB;
use crate::document::ENCRYPTED;
use encoding_rs::UTF_8;
use std::io::{self, Cursor, Read};
use witfold_sdk::{Error, Result, anyhow, ensure};
use zip::ZipArchive;
use zip::result::ZipError;

/// A part is held with its tree, which takes several times its size.
const LARGEST_PART: u64 = 40 * MIB as u64;
/// For all parts together, and a few seconds of work.
const MOST_UNPACKED: u64 = 256 * MIB as u64;
const BROKEN_ARCHIVE: &str = "damaged: its zip archive is broken";
const BROKEN_PART: &str = "damaged: a part of it cannot be unpacked";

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
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| anyhow!(BROKEN_ARCHIVE))?;
        ensure!(has_sound_names(&mut archive, bytes), BROKEN_ARCHIVE);
        Ok(Self { bytes, archive, unpacked: 0 })
    }

    pub fn part(&mut self, name: &str) -> Result<String> {
        self.optional(name)?.ok_or_else(|| anyhow!("damaged: a part of it is missing"))
    }

    pub fn optional(&mut self, name: &str) -> Result<Option<String>> {
        let mut part = match self.archive.by_name(name) {
            Ok(part) => part,
            Err(ZipError::FileNotFound) => return Ok(None),
            Err(error) => return Err(reason(error)),
        };
        ensure!(part.size() <= LARGEST_PART, "too large: a part unpacks to over {} MiB", LARGEST_PART / MIB as u64);
        charge(&mut self.unpacked, part.size())?;
        let mut bytes = Vec::with_capacity(part.size() as usize);
        part.read_to_end(&mut bytes).map_err(|_| anyhow!(BROKEN_PART))?;
        Ok(Some(UTF_8.decode(&bytes).0.into_owned()))
    }

    /// Counts and checks the parts, by their names in lower case, for a library that stops reading before the checksum.
    pub fn check(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for index in 0..self.archive.len() {
            let mut part = self.archive.by_index(index).map_err(reason)?;
            if is_wanted(&String::from_utf8_lossy(part.name_raw()).to_lowercase()) {
                charge(&mut self.unpacked, part.size())?;
                io::copy(&mut part, &mut io::sink()).map_err(|_| anyhow!(BROKEN_PART))?;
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

fn reason(error: ZipError) -> Error {
    match error {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => anyhow!(ENCRYPTED),
        error => anyhow!("damaged: {error}"),
    }
}

/// No checksum covers the directory, and a part whose name is damaged there would seem absent.
fn has_sound_names(archive: &mut ZipArchive<Cursor<&[u8]>>, bytes: &[u8]) -> bool {
    (0..archive.len()).all(|index| {
        let Ok(part) = archive.by_index_raw(index) else { return false };
        // A name that is not ASCII may be in another encoding in the directory.
        name_in_header(bytes, part.header_start() as usize)
            .is_some_and(|name| name == part.name_raw() || !name.is_ascii())
    })
}

/// A part's own header has 30 bytes, and then the name. Its length is at 26.
fn name_in_header(bytes: &[u8], start: usize) -> Option<&[u8]> {
    let (header, rest) = bytes.get(start..)?.split_first_chunk::<30>()?;
    rest.get(..u16::from_le_bytes([header[26], header[27]]).into())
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
