//! Asks for sockets and HTTP through raw WASI. Only HTTP names an address, which the test owns.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};
use wasip2::sockets::network::IpAddressFamily::Ipv4;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};
use witfold_sdk::{Result, anyhow, tool};

/// Makes a TCP socket.
#[tool]
fn tcp() -> Result<()> {
    Ok(tcp_create_socket::create_tcp_socket(Ipv4).map(drop)?)
}

/// Makes a UDP socket.
#[tool]
fn udp() -> Result<()> {
    Ok(udp_create_socket::create_udp_socket(Ipv4).map(drop)?)
}

/// Looks up `localhost`.
#[tool]
fn lookup() -> Result<()> {
    let addresses = ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "localhost")?;
    addresses.subscribe().block();
    Ok(addresses.resolve_next_address().map(drop)?)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Server {
    authority: String,
}

/// Sends a request.
#[tool]
fn http(server: Server) -> Result<u16> {
    let request = OutgoingRequest::new(Fields::new());
    let addressed = request.set_scheme(Some(&Scheme::Http)).and(request.set_authority(Some(&server.authority)));
    addressed.map_err(|()| anyhow!("a bad address"))?;
    let response = outgoing_handler::handle(request, None)?;
    response.subscribe().block();
    Ok(response.get().and_then(Result::ok).ok_or_else(|| anyhow!("no response"))??.status())
}
