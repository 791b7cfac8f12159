//! The log's two files. Any number of processes write them, and any may be killed at any point.

use super::thinning::thin;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Files {
    pub current: PathBuf,
    older: PathBuf,
    /// The next older file, while it is written.
    partial: PathBuf,
    /// The same, once it is whole. It counts from the moment that `current` is removed.
    next: PathBuf,
    lock: PathBuf,
}

impl Files {
    pub fn new(current: PathBuf) -> Self {
        let [older, partial, next, lock] =
            ["1.jsonl", "partial", "next", "lock"].map(|end| current.with_extension(end));
        Self { current, older, partial, next, lock }
    }

    /// Takes what it has written out of `lines`. Neither file grows past `max_bytes`.
    pub fn append(&self, lines: &mut Vec<u8>, max_bytes: u64) -> io::Result<()> {
        let lock = File::create(&self.lock)?;
        lock.lock()?;
        let (mut file, mut written) = self.open_current()?;
        if written + lines.len() as u64 > max_bytes {
            let overflow = overflow(lines, max_bytes);
            self.retire_current(&lines[..overflow], max_bytes)?;
            lines.drain(..overflow);
            (file, written) = self.open_current()?;
        }
        // The whole batch is tried again.
        file.write_all(lines).inspect_err(|_| drop(file.set_len(written)))?;
        lines.clear();
        Ok(())
    }

    /// Finishes whatever the last writer left undone. Also returns the file's length.
    fn open_current(&self) -> io::Result<(File, u64)> {
        let open = |create| File::options().read(true).append(true).create(create).open(&self.current);
        let file = match if_found(open(false))? {
            Some(file) => file,
            None => if_found(fs::rename(&self.next, &self.older)).and_then(|_| open(true))?,
        };
        let length = cut_to_whole_lines(&file)?;
        Ok((file, length))
    }

    /// Prepares an older file with a fair selection of both files and `overflow`.
    fn retire_current(&self, overflow: &[u8], max_bytes: u64) -> io::Result<()> {
        let all = || {
            let all = whole_lines(&self.older)?.chain(whole_lines(&self.current)?).chain(overflow);
            Ok(BufReader::with_capacity(BUFFER_BYTES, all))
        };
        let mut selection = BufWriter::with_capacity(BUFFER_BYTES, File::create(&self.partial)?);
        let written = thin(all, max_bytes, &mut selection).and_then(|_| selection.flush());
        written.inspect_err(|_| drop(fs::remove_file(&self.partial)))?;
        fs::rename(&self.partial, &self.next)?;
        fs::remove_file(&self.current)
    }
}

/// How many bytes of whole lines must go from the front, for the rest to fit.
fn overflow(lines: &[u8], max_bytes: u64) -> usize {
    let Some(last) = (lines.len() as u64).checked_sub(max_bytes + 1).map(|last| last as usize) else { return 0 };
    memchr::memchr(b'\n', &lines[last..]).map_or(lines.len(), |end| last + end + 1)
}

/// A writer that was killed can leave half a line, which would spoil the next one too.
fn cut_to_whole_lines(file: &File) -> io::Result<u64> {
    let (length, whole) = (file.metadata()?.len(), length_of_whole_lines(file)?);
    if whole < length {
        file.set_len(whole)?;
    }
    Ok(whole)
}

fn length_of_whole_lines(file: &File) -> io::Result<u64> {
    let (mut end, mut buffer) = (file.metadata()?.len(), [0; 512]);
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let piece = &mut buffer[..(end - start) as usize];
        file.read_exact_at(piece, start)?;
        if let Some(at) = memchr::memrchr(b'\n', piece) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// A file that is missing has none.
fn whole_lines(path: &Path) -> io::Result<Box<dyn Read>> {
    let Some(file) = if_found(File::open(path))? else { return Ok(Box::new(io::empty())) };
    let length = length_of_whole_lines(&file)?;
    Ok(Box::new(file.take(length)))
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
