//! MCP over standard input and output.

use super::Server;
use futures::FutureExt;
use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::json;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Serves one client until it closes standard input.
pub async fn serve_stdio(server: Server) -> io::Result<()> {
    let max_bytes = server.host.policy().largest_message();
    let inner = AsyncRwTransport::new(input(), output()).with_max_line_length(max_bytes);
    let transport = Stdio { inner, closed: server.closing.clone() };
    match server.serve(transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Pipes and sockets, which Node hands its children, are polled. tokio's own standard streams take a
/// thread hop for each message, and serve only terminals and files.
fn input() -> Input {
    let stdin = io::stdin();
    let piped = pipe::OpenOptions::new().open_receiver(reopened(stdin.as_fd())).map(|pipe| Box::new(pipe) as Input);
    piped
        .or_else(|_| socket(stdin.as_fd()).map(|socket| Box::new(socket) as Input))
        .unwrap_or_else(|_| Box::new(tokio::io::stdin()))
}

fn output() -> Output {
    let stdout = io::stdout();
    let piped = pipe::OpenOptions::new().open_sender(reopened(stdout.as_fd())).map(|pipe| Box::new(pipe) as Output);
    piped
        .or_else(|_| socket(stdout.as_fd()).map(|socket| Box::new(socket) as Output))
        .unwrap_or_else(|_| Box::new(tokio::io::stdout()))
}

/// Opening a pipe anew keeps it blocking for the other processes that share it.
fn reopened(fd: BorrowedFd) -> String {
    format!("/proc/self/fd/{}", fd.as_raw_fd())
}

fn socket(fd: BorrowedFd) -> io::Result<UnixStream> {
    let file = File::from(fd.try_clone_to_owned()?);
    if !file.metadata()?.file_type().is_socket() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let socket = std::os::unix::net::UnixStream::from(std::os::fd::OwnedFd::from(file));
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

struct Stdio {
    inner: AsyncRwTransport<RoleServer, Input, Output>,
    closed: CancellationToken,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let is_response = matches!(message, JsonRpcMessage::Response(_));
        let mut sending = Box::pin(self.inner.send(message));
        // rmcp would hand the write to another task first, which a caller would have to wait for.
        let sent = is_response.then(|| sending.as_mut().now_or_never()).flatten();
        async { if let Some(sent) = sent { sent } else { sending.await } }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.inner.receive().await;
        match &mut message {
            Some(JsonRpcMessage::Request(envelope)) => allow_null_arguments(&mut envelope.request),
            Some(_) => {}
            None => self.closed.cancel(),
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}

/// Models send `"arguments": null`, which rmcp does not take for a tool call.
fn allow_null_arguments(request: &mut ClientRequest) {
    if let ClientRequest::CustomRequest(custom) = request
        && custom.method == "tools/call"
        && let Some(mut params) =
            custom.params.clone().filter(|params| params.get("arguments").is_some_and(|it| it.is_null()))
    {
        params["arguments"] = json!({});
        if let Ok(params) = serde_json::from_value(params) {
            let mut call = CallToolRequest::new(params);
            call.extensions = std::mem::take(&mut custom.extensions);
            *request = ClientRequest::CallToolRequest(call);
        }
    }
}
