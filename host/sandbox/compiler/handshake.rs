//! How a host tells a program that it has started to be the compiler.
//!
//! The program's standard input is a socket, in which a greeting already waits that repeats a random
//! variable of its environment. No variable, argument or input is enough alone, and a program that
//! finds anything else goes on to `main` with its input unread.

use rustix::net::{RecvFlags, recv};
use rustix::stdio::stdin;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use tokio::process::Command;

const VARIABLE: &str = "WITFOLD_COMPILER_JOB";

/// What one job may use.
pub(super) struct Allowance {
    pub bytes: u64,
    pub seconds: u64,
}

/// Returns the host's end of the program's standard input.
pub(super) fn offer(command: &mut Command, allowance: Allowance) -> io::Result<tokio::net::UnixStream> {
    let job = format!("{} {} {:x}", allowance.bytes, allowance.seconds, rand::random::<u128>());
    let (mut ours, theirs) = UnixStream::pair()?;
    ours.write_all(greeting(&job).as_bytes())?;
    command.env(VARIABLE, job).stdin(OwnedFd::from(theirs));
    ours.set_nonblocking(true)?;
    ours.try_into()
}

/// `None` unless a host started this process. It never waits.
pub(super) fn accept() -> Option<Allowance> {
    let job = std::env::var(VARIABLE).ok()?;
    let mut numbers = job.split(' ').map(str::parse);
    let allowance = Allowance { bytes: numbers.next()?.ok()?, seconds: numbers.next()?.ok()? };
    let expected = greeting(&job).into_bytes();
    let mut found = vec![0; expected.len()];
    recv(stdin(), &mut found[..], RecvFlags::PEEK | RecvFlags::DONTWAIT).ok()?;
    (found == expected && recv(stdin(), &mut found[..], RecvFlags::DONTWAIT).is_ok()).then_some(allowance)
}

fn greeting(job: &str) -> String {
    format!("\0witfold: be the compiler for {job}\n")
}
