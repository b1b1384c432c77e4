//! `countersign check`. Loading the config has found its mistakes; this shows what it means.

use super::say;
use crate::config::Config;
use anyhow::Result;
use serde_json::json;

pub(super) fn run(config: &Config, as_json: bool) -> Result<()> {
    if as_json {
        let tools_of = |agent| {
            let tools = config.tools_of(agent);
            Vec::from_iter(tools.map(|(name, tool)| json!({ "name": name, "effect": tool.effect(), "review": agent.review_of(tool), "rules": tool.rules.len() })))
        };
        let agents = config
            .agents
            .iter()
            .map(|(name, agent)| json!({ "name": name, "model": agent.model, "tools": tools_of(agent) }));
        return Ok(say!("{:#}", json!({ "agents": Vec::from_iter(agents) }))?);
    }
    for (name, agent) in &config.agents {
        say!("Agent {name}, on the model {}", agent.model)?;
        let width = agent.tools.iter().map(String::len).max().unwrap_or(0);
        for (name, tool) in config.tools_of(agent) {
            let gate = match agent.review_of(tool) {
                Some(review) => {
                    let reviewers: Vec<_> = config.people_named(&config.reviews[review].reviewers).collect();
                    format!("needs the review {review} ({})", reviewers.join(", "))
                }
                None => "runs unreviewed".into(),
            };
            let rules = if tool.rules.is_empty() { "" } else { ", unless one of its rules says otherwise" };
            say!("  {name:width$}  {:5}  {gate}{rules}", <&str>::from(tool.effect()))?;
        }
    }
    Ok(say!("The config is valid.")?)
}
