mod authority;
mod browser;
mod database;
pub mod documents;
mod http;
mod issuer;
mod mcp;
mod model;
mod queue;
mod ranker;
mod server;
mod shop;
mod slack;
mod smtp;
mod story;
mod telegram;
mod wire;

pub use authority::Authority;
pub use browser::Visitor;
pub use database::Database;
pub use http::{Answer, Api, client};
pub use issuer::Issuer;
pub use mcp::{MCP_TOKEN, Mcp};
pub use model::{Request, Turn, answers, calls, calls_all, calls_raw, is_down, looks_up, refunds, refunds_sum, says};
pub use queue::{Hold, Queue, eventually};
pub use ranker::Ranker;
pub use server::{Output, Process, countersign};
pub use shop::Reply;
pub use slack::{Message, Outage, Slack};
pub use smtp::Mail;
pub use story::*;
pub use telegram::{buttons, jpeg};

pub use serde_json::{Value, json};
pub use std::time::Duration;

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// The text between the first `start` and the next `end`.
#[track_caller]
pub fn between<'t>(text: &'t str, start: &str, end: &str) -> &'t str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no {start:?} in:\n{text}"));
    rest.split(end).next().unwrap()
}

/// A JWT, as a site makes it for its user. The usual claims are added unless they are given.
pub fn site_token(mut claims: Value, secret: &str) -> String {
    for (name, usual) in [("aud", json!("support")), ("exp", json!(jsonwebtoken::get_current_timestamp() + 3600))] {
        claims.as_object_mut().unwrap().entry(name).or_insert(usual);
    }
    let key = jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap()
}

pub fn uncommented(lines: &str) -> String {
    lines.lines().map(|line| line.strip_prefix("# ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The id of a run's first approval.
#[track_caller]
pub fn approval_of(run: &Value) -> String {
    assert_eq!(run["status"], "waiting", "{run}");
    text(&run["approvals"][0]["id"])
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The config of `examples/desk`, with its commented lines switched on.
pub fn desk_with_channels() -> String {
    let is_setting = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let lines = include_str!("../../../examples/desk/config.toml").lines();
    Vec::from_iter(lines.map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line))).join("\n") + "\n"
}
