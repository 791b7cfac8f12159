//! One of a tenant's users, who knows what each reply must be.

use super::super::writing;
use super::{STEPS_PER_BATCH, Soak, TENANTS, marker};
use crate::harness::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::time::Duration;
use witfold::TenantId;

const MISDEEDS: [(&str, usize, &str); 9] = [
    ("hasty_spin", 0, "timeout"),
    ("hasty_sleep", 60_000, "timeout"),
    ("runaway_memory", 64, "out_of_memory"),
    ("runaway_recursion", 0, "crashed"),
    ("runaway_panic", 0, "crashed"),
    ("runaway_exit", 0, "crashed"),
    ("runaway_handles", 0, "limit"),
    ("runaway_open_files", 200, "limit"),
    ("runaway_output", 100_000, "limit"),
];

pub struct User {
    pub tenant: usize,
    number: usize,
    random: ChaCha8Rng,
    /// What this user's file holds, unless the server died while it was written.
    note: Option<String>,
    newest_version: u64,
    /// Answered oldest first, so that they outlast reloads and restarts.
    open: VecDeque<Held>,
    /// Runs whose answer got no reply.
    in_doubt: Vec<Held>,
}

struct Held {
    outcome: Value,
    /// What it returns after a yes.
    output: Value,
    /// The file in the workspace that then holds this text.
    effect: (String, String),
}

/// One user's connection. Its methods give `None` once the server has gone.
struct Line<'s> {
    soak: &'s Soak,
    api: Api,
    tenant: usize,
}

impl Line<'_> {
    async fn send(&self, request: RequestBuilder) -> Option<Value> {
        let replied = try_send(request).await.inspect_err(|error| assert!(self.soak.is_stopping.get(), "{error:?}"));
        let body = replied.ok()?.body;
        let text = body.to_string();
        assert!((0..TENANTS.len()).all(|tenant| tenant == self.tenant || !text.contains(&marker(tenant))), "{text}");
        Some(body)
    }

    async fn call(&self, tool: &str, input: Value) -> Option<Value> {
        self.send(self.api.calling(tool, input)).await
    }

    async fn output(&self, tool: &str, input: Value) -> Option<Value> {
        let mut outcome = self.call(tool, input).await?;
        assert_eq!(outcome["status"], "done", "{tool}: {outcome}");
        Some(outcome["output"].take())
    }

    fn has_had_effect(&self, Held { effect: (file, text), .. }: &Held) -> bool {
        let folder = TENANTS[self.tenant].parse::<TenantId>().unwrap().folder_name();
        self.soak.project.read(&format!("workspaces/{folder}/{file}")).contains(text)
    }
}

fn run_path(held: &Held) -> String {
    format!("/v1/runs/{}", held.outcome["run"].as_str().unwrap())
}

impl User {
    pub fn new(number: usize) -> Self {
        let (tenant, random) = (number % TENANTS.len(), ChaCha8Rng::seed_from_u64(number as u64));
        Self { tenant, number, random, note: None, newest_version: 0, open: VecDeque::new(), in_doubt: Vec::new() }
    }

    pub async fn work(&mut self, soak: &Soak, api: Api) {
        let line = Line { soak, api, tenant: self.tenant };
        for _ in 0..STEPS_PER_BATCH {
            soak.steps.update(|steps| steps + 1);
            if self.step(&line, soak.steps.get()).await.is_none() {
                return;
            }
        }
    }

    /// Answers what is open. A run in doubt has had its effect if it is done, and none if it was refused or waits.
    pub async fn finish(&mut self, soak: &Soak, api: Api) {
        let line = Line { soak, api, tenant: self.tenant };
        while !self.open.is_empty() {
            self.settle(&line).await.unwrap();
        }
        for held in &self.in_doubt {
            let run = line.api.get(&run_path(held)).await.expect(200, &[]);
            match run["error"]["kind"].as_str().or(run["status"].as_str()).unwrap() {
                "done" => assert!(run["output"] == held.output && line.has_had_effect(held), "{run}"),
                "waiting" | "declined" | "cancelled" => assert!(!line.has_had_effect(held), "{run}"),
                "tool_error" => assert!(run.to_string().contains("declined") && !line.has_had_effect(held), "{run}"),
                other => assert_eq!(other, "interrupted", "{run}"),
            }
        }
    }

