//! `kind = "mcp"`. The config has a tool for each member that it names, and one under the set's own name that stands
//! for the rest. Only the server knows their arguments, so a member is completed from its pinned definition.

use super::schemas::{Arguments, Inlined, Schemas};
use super::{Set, member_name, without_ways_round};
use crate::config::kinds::KeyError;
use crate::config::{Config, HttpTool, Tool, ToolKind, hiding};
use crate::domain::text::shortened;
use crate::domain::{Definition, Pins};
use crate::template::{Environment, Expression, Fixed, Shape, Template};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// In characters.
const LONGEST_DESCRIPTION: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    url: Option<Template>,
    #[serde(default)]
    headers: IndexMap<String, Template>,
    pub credential: Option<String>,
    command: Option<Command>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    pub env: IndexMap<String, Template>,
    /// The address and headers, for a server that has a `url`.
    #[serde(skip)]
    pub request: Option<HttpTool>,
    /// The program and its arguments, for one that has a `command`.
    #[serde(skip)]
    pub words: Vec<String>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a command line, or a list of its words")]
enum Command {
    Line(String),
    Words(Vec<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct McpTool {
    pub server: Arc<McpServer>,
    /// The server's own, unless this stands for many.
    pub name: Option<String>,
    /// Until it is completed, only those that are fixed.
    pub arguments: Fixed,
    #[serde(skip)]
    pub pin: Option<String>,
}

impl McpServer {
    pub(super) fn completed(&self, environment: &Environment, folder: &Path) -> Result<Arc<Self>, KeyError> {
        let mut server = Self { folder: folder.into(), ..self.clone() };
        match (&self.url, &self.command) {
            (Some(url), None) if self.env.is_empty() && self.args.is_empty() => {
                let mut request = HttpTool { url: url.clone(), headers: self.headers.clone(), ..HttpTool::default() };
                request.complete(environment)?;
                (server.url, server.headers) = (Some(request.url.clone()), request.headers.clone());
                server.request = Some(request);
            }
            (None, Some(command)) if self.headers.is_empty() && self.credential.is_none() => {
                let words = match command {
                    Command::Line(line) if self.args.is_empty() => shlex::split(line).unwrap_or_default(),
                    Command::Line(program) => vec![program.clone()],
                    Command::Words(words) => words.clone(),
                };
                server.words = Some([words, self.args.clone()].concat())
                    .filter(|words| !words.is_empty())
                    .ok_or(("command", "this is empty, or has a quote that is never closed.".into()))?;
                server.env.iter_mut().for_each(|(name, value)| hiding::resolve_field(name, value, environment));
            }
            _ => {
                let advice = "a server has a `url`, with any `headers` and `credential`, or else a `command`, with any `args` and `env`.";
                return Err(("kind", advice.into()));
            }
        }
        match server.templates().into_iter().any(|template| template.expressions().next().is_some()) {
            true => Err(("kind", "all users share one connection, so only `with` can hold an expression.".into())),
            false => Ok(Arc::new(server)),
        }
    }

    pub fn templates(&self) -> Vec<&Template> {
        self.url.iter().chain(self.headers.values()).chain(self.env.values()).collect()
    }

    /// For a card. It holds no secret.
    pub fn address(&self) -> String {
        let hidden = |line: String, secret| line.replace(secret, "…");
        let command = || hiding::secrets_among(&self.words).into_iter().fold(self.words.join(" "), hidden);
        self.url.as_ref().map_or_else(command, Template::source)
    }
}

impl Set {
    pub(super) fn named_members(&self, server: Arc<McpServer>) -> Result<Vec<(Option<String>, Tool)>, KeyError> {
        if [&self.each].into_iter().chain(self.tools.values()).any(|settings| settings.needs_known_arguments()) {
            let advice = "only the server knows these tools' arguments, so they cannot have `lookups`, `follow_ups` or `unique_by`. Call them from a workflow.";
            return Err(("kind", advice.into()));
        }
        let (patterns, exact): (Vec<_>, Vec<_>) = self.include.iter().partition(|name| name.contains(['*', '?']));
        let named =
            IndexSet::<_>::from_iter(exact.into_iter().chain(self.tools.keys()).filter(|name| self.chooses(name)));
        let the_rest = (self.include.is_empty() || !patterns.is_empty()).then_some(None);
        let member = |name: Option<String>| {
            let kind = McpTool {
                server: server.clone(),
                arguments: self.fixed_for(name.as_deref()),
                name: name.clone(),
                pin: None,
            };
            (name, Tool::plain(String::new(), ToolKind::Mcp(Box::new(kind))))
        };
        Ok(the_rest.into_iter().chain(named.into_iter().cloned().map(Some)).map(member).collect())
    }
}

/// The members of one set that can be called, and why the others cannot.
#[derive(Debug, Default)]
pub struct Members {
    pub tools: IndexMap<String, Arc<Tool>>,
    pub remarks: Vec<String>,
}

impl Config {
    pub fn mcp_sets(&self) -> impl Iterator<Item = (&String, &Arc<McpServer>)> {
        self.sets
            .iter()
            .filter_map(|(name, set)| Some((name, &self.tools.get(set.members.first()?)?.kind.mcp()?.server)))
    }

    /// The entry of `tools` that governs a call of this name.
    pub fn tool_named(&self, name: &str) -> Option<(&String, &Tool)> {
        let stands_for_it = |(set, tool): &(&String, &Tool)| {
            tool.kind.mcp().is_some()
                && name.strip_prefix(set.as_str()).is_some_and(|rest| rest.starts_with('_'))
                && !self.follow_ups.contains_key(name)
        };
        let of_sets = || {
            self.sets
                .keys()
                .filter_map(|set| self.tools.get_key_value(set))
                .filter(stands_for_it)
                .max_by_key(|(set, _)| set.len())
        };
        self.tools.get_key_value(name).or_else(of_sets)
    }

    pub fn mcp_members(&self, set_name: &str, pins: &Pins) -> Members {
        let (set, mut members) = (&self.sets[set_name], Members::default());
        members.remarks.extend(set.misnamed(pins.offered.keys()).map(|(key, cause)| format!("In `{key}`, {cause}")));
        // What was meant for a misspelt member would be missing from one of those that are not named.
        let is_in_doubt = set.tools.keys().any(|named| !pins.offered.contains_key(named));
        members
            .remarks
            .extend(is_in_doubt.then(|| "Until that is mended, only those under `tools` are offered.".into()));
        let chosen = pins.offered.iter().filter(|(own_name, _)| set.chooses(own_name));
        let keys_of = |definition: &Definition| {
            Vec::from_iter(
                arguments_of(definition, Fixed::new()).values().filter_map(|shape| shape.bare_key().map(Into::into)),
            )
        };
        if let Some(cause) =
            set.misspelt_value(&chosen.clone().map(|(name, offered)| (name.clone(), keys_of(offered))).collect())
        {
            members.remarks.push(format!("No tool is offered, because in `with` {cause}"));
            return members;
        }
        let chosen = chosen.filter(|(own_name, _)| !is_in_doubt || set.tools.contains_key(*own_name));
        for (own_name, definition) in chosen.filter(|&(own_name, offered)| pins.accepted.get(own_name) == Some(offered))
        {
            let name = member_name(set_name, own_name);
            match self.completed_member(set_name, &name, own_name, definition).and_then(|tool| {
                match members.tools.contains_key(&name) {
                    true => Err("another tool has its name".into()),
                    false => Ok(tool),
                }
            }) {
                Ok(tool) => drop(members.tools.insert(name, Arc::new(tool))),
                Err(cause) => {
                    members.remarks.push(format!("{name} is not offered, because {}.", cause.trim_end_matches('.')))
                }
            }
        }
        members
    }

    fn completed_member(&self, set: &str, name: &str, own_name: &str, definition: &Definition) -> Result<Tool, String> {
        let is_its_own = |tool: &&Tool| {
            tool.set.as_deref() == Some(set)
                && tool.kind.mcp().is_some_and(|mcp| mcp.name.as_deref().is_none_or(|named| named == own_name))
        };
        let mut tool =
            self.tool_named(name).map(|(_, tool)| tool).filter(is_its_own).ok_or("another tool has its name")?.clone();
        if self.rules.iter().filter(|rule| rule.is_shared_with(name, &tool)).count() != tool.shared_rules.len() {
            return Err("a shared rule would single it out. List it under the set's `tools`".into());
        }
        if let ToolKind::Mcp(mcp) = &mut tool.kind {
            let fixed = std::mem::take(&mut mcp.arguments);
            (mcp.name, mcp.pin, mcp.arguments) =
                (Some(own_name.into()), Some(definition.digest()), arguments_of(definition, fixed.clone()));
            let parameters = mcp.arguments.values().flat_map(Shape::expressions).flat_map(Expression::parameters);
            let fixed = without_ways_round(fixed, parameters.collect())?;
            mcp.arguments.values_mut().try_for_each(|argument| argument.fix(&fixed))?;
        }
        if self.sets[set].tools.get(own_name).is_none_or(|own| own.description.is_none()) {
            tool.description =
                format!("{}\n{}", tool.description, shortened(&definition.description, LONGEST_DESCRIPTION))
                    .trim()
                    .into();
        }
        tool.parameters = self.parameters_of(&tool)?;
        Ok(tool)
    }
}

fn arguments_of(definition: &Definition, fixed: Fixed) -> Fixed {
    let schemas = Schemas(&definition.schema);
    let mut arguments = Arguments::new(schemas, fixed, Inlined::default());
    let each = schemas.properties(&definition.schema).into_iter();
    each.map(|property| (property.name.into(), Expression::argument(arguments.add("the", &property, None), "").into()))
        .collect()
}
