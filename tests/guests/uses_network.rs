//! Asks for sockets and HTTP through raw WASI. Only HTTP names addresses, which the tests own.

use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, FutureIncomingResponse, OutgoingRequest, Scheme};
use wasip2::sockets::network::IpAddressFamily::Ipv4;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};
use witfold_sdk::{Context, Result, Value, anyhow, http, json, tool};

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
struct Target {
    authority: String,
    #[serde(default)]
    path: String,
}

fn begin(authority: &str, path: &str) -> Result<FutureIncomingResponse> {
    let request = OutgoingRequest::new(Fields::new());
    request
        .set_scheme(Some(&Scheme::Http))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(path).filter(|path| !path.is_empty())))
        .map_err(|()| anyhow!("a bad address"))?;
    Ok(outgoing_handler::handle(request, None)?)
}

fn status(response: &FutureIncomingResponse) -> Result<u16> {
    response.subscribe().block();
    Ok(response.get().and_then(Result::ok).ok_or_else(|| anyhow!("no response"))??.status())
}

/// Sends a request exactly as it is spelled.
#[tool(http = ["*"])]
fn raw(target: Target) -> Result<u16> {
    status(&begin(&target.authority, &target.path)?)
}

/// Races two requests against a timer, suspends, and then reads both.
#[tool(suspends)]
fn race(target: Target, cx: Context) -> Result<Value> {
    let responses = [begin(&target.authority, "/slow")?, begin(&target.authority, "/hello")?];
    let racers = [responses[0].subscribe(), responses[1].subscribe(), subscribe_duration(60_000_000_000)];
    let first = wasip2::io::poll::poll(&racers.each_ref());
    let _: Value = cx.suspend("Go on?", &first)?;
    Ok(json!({"first": first, "statuses": [status(&responses[0])?, status(&responses[1])?]}))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Sending {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: std::collections::BTreeMap<String, String>,
    #[serde(default)]
    body: String,
    times: Option<u32>,
    /// Suspends with the response.
    #[serde(default)]
    then_wait: bool,
}

/// Sends a request with the SDK's client, and logs and returns all of the response.
#[tool(suspends)]
fn send(sending: Sending, cx: Context) -> Result<Value> {
    let mut seen = Value::Null;
    for _ in 0..sending.times.unwrap_or(1) {
        let request = http::request(sending.method.as_deref().unwrap_or("GET"), &sending.url);
        let request = sending.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = request.body(&*sending.body).send()?;
        seen = json!({"status": response.status, "body": response.text(), "headers": response.headers});
    }
    println!("{:.1000}", seen.to_string());
    if sending.then_wait {
        let _: Value = cx.suspend("Go on?", &seen)?;
    }
    Ok(seen)
}

/// Returns the whole environment.
#[tool(env = ["UNITS", "REGION"])]
fn settings() -> Result<std::collections::BTreeMap<String, String>> {
    Ok(std::env::vars().collect())
}
