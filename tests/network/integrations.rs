//! The example plugins, against mocks that follow each service's documentation.

use crate::harness::*;
use axum::Json;
use axum::http::StatusCode as Status;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use std::time::{SystemTime, UNIX_EPOCH};
use witfold::Answer::Approve;
use witfold::ErrorKind::{InvalidInput, ToolError};

fn project_for(plugin: &str, service: &Mock, settings: &[&str]) -> Project {
    let url = &service.url;
    let env: Vec<_> = settings.iter().map(|name| format!("{name} = '{url}'")).collect();
    let policy = format!(
        "[plugins.{plugin}]\nhttp = ['{url}']\nenv = {{ {} }}\n\
         credentials = [{{ origin = '{url}', header = 'Authorization', value = 'Bearer the-token' }}]",
        env.join(", ")
    );
    Project::new(&policy, &[plugin])
}

async fn open_meteo(request: Received) -> (Status, Json<Value>) {
    let place = |latitude| json!({"results": [{"name": "São Paulo", "latitude": latitude, "longitude": -46.6, "admin1": "SP"}]});
    let (status, body) = match (request.path.as_str(), &*request.param("name"), &*request.param("latitude")) {
        ("/v1/search", "São Paulo", _) => (Status::OK, place(-23.5)),
        ("/v1/search", "Off the map", _) => (Status::OK, place(99.0)),
        ("/v1/search", "Busy", _) => {
            (Status::TOO_MANY_REQUESTS, json!({"error": true, "reason": "Minutely API request limit exceeded."}))
        }
        ("/v1/search", ..) => (Status::OK, json!({"generationtime_ms": 0.5})),
        ("/v1/forecast", _, "-23.5") => {
            let temperature = if request.param("temperature_unit") == "fahrenheit" { 68.9 } else { 20.5 };
            (
                Status::OK,
                json!({"current": {"time": "2026-05-01T12:00", "temperature_2m": temperature, "weather_code": 63}}),
            )
        }
        _ => (Status::BAD_REQUEST, json!({"error": true, "reason": "Latitude must be in range of -90 to 90°."})),
    };
    (status, Json(body))
}

#[tokio::test]
async fn weather() {
    let service = Mock::start(open_meteo).await;
    let project = project_for("weather", &service, &["GEOCODING_URL", "FORECAST_URL"]);
    let host = project.host().await;
    let now = host
        .try_call("weather_current", json!({"place": "São Paulo", "country": "br", "fahrenheit": true}))
        .await
        .done();
    assert_eq!(
        [&now["temperature"], &now["conditions"], &now["place"]["region"]],
        [&json!(68.9), &json!("rain"), &json!("SP")]
    );
    assert_eq!(service.received()[0].param("countryCode"), "BR");
    for (place, text) in
        [("a&count=9", "no place is called"), ("Off the map", "400: Latitude"), ("Busy", "429: Minutely")]
    {
        host.try_call("weather_current", json!({"place": place})).await.failed(ToolError, &[text]);
    }
}

