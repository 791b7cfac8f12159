//! JWTs from an identity provider on loopback.

use super::Served;
use crate::harness::*;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

struct Key(&'static str, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        Self(
            id,
            EncodingKey::from_ec_der(
                &rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_der(),
            ),
        )
    }

    fn public(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.1, Algorithm::ES256).unwrap());
        jwk["kid"] = self.0.into();
        jwk
    }

    /// A null in `changes` leaves that claim out.
    fn sign(&self, changes: Value) -> String {
        let mut claims = json!({
            "iss": "https://id.example", "aud": ["witfold"], "sub": "ana", "exp": get_current_timestamp() + 600,
            "org": {"id": "acme"}, "plan": "pro",
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, claim| !claim.is_null());
        jsonwebtoken::encode(&Header { kid: Some(self.0.into()), ..Header::new(Algorithm::ES256) }, &claims, &self.1)
            .unwrap()
    }
}

async fn provider(keys: Arc<Mutex<Vec<Value>>>) -> (Mock, Served) {
    let mock = Mock::start(move |_| std::future::ready(Json(json!({"keys": *keys.lock().unwrap()})))).await;
    let policy = format!(
        "[tools.waits_free]\napproval = \"context.plan != 'pro'\"\n[serve.jwt]\njwks = '{}/keys'\nissuer = 'https://id.example'\n\
         audience = 'witfold'\ntenant_claim = '/org/id'\nrole_claim = 'roles'\nfiles_claim = 'files'\ncontext = {{ plan = 'plan' }}\n",
        mock.url
    );
    (mock, Served::new(&policy, &["waits"]))
}

#[tokio::test(flavor = "multi_thread")]
async fn claims_give_the_tenant_the_role_and_context() {
    let key = Key::new("1");
    let (_mock, served) = provider(Arc::new(vec![json!({"kty": "unheard of"}), key.public()].into())).await;
    let holder = |changes| served.server.api(&key.sign(changes));
    holder(json!({})).call("waits_free", json!({"n": 1})).await.expect(200, &["done"]);
    let held = holder(json!({"plan": "free"})).call("waits_free", json!({"n": 2})).await.expect(202, &[]);
    holder(json!({"plan": "free", "sub": "bob"})).answer(&held, "approve", json!({})).await.expect(404, &[]);
    holder(json!({"plan": "free", "role": "admin"})).answer(&held, "approve", json!({})).await.expect(403, &[]);
    holder(json!({"roles": "approver", "org": {"id": 7}})).answer(&held, "approve", json!({})).await.expect(404, &[]);
    holder(json!({"roles": ["staff", "approver"]})).answer(&held, "approve", json!({})).await.expect(200, &["done"]);
    assert_eq!(served.project.read("workspaces/acme/log"), "free 1\nfree 2\n");
    served.holder("").get("/v1/me").await.expect(200, &["default"]);
    for (claim, access) in
        [(json!(null), "none"), (json!(true), "none"), (json!("read"), "read"), (json!(["write", "read"]), "write")]
    {
        assert_eq!(holder(json!({"files": claim, "roles": "admin"})).get("/v1/me").await.body["files"], access);
    }
    holder(json!({"files": "read"})).get("/v1/files/log").await.expect(200, &["free 1"]);

    let nobody = served.server.api("");
    let challenge = send(nobody.request(Method::POST, "/mcp")).await.headers["www-authenticate"].clone();
    let place = challenge.to_str().unwrap().split_once("resource_metadata=\"").unwrap().1.trim_end_matches('"');
    let metadata = nobody.get(place.strip_prefix(&nobody.url).unwrap()).await.expect(200, &["https://id.example"]);
    assert_eq!(metadata["resource"], format!("{}/mcp", nobody.url));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jwt_that_is_wrong_in_any_way_is_refused_and_a_new_key_is_found() {
    let (key, next) = (Key::new("1"), Key::new("2"));
    let published = Arc::new(Mutex::new(vec![key.public(), json!({"kty": "oct", "kid": "1", "k": "c2VjcmV0"})]));
    let (mock, served) = provider(published.clone()).await;
    let (now, good) = (get_current_timestamp(), key.sign(json!({})));
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(&good).unwrap().claims;
    for (token, cause) in [
        (key.sign(json!({"exp": now - 100})), "Expired"),
        (key.sign(json!({"exp": null})), "exp"),
        (key.sign(json!({"nbf": now + 100})), "Immature"),
        (key.sign(json!({"aud": "another"})), "Audience"),
        (key.sign(json!({"aud": null})), "aud"),
        (key.sign(json!({"iss": "https://other.example"})), "Issuer"),
        (key.sign(json!({"org": null})), "/org/id"),
        (key.sign(json!({"org": {"id": ""}})), "tenant id"),
        (key.sign(json!({"plan": null})), "plan"),
        (key.sign(json!({"sub": null})), "sub"),
        (Key::new("1").sign(json!({})), "Signature"),
        (next.sign(json!({})), "no such key"),
        (format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap()), "no signed JWT"),
        (
            jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(b"secret").unwrap()).unwrap(),
            "public-key",
        ),
    ] {
        served.server.api(&token).get("/v1/me").await.expect(401, &[cause]);
    }
    assert!(mock.received().len() <= 2);
    published.lock().unwrap().push(next.public());
    let rotated = served.server.api(&next.sign(json!({})));
    eventually("the new key was fetched", async || rotated.get("/v1/me").await.status == 200).await;
}

