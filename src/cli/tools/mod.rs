//! `countersign tools`: what there is, in the config and in the catalogue.

mod calling;
mod servers;

use super::check::gate_of;
use super::{WrongCall, say, visiting};
use crate::config::{Config, Tool, catalogue};
use crate::domain::text::{shortened, suggestion, visible};
use crate::tools;
use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};
use std::path::Path;

#[derive(Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show a tool, a set or an entry of the catalogue with its arguments, and what an MCP server has changed
    Show { name: String },
    /// Call a tool by hand. It passes the gate like any other call
    Call(calling::Arguments),
    /// Accept the new and changed tools of an MCP server
    Accept(servers::Acceptance),
}

pub(super) async fn run(file: &Path, Arguments { action, json }: Arguments) -> Result<()> {
    // The catalogue can be read before there is a config.
    let config = || if file.exists() { Config::load(file) } else { Ok(Config::default()) };
    match action {
        None => list(&config()?, json),
        Some(Action::Show { name }) => show(config(), &name, json).await,
        Some(Action::Call(arguments)) => calling::run(file, arguments, json).await,
        Some(Action::Accept(acceptance)) => {
            visiting(Config::load(file)?, async |gate| servers::accept(gate, acceptance).await).await
        }
    }
}

fn list(config: &Config, as_json: bool) -> Result<()> {
    let entries = Vec::from_iter(catalogue::names().filter_map(|name| Some((name, catalogue::entry(name)?))));
    if as_json {
        let entries = entries.iter().map(|(name, entry)| {
            (name.to_string(), json!({ "about": entry.about, "tools": Vec::from_iter(entry.tools.keys()) }))
        });
        let tools = config.tools.iter().map(|(name, tool)| as_data(name, tool));
        return Ok(say!("{:#}", json!({ "tools": Vec::from_iter(tools), "catalogue": Map::from_iter(entries) }))?);
    }
    let width = config.tools.keys().map(String::len).chain(catalogue::names().map(str::len)).max().unwrap_or(0);
    for (index, (name, tool)) in config.tools.iter().enumerate() {
        let about = match tool.kind.mcp() {
            Some(mcp) => {
                format!("{} of the MCP server {}", mcp.name.as_deref().unwrap_or("The tools"), mcp.server.address())
            }
            None => shortened(&visible(tool.description.lines().next().unwrap_or_default()), 80),
        };
        say!(
            "{}  {name:width$}  {:5}  {about}",
            if index == 0 { "In the config:\n" } else { "" },
            <&str>::from(tool.effect())
        )?;
    }
    say!("In the catalogue:")?;
    entries.iter().try_for_each(|(name, entry)| say!("  {name:width$}  {}", entry.about))?;
    Ok(say!("`countersign tools show NAME` says more about one.")?)
}

async fn show(config: Result<Config, crate::config::ConfigError>, name: &str, as_json: bool) -> Result<()> {
    let is_configured = |config: &Config| config.sets.contains_key(name) || config.tool_named(name).is_some();
    if let Some(entry) = catalogue::entry(name).filter(|_| !config.as_ref().is_ok_and(is_configured)) {
        return show_entry(name, entry, as_json);
    }
    let config = config?;
    let set = if config.sets.contains_key(name) {
        Some(name)
    } else {
        config.tool_named(name).and_then(|(_, tool)| tool.set.as_deref())
    };
    if let Some(set) = set.filter(|&set| config.mcp_sets().any(|(known, _)| known == set)).map(str::to_owned) {
        return servers::show(config, &set, name, as_json).await;
    }
    let chosen =
        Vec::from_iter(config.tools.iter().filter(|(own, tool)| *own == name || tool.set.as_deref() == Some(name)));
    if chosen.is_empty() {
        let known = config
            .sets
            .keys()
            .chain(config.tools.keys())
            .map(String::as_str)
            .chain(catalogue::names().map(|name| -> &str { name }));
        bail!(WrongCall(format!("There is no tool `{name}`. {}", suggestion(name, known))));
    }
    match as_json {
        true => {
            Ok(say!("{:#}", json!({ "tools": Vec::from_iter(chosen.iter().map(|(name, tool)| as_data(name, tool))) }))?)
        }
        false => chosen.into_iter().try_for_each(|(name, tool)| print_tool(&config, name, tool)),
    }
}

fn show_entry(name: &str, mut entry: catalogue::Entry, as_json: bool) -> Result<()> {
    let none = Config::default();
    entry.tools.values_mut().for_each(|tool| tool.parameters = none.parameters_of(tool).unwrap_or_default());
    entry
        .tools
        .values_mut()
        .for_each(|tool| tool.parameters.retain(|parameter| !entry.needs.contains_key(&parameter.key)));
    if as_json {
        let tools = Vec::from_iter(entry.tools.iter().map(|(name, tool)| as_data(name, tool)));
        return Ok(say!(
            "{:#}",
            json!({ "about": entry.about, "needs": entry.needs, "signs_in": entry.signs_in, "tools": tools })
        )?);
    }
    say!(
        "{}\nChecked against {}.\n\n[tools.{}]\nkind = \"catalogue\"\nname = \"{name}\"",
        entry.about,
        entry.checked_against,
        name.trim_start_matches("google-")
    )?;
    entry.own_url.iter().try_for_each(|url| say!("base_url = \"{url}\""))?;
    entry.signs_in.iter().try_for_each(|advice| say!("credential = \"…\"  # {advice}"))?;
    entry.needs.iter().try_for_each(|(key, what)| say!("with.{key} = \"…\"  # {what}"))?;
    say!()?;
    entry.tools.iter().try_for_each(|(name, tool)| print_tool(&none, name, tool))
}

fn as_data(name: &str, tool: &Tool) -> Value {
    json!({ "name": name, "set": tool.set, "effect": tool.effect(), "description": tool.description, "arguments": tools::schema(tool) })
}

/// Another system may have written any of it, so it must not be able to drive the terminal.
fn print_tool(config: &Config, name: &str, tool: &Tool) -> Result<()> {
    say!("{name} ({})\n  {}", <&str>::from(tool.effect()), visible(&tool.description).replace('\n', "\n  "))?;
    for (agent_name, agent) in config.agents.iter().filter(|(agent, _)| config.tool_of(agent, name).is_some()) {
        say!(
            "  For the agent {agent_name}: {}",
            gate_of(agent, tool).replace(", except:", ", unless a rule says otherwise")
        )?;
    }
    for parameter in &tool.parameters {
        let (kind, optional) = (parameter.kind, if parameter.default.is_some() { ", optional" } else { "" });
        let line =
            format!("  - {} ({kind}{optional}) {}", parameter.key, visible(&parameter.description).replace('\n', " "));
        say!("{}", line.trim_end())?;
    }
    Ok(say!()?)
}
