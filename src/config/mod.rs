//! `config.toml`, typed and checked. Once a [`Config`] exists, every name in it refers to something.

mod advice;
mod agent;
mod bypass;
pub mod channel;
mod credential;
mod desk;
mod document;
mod download;
mod fingerprints;
pub(crate) mod hiding;
mod hosts;
mod hours;
mod kinds;
mod languages;
mod limits;
mod load;
mod lookup;
mod memory;
mod model;
mod nesting;
mod operations;
mod people;
mod pipeline;
mod review;
mod roles;
mod rule;
mod schema;
mod secrets;
mod sets;
mod sign_in;
mod summary;
mod tool;
mod trigger;
mod validate;
mod values;
mod variables;
mod web_chat;

pub use agent::Agent;
pub use channel::{Addressing, Allow, ChannelConfig};
pub use credential::{ClientAuth, Credential, Google, OAuth};
pub use desk::{Alerts, Customers, HandoffTool, Trouble};
pub use document::ConfigError;
pub use hosts::Hosts;
pub use hours::{Calendar, Hours};
pub use kinds::{
    ClickhouseTool, EmailTool, HttpTool, Knowledge, MessageTool, Method, Sql, SqlDatabase, SqlTool, Statement,
    ToolKind, Workflow, WorkflowStep,
};
pub use limits::Limits;
pub use lookup::Lookup;
pub use memory::{Memory, MemoryStore};
pub use model::{Api, ModelConfig, Prices, Provider, ScriptRule};
pub use operations::{LogFormat, Retention, Telemetry};
pub use people::{Client, Person};
pub use pipeline::{InputConfig, Output, Route};
pub use review::{Notify, Review};
pub use roles::Role;
pub use rule::{Allowance, Rule};
pub use schema::Schema;
pub use sets::{McpServer, McpTool, Members, Set, catalogue};
pub use sign_in::Oidc;
pub use tool::Tool;
pub use trigger::{Schedule, Signature, Trigger, TriggerKind, Webhook};
pub use values::Database;
pub use web_chat::{Embed, WebConfig};

use crate::domain::{Scrubber, Secret};
use crate::template::Wording;
use indexmap::IndexMap;
use serde::Deserialize;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use url::Url;

/// The value of `review` that lets a tool run unreviewed.
const NO_REVIEW: &str = "none";
const DEFAULT_REVIEW: &str = "default";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    #[serde(rename = "database")]
    database_section: DatabaseSection,
    pub telemetry: Telemetry,
    pub retention: Retention,
    pub models: IndexMap<String, ModelConfig>,
    pub people: IndexMap<String, Person>,
    pub oidc: Option<Oidc>,
    pub clients: IndexMap<String, Client>,
    pub customers: Option<Customers>,
    pub channels: IndexMap<String, ChannelConfig>,
    pub alerts: Option<Alerts>,
    pub hours: IndexMap<String, Hours>,
    pub reviews: IndexMap<String, Review>,
    /// Those that tools share.
    pub rules: Vec<Rule>,
    pub allowances: IndexMap<String, Allowance>,
    pub credentials: IndexMap<String, Credential>,
    pub lookups: IndexMap<String, Lookup>,
    pub follow_ups: IndexMap<String, Tool>,
    pub tools: IndexMap<String, Tool>,
    /// Written under `[tools]`.
    #[serde(skip)]
    pub sets: IndexMap<String, Set>,
    pub memories: IndexMap<String, MemoryStore>,
    pub agents: IndexMap<String, Agent>,
    pub triggers: IndexMap<String, Trigger>,
    #[serde(skip)]
    pub database: Database,
    /// In the main language.
    #[serde(skip)]
    pub wording: Arc<Wording>,
    /// In every language.
    #[serde(skip)]
    wordings: Vec<Arc<Wording>>,
    /// The file as it was written.
    #[serde(skip)]
    source: Secret,
    #[serde(skip)]
    pub scrubber: Scrubber,
    /// Changes when anything changes that the gate decides by.
    #[serde(skip)]
    pub generation: String,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    #[serde(deserialize_with = "values::socket_address")]
    pub listen: SocketAddr,
    #[serde(deserialize_with = "values::optional_web_url")]
    pub public_url: Option<Url>,
    pub language: String,
    /// Those that a reader's own language can choose. Without it, all that are built in.
    pub languages: Option<Vec<String>>,
    /// How many one process works on at a time.
    pub max_runs: NonZeroUsize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            public_url: None,
            language: "en".into(),
            languages: None,
            max_runs: NonZeroUsize::new(10_000).expect("it is not zero"),
        }
    }
}

impl Config {
    /// Whether processes tell each other of their commits through PostgreSQL's NOTIFY.
    pub fn uses_notify(&self) -> bool {
        self.database_section.notify
    }

    /// The first setting that differs in `new` and is only read at start.
    pub fn needs_restart_for(&self, new: &Self) -> Option<&'static str> {
        let (listen, new_listen) = (self.server.listen, new.server.listen);
        let is_same_port = [0, listen.port()].contains(&new_listen.port());
        let (database, new_database) = (&self.database_section, &new.database_section);
        match () {
            () if listen.ip() != new_listen.ip() || !is_same_port => Some("`server.listen`"),
            () if database.url.expose() != new_database.url.expose() || database.notify != new_database.notify => {
                Some("[database]")
            }
            () => (self.telemetry != new.telemetry).then_some("[telemetry]"),
        }
    }
}

impl Server {
    /// Whether anyone is meant to reach it from another machine.
    pub fn is_public(&self) -> bool {
        let is_named = |host| values::host_name(host) != "localhost";
        !self.listen.ip().is_loopback() || self.public_url.as_ref().and_then(Url::host_str).is_some_and(is_named)
    }

    pub fn is_secure(&self) -> bool {
        self.link("").starts_with("https://")
    }

    /// The address at which people reach `path`.
    pub fn link(&self, path: &str) -> String {
        match &self.public_url {
            Some(url) => format!("{}{path}", url.as_str().trim_end_matches('/')),
            None => format!("http://{}{path}", self.listen),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct DatabaseSection {
    url: Secret,
    #[serde(default = "values::yes")]
    notify: bool,
}

impl Default for DatabaseSection {
    fn default() -> Self {
        Self { url: Secret::new("sqlite://data/countersign.db"), notify: true }
    }
}

/// The text of a config that every unit test starts from.
#[cfg(test)]
pub(crate) const EXAMPLE: &str = r#"
[models.main]
provider = "openai-compatible"
base_url = "http://127.0.0.1:1/v1"
model = "any"

[people.dana]
telegram = 7
groups = ["finance"]

[people.lee]
groups = ["finance"]

[people.sam]

[reviews.default]
reviewers = ["finance"]
timeout = "1h"

[agents.support]
model = "main"
tools = ["refund"]

[tools.refund]
kind = "http"
description = "Refund an order."
method = "POST"
url = "https://shop.example.com/refunds"
body = { amount = "{{ $fromAI('amount', 'In euros', 'number') }}", currency = "EUR" }
"#;

#[cfg(test)]
impl Config {
    /// [`EXAMPLE`] with each `(old, new)` replaced.
    pub(crate) fn example(edits: &[(&str, &str)]) -> Result<Self, ConfigError> {
        let text = edits.iter().fold(EXAMPLE.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "the example has no `{old}`");
            text.replacen(old, new, 1)
        });
        let environment = [("SHOP_KEY".to_owned(), "sk-from-the-environment".to_owned())].into();
        Self::parse(&text, "config.toml".as_ref(), &environment)
    }
}

#[cfg(test)]
mod tests;
