//! Ways round the gate: a tool that writes unreviewed, with the same reach as one that is reviewed.

use super::values::host_name;
use super::{Config, Credential, Tool, ToolKind};
use crate::domain::sha256;
use crate::template::Template;
use serde::Serialize;
use std::collections::HashSet;
use std::fmt;
use wildmatch::WildMatch;

#[derive(Debug, Serialize)]
pub struct Bypass<'c> {
    pub tool: &'c str,
    pub reviewed: &'c str,
    /// Such as "the host shop.example.com".
    pub shared: Vec<String>,
}

impl fmt::Display for Bypass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { tool, reviewed, .. }, shared) = (self, self.shared.join(" and "));
        write!(
            f,
            "tools.{tool}: this tool writes unreviewed, and shares {shared} with the reviewed tool {reviewed}, so it \
             could be a way round that review. Give it a review or, if this is intended, add \"{reviewed}\" to its `overlaps = […]`."
        )
    }
}

#[derive(PartialEq)]
enum Reach {
    Host(String),
    Database(String),
    Program(String),
    Channel {
        name: String,
        sends_anywhere: bool,
    },
    /// A hash of it.
    Credential(String),
}

impl Config {
    /// Across agents too, because one user may be able to talk to both.
    pub fn bypasses(&self) -> Vec<Bypass<'_>> {
        let (mut unreviewed, mut reviewed, mut gated) = (HashSet::new(), HashSet::new(), HashSet::new());
        for agent in self.agents.values() {
            for (name, tool) in self.tools_of(agent) {
                match agent.writes_unreviewed(tool) {
                    true => unreviewed.insert(name),
                    false => agent.reviews_of(tool).next().is_some() && gated.insert(name),
                };
                reviewed.extend(agent.reviews_of(tool).next().map(|_| name));
            }
        }
        let with_reach = |chosen: &HashSet<&str>| -> Vec<_> {
            let tools = self.tools.iter().filter(|(name, _)| chosen.contains(name.as_str()));
            tools.map(|(name, tool)| (name, tool, self.reach_of(tool))).collect()
        };
        let (reviewed, mut bypasses) = (with_reach(&reviewed), Vec::new());
        for (name, tool, reach) in with_reach(&unreviewed) {
            // A tool is a way round itself if one agent gates it and another does not.
            let counts =
                |other: &String| (other != name || gated.contains(name.as_str())) && !tool.overlaps.contains(other);
            for (other, _, theirs) in reviewed.iter().filter(|(other, ..)| counts(other)) {
                let mut shared: Vec<_> = reach
                    .iter()
                    .filter(|reach| theirs.iter().any(|their| reach.meets(their)))
                    .map(Reach::to_string)
                    .collect();
                shared.dedup();
                bypasses.extend((!shared.is_empty()).then(|| Bypass { tool: name, reviewed: other, shared }));
            }
        }
        bypasses
    }

    /// A follow-up is as reviewed as the tool before it.
    fn reach_of(&self, tool: &Tool) -> Vec<Reach> {
        [tool]
            .into_iter()
            .chain(self.follow_ups_of(tool).map(|(_, follow_up)| follow_up))
            .flat_map(|tool| own_reach(self, tool))
            .collect()
    }
}

fn own_reach(config: &Config, tool: &Tool) -> Vec<Reach> {
    // One machine may answer on several ports, so the port makes no difference.
    let host_of = |url: url::Url| Some(Reach::Host(host_name(url.host_str()?)));
    let place = match &tool.kind {
        ToolKind::Http(http) => http.fixed_start().ok().and_then(host_of),
        ToolKind::Mcp(mcp) if let Some(request) = &mcp.server.request => request.fixed_start().ok().and_then(host_of),
        ToolKind::Mcp(mcp) => Some(Reach::Program(mcp.server.address())),
        ToolKind::Sql(sql) => Some(Reach::Database(sql.place.clone())),
        ToolKind::Clickhouse(clickhouse) => clickhouse.address().ok().and_then(host_of),
        _ => None,
    };
    let secrets = tool
        .kind
        .templates()
        .into_iter()
        .filter(|&template| !is_format_header(tool, template))
        .flat_map(Template::secrets);
    let named = tool.kind.credential().and_then(|name| config.credentials.get(name));
    let secrets = secrets.cloned().chain(named.into_iter().flat_map(Credential::secrets));
    let credentials = secrets
        .filter(|secret| !secret.expose().trim().is_empty())
        .map(|secret| sha256(without_scheme(secret.expose())));
    // Another tool can only go round a review of what is sent if it may write to the same people.
    let sends_anywhere =
        tool.kind.fields().iter().any(|(name, to)| {
            ["to", "cc", "bcc"].contains(name) && to.expressions().any(|to| !to.parameters().is_empty())
        });
    let channel = tool.kind.channel().map(|name| Reach::Channel { name: name.clone(), sends_anywhere });
    let listed = tool.kind.hosts().into_iter().flat_map(|hosts| &hosts.allow).map(|name| Reach::Host(host_name(name)));
    place.into_iter().chain(channel).chain(listed).chain(credentials.map(Reach::Credential)).collect()
}

/// `Bearer abc` and `abc` are one credential.
fn without_scheme(secret: &str) -> &str {
    secret.trim().split_once(' ').map_or(secret.trim(), |(_, rest)| rest.trim_start())
}

/// Any variable in a header is kept secret, but these open no door.
fn is_format_header(tool: &Tool, template: &Template) -> bool {
    let ToolKind::Http(http) = &tool.kind else { return false };
    let name =
        http.headers.iter().find(|(_, value)| std::ptr::eq(*value, template)).map(|(name, _)| name.to_lowercase());
    name.is_some_and(|name| {
        ["accept", "content-", "user-agent"].iter().any(|start| name.starts_with(start)) || name.ends_with("version")
    })
}

impl Reach {
    /// `self` is the unreviewed tool's. A host may be a pattern.
    fn meets(&self, other: &Self) -> bool {
        let covers = |pattern, name| WildMatch::new(pattern).matches(name);
        match (self, other) {
            (Self::Host(ours), Self::Host(theirs)) => covers(ours, theirs) || covers(theirs, ours),
            (Self::Channel { name, sends_anywhere }, Self::Channel { name: theirs, .. }) => {
                *sends_anywhere && name == theirs
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "the host {host}"),
            Self::Database(path) => write!(f, "the database {path}"),
            Self::Channel { name, .. } => write!(f, "the channel {name}"),
            Self::Program(command) => write!(f, "the program `{command}`"),
            Self::Credential(_) => f.write_str("a credential"),
        }
    }
}
