//! Standard input, line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

const BUFFER_BYTES: usize = 256 << 10;
/// Waking a thread takes longer than a small call. So while a client sends each request within this
/// time of the last reply, the thread waits for the next one awake. Any other client costs nothing.
const STAY_AWAKE: Duration = Duration::from_micros(150);

pub(super) struct Lines {
    input: BufReader<File>,
    max_bytes: u64,
    is_at_line_start: bool,
    is_client_quick: bool,
    has_other_cores: bool,
}

pub(super) struct Line {
    /// With the line break.
    pub bytes: Vec<u8>,
    /// A line past the limit comes in pieces.
    pub is_whole: bool,
    /// Whether the client has sent another line already.
    pub has_more: bool,
}

impl Lines {
    pub fn new(max_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            input: BufReader::with_capacity(BUFFER_BYTES, io::stdin().as_fd().try_clone_to_owned()?.into()),
            max_bytes: max_bytes as u64,
            is_at_line_start: true,
            is_client_quick: false,
            has_other_cores: std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1),
        })
    }

    /// `may_stay_awake` is false while calls need the cores.
    pub fn next(&mut self, may_stay_awake: bool) -> io::Result<Option<Line>> {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        if may_stay_awake && self.is_client_quick && self.has_other_cores && self.input.buffer().is_empty() {
            while rustix::io::ioctl_fionread(self.input.get_ref()) == Ok(0) && began.elapsed() < STAY_AWAKE {
                // The client may be waiting for this very core.
                std::thread::yield_now();
            }
        }
        while let Err(error) =
            self.input.by_ref().take(self.max_bytes - bytes.len() as u64).read_until(b'\n', &mut bytes)
        {
            // Whoever shares the descriptor may have made it non-blocking.
            if error.kind() != io::ErrorKind::WouldBlock {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.is_client_quick = began.elapsed() < STAY_AWAKE;
        let has_ended = bytes.ends_with(b"\n");
        let is_whole = std::mem::replace(&mut self.is_at_line_start, has_ended) && has_ended;
        Ok((!bytes.is_empty()).then(|| Line {
            bytes,
            is_whole,
            has_more: memchr::memchr(b'\n', self.input.buffer()).is_some(),
        }))
    }
}
