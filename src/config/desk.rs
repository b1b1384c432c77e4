//! `[customers]`, `[alerts]` and `kind = "handoff"`: how customers are known, and how staff are reached.

use super::review::Notify;
use super::{Agent, ChannelConfig, Config, ToolKind, values};
use crate::domain::{Address, Secret};
use serde::Deserialize;
use std::time::Duration;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Customers {
    /// The shop's own client. The `user` of its messages is a customer id, and it can make and revoke links.
    pub client: Option<String>,
    /// Signs the links that tie a Telegram account to a customer id.
    pub link_secret: Secret,
    /// The page on which a customer who is signed in to the shop gets such a link.
    #[serde(deserialize_with = "values::required_web_url")]
    pub link_page: Url,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alerts {
    /// An entry without `to` goes to each admin.
    pub notify: Vec<Notify>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HandoffTool {
    /// People and groups.
    pub owner: Vec<String>,
    #[serde(default)]
    pub notify: Vec<Notify>,
    /// How long a customer waits for an answer before they are told that none is coming.
    #[serde(default = "usual_deadline", deserialize_with = "values::duration")]
    pub deadline: Duration,
    /// A name under `[hours]`.
    pub hours: Option<String>,
    /// What else hands a conversation over, besides the model.
    #[serde(default)]
    pub also_on: Vec<Trouble>,
}

impl HandoffTool {
    pub const USUAL_DEADLINE: Duration = Duration::from_secs(30 * 60);
}

fn usual_deadline() -> Duration {
    HandoffTool::USUAL_DEADLINE
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    TimedOut,
    Failed,
}

impl Config {
    pub fn handoff(&self, tool: &str) -> Option<&HandoffTool> {
        if let ToolKind::Handoff(handoff) = &self.tools.get(tool)?.kind { Some(handoff) } else { None }
    }

    pub fn has_threads(&self, address: &Address) -> bool {
        matches!(self.channels.get(&address.channel), Some(ChannelConfig::Slack(_)))
    }

    pub fn handoffs_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = (&'a str, &'a HandoffTool)> {
        agent.tool_names().filter_map(|name| Some((name.as_str(), self.handoff(name)?)))
    }
}