    /// No other step has this `serial`.
    async fn step(&mut self, line: &Line<'_>, serial: u32) -> Option<()> {
        let text = format!("{} {serial}", marker(self.tenant));
        match self.random.random_range(0..20) {
            0..3 => assert_eq!(line.output("probe_echo", json!({"text": text})).await?, text),
            3..6 => self.keep_note(line, text).await?,
            6..9 => {
                let (tool, n, kind) = *MISDEEDS.choose(&mut self.random).unwrap();
                let outcome = line.call(tool, json!({"n": n})).await?;
                assert_eq!(outcome["error"]["kind"], kind, "{tool}: {outcome}");
            }
            9 => {
                let endless = line.api.calling("runaway_sleep", json!({"n": 600_000}));
                let hung_up = try_send(endless.timeout(Duration::from_millis(30))).await;
                assert!(hung_up.is_err(), "{hung_up:?}");
            }
            10..12 => {
                let version = line.output("version_get", json!({})).await?.as_u64().unwrap();
                assert!((self.newest_version..=line.soak.version.get().into()).contains(&version));
                self.newest_version = version;
            }
            12 => self.search(line, text).await?,
            13 => self.pry(line).await?,
            _ if self.open.len() > 3 => self.settle(line).await?,
            _ => self.hold(line, serial, text).await?,
        }
        Some(())
    }

    async fn keep_note(&mut self, line: &Line<'_>, text: String) -> Option<()> {
        // Each tenant's users have the same paths.
        let path = ["/data/note", "/workspace/note"][self.number / TENANTS.len()];
        if let Some(note) = &self.note {
            assert_eq!(line.output("probe_read_file", json!({"path": path})).await?, *note);
        }
        self.note = None;
        line.output("probe_write_file", json!({"path": path, "text": text})).await?;
        self.note = Some(text);
        Some(())
    }

    async fn search(&self, line: &Line<'_>, text: String) -> Option<()> {
        let (path, content) = (format!("/{}.md", self.number / TENANTS.len()), format!("walrus {text}"));
        line.output("workspace_write_file", json!({"path": path, "content": content, "overwrite": true})).await?;
        let found = line.output("workspace_search", json!({"query": "walrus"})).await?;
        assert_says(&found.to_string(), &[&content]);
        Some(())
    }

    /// Another tenant's token neither sees nor ends this one's run.
    async fn pry(&self, line: &Line<'_>) -> Option<()> {
        let Some(held) = self.open.front() else { return Some(()) };
        let mut stranger = Line { api: line.api.clone(), tenant: (self.tenant + 1) % TENANTS.len(), ..*line };
        stranger.api.token = line.soak.tokens[stranger.tenant].clone();
        for (method, path) in [(Method::GET, run_path(held)), (Method::POST, format!("{}/cancel", run_path(held)))] {
            assert_eq!(stranger.send(stranger.api.request(method, &path)).await?["error"]["kind"], "not_found");
        }
        Some(())
    }

    async fn hold(&mut self, line: &Line<'_>, serial: u32, text: String) -> Option<()> {
        let (count, logged) = (json!({"n": serial}), ("log".into(), format!("gated {serial}\n")));
        let held = match self.random.random_range(0..4) {
            0 => Held { outcome: line.call("waits_gated", count.clone()).await?, output: count, effect: logged },
            1 => {
                let outcome = line.call("calls_tools_call", json!({"tool": "waits_gated", "input": count})).await?;
                Held { outcome, output: count, effect: logged }
            }
            2 => {
                let outcome = line.call("waits_rounds", json!({"n": 1})).await?;
                let effect = ("log".into(), format!("{} after", outcome["run"].as_str().unwrap()));
                Held { outcome, output: json!([serial]), effect }
            }
            _ => {
                let file = format!("staged-{serial}");
                let outcome = line.call("file_program_run", writing(&file, &text)).await?;
                Held { outcome, output: json!([null, null, null, null]), effect: (file, text) }
            }
        };
        assert_eq!(held.outcome["status"], "waiting", "{}", held.outcome);
        self.open.push_back(held);
        Some(())
    }

    async fn settle(&mut self, line: &Line<'_>) -> Option<()> {
        let held = self.open.pop_front().unwrap();
        assert!(!line.has_had_effect(&held), "{}", held.outcome);
        let wait = |verb| format!("/v1/waits/{}/{verb}", held.outcome["waiting"]["id"].as_str().unwrap());
        let (path, body, refusal) = match self.random.random_range(0..4) {
            0 => (format!("{}/cancel", run_path(&held)), json!({}), Some("cancelled")),
            1 => (wait("decline"), json!({}), Some("declined")),
            _ if held.outcome["waiting"]["kind"] == "input" => {
                (wait("resume"), json!({"answer": held.output[0]}), None)
            }
            _ => (wait("approve"), json!({}), None),
        };
        let Some(outcome) = line.send(line.api.request(Method::POST, &path).json(&body)).await else {
            self.in_doubt.push(held);
            return None;
        };
        match refusal {
            // A caller passes its callee's refusal on as an error of its own.
            Some(word) => assert_says(&outcome["error"].to_string(), &[word]),
            None => assert_eq!(outcome["output"], held.output, "{outcome}"),
        }
        assert_eq!(line.has_had_effect(&held), refusal.is_none(), "{outcome}");
        Some(())
    }
}