async fn github_api(request: Received) -> Response {
    assert_eq!(request.header("authorization"), "Bearer the-token");
    assert_ne!(request.header("user-agent"), "");
    let issue = |number: u32| json!({"number": number, "title": "t", "state": "open", "user": null, "labels": [{"name": "bug"}], "html_url": "u", "body": "text"});
    let comment = |body: &Value| json!({"user": {"login": "bot"}, "body": body, "html_url": "u"});
    let refusal = |message: &str| Json(json!({"message": message}));
    match (request.method.as_str(), request.path.strip_prefix("/repos/acme/").unwrap()) {
        ("GET", "app/issues") if request.param("after") == "Y3Vy=" => {
            ([("link", r#"<https://x.test/repositories/1/issues?page=1>; rel="prev""#)], Json(json!([issue(1)])))
                .into_response()
        }
        ("GET", "app/issues") => {
            let mut pull = issue(2);
            pull["pull_request"] = json!({"url": "u"});
            let link = format!(r#"<https://x.test/repositories/1/issues?{}&after=Y3Vy%3D>; rel="next""#, request.query);
            ([("link", link)], Json(json!([issue(3), pull]))).into_response()
        }
        ("GET", "app/issues/3") => Json(issue(3)).into_response(),
        ("GET", "app/issues/3/comments") => Json(json!([comment(&json!("first"))])).into_response(),
        ("POST", "app/issues/3/comments") => (Status::CREATED, Json(comment(&request.json()["body"]))).into_response(),
        ("POST", "app/issues") if request.json()["title"] == "" => {
            let body = json!({"message": "Validation Failed", "errors": [{"field": "title", "code": "missing_field"}]});
            (Status::UNPROCESSABLE_ENTITY, Json(body)).into_response()
        }
        ("POST", "app/issues") => (Status::CREATED, Json(issue(4))).into_response(),
        (_, "spent/issues") => {
            let past = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - 1;
            let headers = [("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", past.to_string())];
            (Status::FORBIDDEN, headers, refusal("API rate limit exceeded")).into_response()
        }
        (_, "hasty/issues") => {
            (Status::TOO_MANY_REQUESTS, [("retry-after", "7")], refusal("Slow down")).into_response()
        }
        _ => (Status::NOT_FOUND, refusal("Not Found")).into_response(),
    }
}

#[tokio::test]
async fn github_reads_page_by_page_and_explains_refusals() {
    let service = Mock::start(github_api).await;
    let project = project_for("github", &service, &["GITHUB_API_URL"]);
    let host = project.host().await;
    let list = async |input| host.try_call("github_list_issues", input).await;
    let numbers =
        |page: &Value| page["issues"].as_array().unwrap().iter().map(|it| it["number"].clone()).collect::<Vec<_>>();
    let first = list(json!({"repo": "acme/app", "state": "all"})).await.done();
    let second = list(json!({"repo": "acme/app", "cursor": first["next_cursor"]})).await.done();
    assert_eq!(json!([numbers(&first), numbers(&second), second["next_cursor"]]), json!([[3], [1], null]));
    assert_eq!(service.received()[1].param("state"), "all");
    let thread = host.try_call("github_read_issue", json!({"repo": "acme/app", "number": 3})).await.done();
    assert_eq!([&thread["issue"]["body"], &thread["comments"][0]["body"]], ["text", "first"]);
    for (name, text) in
        [("spent", "again in 0 seconds"), ("hasty", "in 7 seconds"), ("none", "404: Not Found"), ("..", "path")]
    {
        list(json!({"repo": format!("acme/{name}")})).await.failed(ToolError, &[text]);
    }
    list(json!({"repo": "acme/app/../x"})).await.failed(InvalidInput, &["repo"]);
}

#[tokio::test]
async fn github_writes_only_once_approved() {
    let service = Mock::start(github_api).await;
    let project = project_for("github", &service, &["GITHUB_API_URL"]);
    let host = project.host().await;
    let hold = async |tool, input| host.try_call(tool, input).await.waiting();
    let create = hold("github_create_issue", json!({"repo": "acme/app", "title": "t"})).await;
    let untitled = hold("github_create_issue", json!({"repo": "acme/app", "title": ""})).await;
    let comment = hold("github_comment", json!({"repo": "acme/app", "number": 3, "body": "\"quoted\""})).await;
    assert_eq!(service.lines(), [""; 0]);
    assert_eq!(host.reply(&create, Approve).await.done()["number"], 4);
    assert_eq!(host.reply(&comment, Approve).await.done()["body"], "\"quoted\"");
    host.reply(&untitled, Approve).await.failed(ToolError, &["422: Validation Failed", "missing_field"]);
}

async fn slack_api(request: Received) -> Response {
    assert_eq!(request.header("authorization"), "Bearer the-token");
    let page = |name, next| json!({"ok": true, "channels": [{"id": "C1", "name": name}], "response_metadata": {"next_cursor": next}});
    Json(match (request.path.as_str(), &*request.param("cursor")) {
        ("/conversations.list", "") => page("general", "dGVhbQ=="),
        ("/conversations.list", "dGVhbQ==") => page("random", ""),
        ("/conversations.list", "hasty") => {
            return (Status::TOO_MANY_REQUESTS, [("retry-after", "30")]).into_response();
        }
        ("/conversations.list", _) => json!({"ok": false, "error": "invalid_cursor"}),
        _ if request.json()["channel"] == "C1" => json!({"ok": true, "channel": "C1", "ts": "1.2"}),
        _ => json!({"ok": false, "error": "missing_scope", "needed": "chat:write"}),
    })
    .into_response()
}

#[tokio::test]
async fn slack() {
    let service = Mock::start(slack_api).await;
    let project = project_for("slack", &service, &["SLACK_API_URL"]);
    let host = project.host().await;
    let list = async |cursor: &Value| host.try_call("slack_list_channels", json!({"cursor": cursor})).await;
    let first = list(&Value::Null).await.done();
    let last = json!({"channels": [{"id": "C1", "name": "random", "is_member": false}], "next_cursor": null});
    assert_eq!(list(&first["next_cursor"]).await.done(), last);
    list(&json!("hasty")).await.failed(ToolError, &["in 30 seconds"]);
    list(&json!("stale")).await.failed(ToolError, &["invalid_cursor"]);

    let post = async |channel| {
        let held = host.try_call("slack_post_message", json!({"channel": channel, "text": "<!here> & all"})).await;
        host.reply(&held.waiting(), Approve).await
    };
    assert_eq!(post("C1").await.done()["ts"], "1.2");
    assert_eq!(service.received().pop().unwrap().json()["text"], "&lt;!here&gt; &amp; all");
    post("C2").await.failed(ToolError, &["missing_scope", "chat:write"]);
}
