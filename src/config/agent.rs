//! `[agents]`.

use super::{Config, DEFAULT_REVIEW, NO_REVIEW, Tool};
use crate::domain::Effect;
use crate::template::Template;
use serde::Deserialize;
use std::num::NonZeroU32;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub model: String,
    #[serde(default)]
    pub system: Template,
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub memory: Memory,
    #[serde(default = "ten_steps")]
    pub max_steps: NonZeroU32,
    #[serde(default)]
    pub limits: Limits,
    /// Gates every tool of this agent.
    pub review: Option<String>,
}

fn ten_steps() -> NonZeroU32 {
    const { NonZeroU32::new(10).unwrap() }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// Counted in exchanges.
    pub window: u32,
}

impl Default for Memory {
    fn default() -> Self {
        Self { window: 5 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limits {
    #[default]
    Default,
    None,
}

impl Limits {
    pub const MESSAGES_A_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();
    pub const PENDING_APPROVALS: i64 = 10;
}

impl Agent {
    /// The review that this agent's calls of `tool` need, unless a rule says otherwise.
    pub fn review_of<'a>(&'a self, tool: &'a Tool) -> Option<&'a str> {
        let named = |review: &'a Option<String>| review.as_deref().filter(|&name| name != NO_REVIEW);
        let by_default = (tool.review.is_none() && tool.effect() == Effect::Write).then_some(DEFAULT_REVIEW);
        named(&tool.review).or(named(&self.review)).or(by_default)
    }
}

impl Config {
    /// A tool is only reachable through an agent that lists it.
    pub fn tool_of(&self, agent: &str, tool: &str) -> Option<&Tool> {
        self.tools
            .get(tool)
            .filter(|_| self.agents.get(agent).is_some_and(|agent| agent.tools.iter().any(|t| t == tool)))
    }

    pub fn tools_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = (&'a str, &'a Tool)> {
        agent.tools.iter().filter_map(|name| Some((name.as_str(), self.tools.get(name)?)))
    }
}
