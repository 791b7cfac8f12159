//! The cache's files end in a checksum, as a changed bit would otherwise be run, or believed.

use std::io::{self, Read};
use xxhash_rust::xxh3::Xxh3Default;

const CHECKSUM_BYTES: usize = size_of::<u64>();

pub(super) fn appended_to(mut contents: Vec<u8>) -> Vec<u8> {
    let mut hasher = Xxh3Default::new();
    hasher.update(&contents);
    contents.extend(hasher.digest().to_le_bytes());
    contents
}

/// Reads in pieces, so that a large file takes none of the host's memory.
pub(super) fn check(mut file: impl Read, length: u64) -> io::Result<()> {
    let mut left = (length as usize).saturating_sub(CHECKSUM_BYTES);
    let (mut hasher, mut buffer, mut stated) = (Xxh3Default::new(), vec![0; left.min(64 << 10)], [0; CHECKSUM_BYTES]);
    while left > 0 {
        buffer.truncate(left);
        file.read_exact(&mut buffer)?;
        hasher.update(&buffer);
        left -= buffer.len();
    }
    file.read_exact(&mut stated)?;
    if stated == hasher.digest().to_le_bytes() { Ok(()) } else { Err(io::Error::other("its checksum is wrong")) }
}
