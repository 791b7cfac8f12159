//! The images that models take.

use crate::policy::workspace::WorkspacePath;
use crate::tool::{Content, ErrorKind, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;

/// In base64 this is 5 MB, within the default limit on output.
const MAX_SIZE: ByteSize = ByteSize::kb(3750);

/// By a binary file's first bytes, as a model's API refuses an image whose type is given wrongly.
pub(super) fn mime_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}

pub(super) fn block(path: &WorkspacePath, bytes: &[u8], mime_type: &str) -> Result<Content> {
    if bytes.len() as u64 > MAX_SIZE.as_u64() {
        let limit = MAX_SIZE.display().si();
        return Err(ErrorKind::Limit.because(format!("{path} is an image of over {limit}; make a smaller copy")));
    }
    Ok(Content::image(BASE64_STANDARD.encode(bytes), mime_type))
}
