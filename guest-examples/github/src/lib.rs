//! GitHub issues. The host adds the token, which this plugin never sees.

mod api;

use api::{ask, issues, next_page};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Result, Value, json, tool};

/// As `owner/name`.
#[derive(Deserialize, JsonSchema)]
struct Repo(#[schemars(pattern(r"^[\w.-]+/[\w.-]+$"))] String);

#[derive(Serialize, Deserialize, JsonSchema)]
struct User {
    login: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Label {
    name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Issue {
    number: u64,
    title: String,
    state: String,
    user: Option<User>,
    labels: Vec<Label>,
    html_url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    /// GitHub lists pull requests among the issues, and marks them with this.
    #[serde(skip_serializing)]
    pull_request: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Comment {
    user: Option<User>,
    body: Option<String>,
    html_url: String,
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    repo: Repo,
    /// `open` by default.
    #[schemars(extend("enum" = ["open", "closed", "all", null]))]
    state: Option<String>,
    /// Only issues that have all of these.
    #[serde(default)]
    labels: Vec<String>,
    /// The `next_cursor` of the previous page, which keeps that page's state and labels.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Issues {
    issues: Vec<Issue>,
    /// Null on the last page. An earlier page can be empty.
    next_cursor: Option<String>,
}

/// List a GitHub repository's issues, newest first, without their text.
#[tool(read_only, http = ["*"], env = ["GITHUB_API_URL"])]
fn list_issues(listing: Listing) -> Result<Issues> {
    let mut request = issues("GET", &listing.repo.0).query("state", listing.state.as_deref().unwrap_or("open"));
    if !listing.labels.is_empty() {
        request = request.query("labels", listing.labels.join(","));
    }
    if let Some(cursor) = &listing.cursor {
        request = request.whole_query(cursor);
    }
    let response = ask(request)?;
    let found = response.json::<Vec<Issue>>()?.into_iter().filter(|issue| issue.pull_request.is_none());
    Ok(Issues { issues: found.map(|issue| Issue { body: None, ..issue }).collect(), next_cursor: next_page(&response) })
}

#[derive(Deserialize, JsonSchema)]
struct Reading {
    repo: Repo,
    number: u64,
    /// The `next_cursor` of the previous page of comments.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Thread {
    issue: Issue,
    comments: Vec<Comment>,
    /// Null on the last page of comments.
    next_cursor: Option<String>,
}

/// Read a GitHub issue and its comments.
#[tool(read_only)]
fn read_issue(reading: Reading) -> Result<Thread> {
    let issue = || issues("GET", &reading.repo.0).segment(reading.number);
    let comments = ask(issue().segment("comments").whole_query(reading.cursor.as_deref().unwrap_or("per_page=100")))?;
    Ok(Thread { issue: ask(issue())?.json()?, comments: comments.json()?, next_cursor: next_page(&comments) })
}

#[derive(Deserialize, JsonSchema)]
struct NewIssue {
    repo: Repo,
    title: String,
    /// Markdown.
    #[serde(default)]
    body: String,
    #[serde(default)]
    labels: Vec<String>,
}

/// Open a GitHub issue.
#[tool(approval, destructive = false)]
fn create_issue(new: NewIssue) -> Result<Issue> {
    ask(issues("POST", &new.repo.0).json(&json!({"title": new.title, "body": new.body, "labels": new.labels})))?.json()
}

#[derive(Deserialize, JsonSchema)]
struct NewComment {
    repo: Repo,
    number: u64,
    /// Markdown.
    body: String,
}

/// Comment on a GitHub issue.
#[tool(approval, destructive = false)]
fn comment(new: NewComment) -> Result<Comment> {
    ask(issues("POST", &new.repo.0).segment(new.number).segment("comments").json(&json!({"body": new.body})))?.json()
}
