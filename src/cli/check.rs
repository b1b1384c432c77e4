//! `countersign check`. Loading the config has found its mistakes; this shows what it means.

use super::say;
use crate::config::Config;
use anyhow::Result;
use serde_json::json;

pub(super) fn run(config: &Config, as_json: bool) -> Result<()> {
    if as_json { print_json(config) } else { print_text(config) }
}

fn print_json(config: &Config) -> Result<()> {
    let mut agents = Vec::new();
    for (name, agent) in &config.agents {
        let tools = config.tools_of(agent).map(|(name, tool)| {
            json!({ "name": name, "effect": tool.effect(), "review": agent.review_of(tool), "rules": tool.rules.len() })
        });
        agents.push(json!({ "name": name, "model": agent.model, "tools": Vec::from_iter(tools) }));
    }
    Ok(say!("{:#}", json!({ "agents": agents }))?)
}

fn print_text(config: &Config) -> Result<()> {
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
