//! Standard output. A client that is slow to read it blocks no thread.

use crate::platform;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) struct Output(Mutex<Writer>);

impl Output {
    /// Pipes and sockets, which Node hands its children, are polled. tokio's own standard output
    /// takes a thread hop for each message, and serves what cannot be polled.
    pub fn new() -> Self {
        let piped = platform::own_stdout_pipe().map(|pipe| Box::new(pipe) as Writer);
        let polled = piped.or_else(|_| socket().map(|socket| Box::new(socket) as Writer));
        Self(Mutex::new(polled.unwrap_or_else(|_| Box::new(tokio::io::stdout()))))
    }

    /// A client that has gone is noticed at the input.
    pub async fn write(&self, lines: &[u8]) {
        let mut writer = self.0.lock().await;
        if writer.write_all(lines).await.is_ok() {
            let _ = writer.flush().await;
        }
    }
}

fn socket() -> io::Result<UnixStream> {
    let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if !file.metadata()?.file_type().is_socket() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
