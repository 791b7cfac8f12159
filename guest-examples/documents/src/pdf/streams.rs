//! Unpacks a stream, and checks it. The parser forgives a damaged one, and what comes of that looks like text.

use crate::MIB;
use hayro_syntax::Filter;
use hayro_syntax::object::Stream;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit, decompress_to_vec_zlib_with_limit};

/// A map drawn in every detail has tens of megabytes.
const LARGEST: usize = 64 * MIB;
/// What a compressor writes when it is flushed and not finished.
const FLUSH: &[u8] = b"\0\0\xFF\xFF";

pub enum Unusable {
    Damaged,
    TooLarge,
}

pub fn unpack(stream: &Stream) -> Result<Vec<u8>, Unusable> {
    let is_plain = !stream.dict().contains_key("DecodeParms");
    match stream.filters()[..] {
        [Filter::FlateDecode] if is_plain => inflate(&stream.raw_data()),
        [Filter::Ascii85Decode, Filter::FlateDecode] if is_plain => inflate(&from_ascii85(&stream.raw_data())),
        _ => stream.decoded_data().map(Into::into).map_err(|_| Unusable::Damaged),
    }
}

fn inflate(packed: &[u8]) -> Result<Vec<u8>, Unusable> {
    let [_, _, body @ ..] = packed else { return Ok(Vec::new()) };
    decompress_to_vec_zlib_with_limit(packed, LARGEST).or_else(|error| match error.status {
        TINFLStatus::HasMoreOutput => Err(Unusable::TooLarge),
        // Some programs write no checksum, and some no last block either.
        TINFLStatus::FailedCannotMakeProgress => {
            decompress_to_vec_with_limit(body, LARGEST)
                .or_else(|error| {
                    if packed.trim_ascii_end().ends_with(FLUSH) { Ok(error.output) } else { Err(Unusable::Damaged) }
                })
                .map(without_padding)
        }
        _ => Err(Unusable::Damaged),
    })
}

/// What an unfinished inflation leaves in its buffer.
fn without_padding(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
    bytes
}

fn from_ascii85(text: &[u8]) -> Vec<u8> {
    let mut digits = Vec::with_capacity(text.len());
    for character in text.iter().take_while(|it| **it != b'~') {
        match character {
            b'z' => digits.extend([0; 5]),
            b'!'..=b'u' => digits.push(character - b'!'),
            _ => {}
        }
    }
    let length = digits.len() * 4 / 5;
    digits.resize(digits.len().next_multiple_of(5), 84);
    let word = |group: &[u8]| group.iter().fold(0u32, |sum, digit| sum.wrapping_mul(85).wrapping_add((*digit).into()));
    digits.chunks(5).flat_map(|group| word(group).to_be_bytes()).take(length).collect()
}
