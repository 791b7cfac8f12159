//! Tries to make the host hold things. Only `send` names an address, which the tests own.

use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{Fields, FutureIncomingResponse, OutgoingBody, OutgoingRequest, RequestOptions, Scheme};
use wasip2::random::random::get_random_u64;
use witfold_sdk::{Context, DynamicTool, Result, Value, anyhow, dynamic_tools, json, tool};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Hoard {
    count: usize,
    path_bytes: usize,
    wait_for_body: bool,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Repeat {
    times: usize,
}

fn request_for(path: &str) -> Result<OutgoingRequest> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_path_with_query(Some(path)).map_err(|()| anyhow!("a bad path"))?;
    Ok(request)
}

fn body_of(request: &OutgoingRequest) -> Result<OutgoingBody> {
    request.body().map_err(|()| anyhow!("no body"))
}

fn finish(response: &FutureIncomingResponse) -> Result<()> {
    response.subscribe().block();
    Ok(response.get().and_then(Result::ok).ok_or_else(|| anyhow!("no response"))?.map(drop)?)
}

/// Makes requests with long paths, and never lets go of them.
#[tool]
fn requests(hoard: Hoard) -> Result<()> {
    let path = "/".repeat(hoard.path_bytes);
    for _ in 0..hoard.count {
        let request = request_for(&path)?;
        if hoard.wait_for_body {
            std::mem::forget((body_of(&request)?, handle(request, None)?));
        } else {
            std::mem::forget(request);
        }
    }
    Ok(())
}

/// Holds requests, finds how many pages of memory it can still get, and suspends with that.
#[tool(suspends)]
fn room_left(hoard: Hoard, cx: Context) -> Result<usize> {
    requests(Hoard { path_bytes: 60_000, ..hoard })?;
    let mut pages = Vec::with_capacity(1024);
    loop {
        let mut page = Vec::<u8>::new();
        if page.try_reserve_exact(64 << 10).is_err() {
            break;
        }
        pages.push(std::hint::black_box(page));
    }
    let count = pages.len();
    drop(pages);
    let _: Value = cx.suspend("Go on?", &count)?;
    Ok(count)
}

/// Fills sets of headers, empties them, and keeps them.
#[tool]
fn emptied_headers(repeat: Repeat) -> Result<()> {
    let values = vec![Vec::new(); 400];
    for _ in 0..repeat.times {
        let fields = Fields::new();
        fields.set("a", &values).and_then(|()| fields.delete("a"))?;
        std::mem::forget(fields);
    }
    Ok(())
}

/// Hands over requests that share one large set of headers, and never finishes their bodies.
#[tool]
fn shared_headers(repeat: Repeat) -> Result<()> {
    let fields = Fields::new();
    fields.set("a", &vec![Vec::new(); 400])?;
    for _ in 0..repeat.times {
        let request = OutgoingRequest::new(fields.clone());
        std::mem::forget(body_of(&request)?);
        drop(handle(request, None)?);
    }
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Bodies {
    mib: Vec<usize>,
}

/// Writes bodies of these sizes, one after another, for requests that name no host.
#[tool]
fn bodies(bodies: Bodies) -> Result<()> {
    for mib in bodies.mib {
        let request = OutgoingRequest::new(Fields::new());
        let body = body_of(&request)?;
        let stream = body.write().map_err(|()| anyhow!("no stream"))?;
        (0..mib * 16).try_for_each(|_| stream.check_write().and_then(|_| stream.write(&vec![1; 64 << 10])))?;
        drop((stream, handle(request, None)?));
        OutgoingBody::finish(body, None)?;
    }
    Ok(())
}

/// Hands over requests that name no host, and drops their responses before or after they are refused.
#[tool]
fn refused(repeat: Repeat) -> Result<()> {
    for time in 0..repeat.times {
        let request = OutgoingRequest::new(Fields::new());
        let body = (time % 2 == 0).then(|| body_of(&request)).transpose()?;
        drop(handle(request, (time % 16 == 0).then(RequestOptions::new))?);
        body.map(|body| OutgoingBody::finish(body, None)).transpose()?;
    }
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    dropped_first: bool,
}

/// Drops a request's body unfinished, and waits for the response.
#[tool]
fn abandon(order: Order) -> Result<()> {
    let request = request_for("/")?;
    let body = Some(body_of(&request)?).filter(|_| !order.dropped_first);
    let response = handle(request, None)?;
    drop(body);
    finish(&response)
}

/// Prints line breaks.
#[tool]
fn empty_lines(repeat: Repeat) -> Result<()> {
    eprint!("{}", "\n".repeat(repeat.times));
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Sending {
    authority: String,
    path: String,
    count: usize,
}

/// Sends all of its requests before it waits for any.
#[tool(http = ["*"])]
fn at_once(sending: Sending) -> Result<()> {
    (0..sending.count).map(|_| send(&sending)).collect::<Result<Vec<_>>>()?.iter().try_for_each(finish)
}

/// Sends one request, and suspends without a look at its response.
#[tool(suspends)]
fn in_flight(sending: Sending, cx: Context) -> Result<Value> {
    let _response = send(&sending)?;
    cx.suspend("Go on?", &sending.count)
}

fn send(sending: &Sending) -> Result<FutureIncomingResponse> {
    let request = request_for(&sending.path)?;
    let addressed = request.set_scheme(Some(&Scheme::Http)).and(request.set_authority(Some(&sending.authority)));
    addressed.map_err(|()| anyhow!("a bad address"))?;
    Ok(handle(request, None)?)
}

/// Lists `count` tools of one `schema`. Each description starts with a random number, which shows
/// whether the list was made anew, and has `padding` further bytes. `salt` only makes contexts differ.
#[dynamic_tools(context_keys = ["count", "schema", "padding", "salt"])]
fn tools(cx: Context) -> Result<Vec<DynamicTool>> {
    let number = |key| cx.get(key).and_then(Value::as_u64).unwrap_or(0) as usize;
    let schema = cx.get("schema").cloned().unwrap_or(json!({"type": "object"}));
    let tool = |index| {
        let description = format!("{}{}", get_random_u64(), " ".repeat(number("padding")));
        DynamicTool::new(format!("t{index}"), description, |_: Value, _| Ok(true)).input_schema(schema.clone())
    };
    Ok((0..number("count")).map(tool).collect())
}