/// It needs a scope, and makes the resource that was asked for the token's audience (RFC 8707).
fn authorize(request: &Received, key: &Key) -> Response {
    let issuer = format!("http://{}", request.header("host"));
    let body = match request.path.as_str() {
        "/keys" => json!({"keys": [key.public()]}),
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": issuer, "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"), "registration_endpoint": format!("{issuer}/register"),
            "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => json!({"client_id": "c", "redirect_uris": request.json()["redirect_uris"]}),
        "/authorize" if request.param("scope") == "tools:call profile" => {
            let back = format!("{}?code=c&state={}", request.param("redirect_uri"), request.param("state"));
            return Redirect::to(&back).into_response();
        }
        "/token" => {
            let resource = Received { query: request.body.clone(), ..request.clone() }.param("resource");
            json!({"token_type": "Bearer", "access_token": key.sign(json!({"iss": issuer, "aud": resource}))})
        }
        _ => return (StatusCode::BAD_REQUEST, request.query.clone()).into_response(),
    };
    Json(body).into_response()
}

/// The table of docs/server.md, for a provider at `url`.
fn documented_policy(url: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs/server.md")).unwrap();
    let table = page.split("```").find(|block| block.contains("[serve.jwt]\n")).unwrap();
    let table = &table[table.find("[serve.jwt]").unwrap()..];
    table
        .replace("https://id.example.com/.well-known/jwks.json", &format!("{url}/keys"))
        .replace("https://id.example.com/", url)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_official_client_finds_the_provider_and_its_scopes_and_signs_in() {
    let key = Arc::new(Key::new("1"));
    let mock = Mock::start(move |request| std::future::ready(authorize(&request, &key))).await;
    let served = Served::new(&documented_policy(&mock.url), &["waits"]);
    let mut client = std::process::Command::new(test_tool("python/bin/python"));
    succeed(client.arg(repository().join("tests/clients/oauth_client.py")).arg(format!("{}/mcp", served.server.url)));
    assert_eq!(served.project.read("workspaces/acme/log"), "free 1\n");

    let nobody = served.server.api("");
    let challenge = send(nobody.request(Method::POST, "/mcp")).await.headers["www-authenticate"].clone();
    assert_says(challenge.to_str().unwrap(), &[r#"scope="tools:call profile""#]);
    let metadata = nobody.get("/.well-known/oauth-protected-resource").await.expect(200, &[]);
    assert_eq!(metadata["scopes_supported"], json!(["tools:call", "profile"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_servers_own_url_is_an_audience_and_one_from_the_request_is_not() {
    let key = Key::new("1");
    let keys = json!({"keys": [key.public()]});
    let mock = Mock::start(move |_| std::future::ready(Json(keys.clone()))).await;
    let policy = format!("[serve]\nurl = 'https://tools.example.com'\n{}", documented_policy(&mock.url));
    let served = Served::new(&policy, &["waits"]);
    for (audience, status) in [
        ("witfold", 200),
        ("https://tools.example.com/mcp", 200),
        ("https://tools.example.com/", 200),
        ("https://tools.example.com", 200),
        ("https://tools.example.com/other", 401),
        ("https://other.example.com/mcp", 401),
        (&format!("{}/mcp", served.server.url), 401),
    ] {
        served.server.api(&key.sign(json!({"iss": mock.url, "aud": audience}))).get("/v1/me").await.expect(status, &[]);
    }

    let served = Served::new(&documented_policy(&mock.url), &["waits"]);
    let api = served.server.api(&key.sign(json!({"iss": mock.url, "aud": "http://localhost:1/mcp"})));
    send(api.request(Method::GET, "/v1/me").header("host", "localhost:1")).await.expect(401, &["`url` under [serve]"]);
    Project::new(&policy.replace("profile", "a b"), &[]).cli(&["list"]).expect(2, &["`scopes`"]);
}
