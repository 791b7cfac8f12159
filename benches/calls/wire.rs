//! `witfold serve`, and a client so plain that it leaves the cores to the server.

use crate::interfaces::command;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;

pub struct Server {
    pub address: String,
    child: Child,
}

impl Server {
    pub async fn start(dir: &Path) -> Result<Self> {
        let mut child = command(dir).args(["serve", "--json", "--listen", "127.0.0.1:0"]).spawn()?;
        let line = BufReader::new(child.stdout.as_mut().context("no output")?).lines().next_line().await?;
        let started: serde_json::Value = serde_json::from_str(&line.context("it did not start")?)?;
        Ok(Self { address: started["url"].as_str().context("no address")?.replace("http://", ""), child })
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::to(&self.address).await
    }

    pub fn resident_mib(&self) -> Result<f64> {
        crate::measure::resident_mib(self.child.id().context("it has ended")?)
    }
}

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
}

impl Connection {
    pub async fn to(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, received: Vec::with_capacity(4096) })
    }

    /// The reply's status and body.
    pub async fn exchange(&mut self, request: &[u8]) -> Result<(u16, &[u8])> {
        self.stream.write_all(request).await?;
        self.received.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.received).await? > 0, "the server closed the connection");
            let Some(end) = memchr::memmem::find(&self.received, b"\r\n\r\n") else { continue };
            let head = str::from_utf8(&self.received[..end])?;
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
            if self.received.len() == end + 4 + length.parse::<usize>()? {
                return Ok((head[9..12].parse()?, &self.received[end + 4..]));
            }
        }
    }
}

pub fn post(path: &str, token: &str, headers: &str, body: &str) -> Vec<u8> {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
    .into()
}
