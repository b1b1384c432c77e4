//! One entry of `[tools]` that stands for many: an OpenAPI document, an entry of the catalogue or an MCP server.
//! Each becomes ordinary tools named `SET_OPERATION`, so the gate has no second path.

pub mod catalogue;
mod mcp;
mod openapi;
mod schemas;
mod settings;

pub use mcp::{McpServer, McpTool, Members};
pub use settings::Settings;

use super::document::Document;
use super::kinds::KeyError;
use super::rule::matches;
use super::{Config, Credential, HttpTool, Tool, ToolKind, hiding};
use crate::domain::text::{made_plain, suggestion};
use crate::domain::{Effect, Json};
use crate::template::{Environment, Expression, Fixed, Parameter, Part, Shape, Template};
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::Path;

pub(super) const SET_KINDS: &[&str] = &["openapi", "catalogue", "mcp"];
/// The keys of [`Set`]. Those of every tool, and `with`, go into `each`.
pub(super) const SET_KEYS: &[&str] = &["include", "exclude", "tools"];

#[derive(Debug, Deserialize)]
pub struct Set {
    pub kind: SetKind,
    /// The source's own names, in which `*` stands for anything. Without any, all.
    #[serde(default)]
    include: Vec<String>,
    #[serde(default)]
    exclude: Vec<String>,
    pub each: Settings,
    /// For single members.
    #[serde(default)]
    pub tools: IndexMap<String, Settings>,
    /// Their names in the config's tools.
    #[serde(skip)]
    pub members: Vec<String>,
    /// The operations that cannot be tools, each with the reason.
    #[serde(skip)]
    pub left_out: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SetKind {
    Openapi(openapi::OpenApi),
    Catalogue(catalogue::Choice),
    Mcp(Box<McpServer>),
}

/// By the source's own names. The error says why one cannot be a tool.
type Operations = IndexMap<String, Result<Tool, String>>;

pub fn member_name(set: &str, own_name: &str) -> String {
    made_plain(&format!("{set}_{}", made_plain(own_name)))
}

impl Set {
    pub fn chooses(&self, own_name: &str) -> bool {
        // A slip of spelling must not let in what was to be kept out.
        let loosely = |name: &str| name.to_lowercase().replace(['-', '_', '.'], "");
        let is_excluded =
            |pattern: &String| matches(pattern, own_name) || matches(&loosely(pattern), &loosely(own_name));
        (self.include.is_empty() || self.include.iter().any(|pattern| matches(pattern, own_name)))
            && !self.exclude.iter().any(is_excluded)
    }

    /// Those of its names and patterns that match none of the source's.
    pub fn misnamed<'n>(&self, known: impl Iterator<Item = &'n String> + Clone) -> impl Iterator<Item = KeyError> {
        let lists = [("include", &self.include), ("exclude", &self.exclude)];
        let patterns = lists.into_iter().flat_map(|(key, list)| list.iter().map(move |pattern| (key, pattern)));
        patterns.chain(self.tools.keys().map(|name| ("tools", name))).filter_map(move |(key, pattern)| {
            let advice = || suggestion(pattern, known.clone().take(5000).map(String::as_str));
            (!known.clone().any(|name| matches(pattern, name)))
                .then(|| (key, format!("`{pattern}` matches nothing. {}", advice())))
        })
    }

    fn fixed_for(&self, own_name: Option<&str>) -> Fixed {
        let own = own_name.and_then(|name| self.tools.get(name));
        let values = [&self.each].into_iter().chain(own).flat_map(|settings| &settings.with);
        values.map(|(key, value)| (made_plain(key), value.clone())).collect()
    }

    fn configure(&self, tool: &mut Tool, set: &str, own_name: Option<&str>) {
        let own = own_name.and_then(|name| self.tools.get(name));
        let about = self.each.description.iter().chain([&tool.description]).map(String::as_str);
        let description = Vec::from_iter(about).join("\n").trim().to_owned();
        self.each.apply_to(tool);
        (tool.description, tool.set) = (description, Some(set.into()));
        // The set's review covers the members that write.
        if own.and_then(|own| own.effect).unwrap_or(tool.effect()) == Effect::Read {
            tool.review = None;
        }
        own.iter().for_each(|own| own.apply_to(tool));
    }

    /// Each with the source's own name for it, unless it stands for all that an MCP server may offer.
    fn expand(
        &mut self,
        name: &str,
        credentials: &IndexMap<String, Credential>,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Vec<(Option<String>, Tool)>, KeyError> {
        for settings in [&mut self.each].into_iter().chain(self.tools.values_mut()) {
            hiding::resolve_fields(&mut settings.with, environment);
        }
        if let Some(unchosen) = self.tools.keys().find(|own_name| !self.chooses(own_name) || own_name.contains('*')) {
            return Err((
                "tools",
                format!("`{unchosen}` must be the name of one tool that `include` and `exclude` let in."),
            ));
        }
        let mut members = match &self.kind {
            SetKind::Openapi(api) => self.fixed_members(api.operations(self, credentials, environment, folder)?)?,
            SetKind::Catalogue(choice) => self.fixed_members(choice.operations(self, environment)?)?,
            SetKind::Mcp(server) => self.named_members(server.completed(environment, folder)?)?,
        };
        members.iter_mut().for_each(|(own_name, tool)| self.configure(tool, name, own_name.as_deref()));
        Ok(members)
    }

    fn fixed_members(&mut self, operations: Operations) -> Result<Vec<(Option<String>, Tool)>, KeyError> {
        let (mut members, mut keys) = (Vec::new(), IndexMap::new());
        for (own_name, operation) in operations {
            let with_fixed = operation.and_then(|tool| {
                let parameters = tool.kind.expressions().flat_map(Expression::parameters).collect();
                Ok((without_ways_round(self.fixed_for(Some(&own_name)), parameters)?, tool))
            });
            match with_fixed {
                Err(cause) if self.include.contains(&own_name) || self.tools.contains_key(&own_name) => {
                    return Err(("include", format!("{own_name} cannot be a tool, because {cause}.")));
                }
                Err(cause) => self.left_out.push(format!("{own_name} is left out, because {cause}.")),
                Ok((fixed, mut tool)) => {
                    keys.insert(own_name.clone(), tool.kind.argument_keys());
                    if let ToolKind::Http(http) = &mut tool.kind {
                        http.fix(&fixed).map_err(|cause| ("with", cause))?;
                    }
                    members.push((Some(own_name), tool));
                }
            }
        }
        match self.misspelt_value(&keys) {
            Some(cause) => Err(("with", cause)),
            None if members.is_empty() => {
                Err(("kind", format!("this gives no tool. {}", self.left_out.join(" ")).trim().into()))
            }
            None => Ok(members),
        }
    }

    /// It would leave to the model what was meant to be fixed. `keys` are those of each member's arguments.
    fn misspelt_value(&self, keys: &IndexMap<String, Vec<String>>) -> Option<String> {
        let among = |settings: &Settings, known: Vec<&String>| {
            let key = settings.with.keys().find(|key| !known.contains(&&made_plain(key)))?;
            Some(format!("there is no argument `{key}`. {}", suggestion(key, known.into_iter().map(String::as_str))))
        };
        let mut own =
            self.tools.iter().filter_map(|(name, settings)| among(settings, keys.get(name)?.iter().collect()));
        among(&self.each, keys.values().flatten().collect()).or_else(|| own.next())
    }
}

/// A name that is fixed must not be the model's inside another argument. If the member has the name itself, such an
/// argument is left out where it may be.
fn without_ways_round(fixed: Fixed, parameters: Vec<&Parameter>) -> Result<Fixed, String> {
    let mut left_out = Fixed::new();
    for Parameter { key, schema, default, .. } in
        parameters.iter().filter(|parameter| !fixed.contains_key(&parameter.key))
    {
        for name in fixed.keys().filter(|name| schema.as_ref().is_some_and(|schema| schemas::has_field(schema, name))) {
            if default.is_none() || parameters.iter().all(|other| other.key != *name) {
                return Err(format!("`{name}` is inside its `{key}`, where it cannot be fixed"));
            }
            left_out.insert(key.clone(), Shape::Constant(Json::Null));
        }
    }
    Ok(fixed.into_iter().chain(left_out).collect())
}

/// Where a set's requests go, without a `/` at its end.
fn base_of(written: &Template, environment: &Environment) -> Result<Template, KeyError> {
    let mut base = written.clone();
    hiding::resolve_url(&mut base, environment);
    base.parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    if let Some(Part::Text(end)) = base.parts.last_mut() {
        end.truncate(end.trim_end_matches('/').len());
    }
    let start =
        HttpTool { url: base.clone(), ..HttpTool::default() }.fixed_start().map_err(|cause| ("base_url", cause))?;
    match base.expressions().next().is_some() || start.query().is_some() {
        true => Err(("base_url", "this must be a fixed address with no query.".into())),
        false => Ok(base),
    }
}

impl ToolKind {
    fn argument_keys(&self) -> Vec<String> {
        self.expressions().flat_map(Expression::parameters).map(|parameter| parameter.key.clone()).collect()
    }
}

impl Config {
    /// Adds the members to the tools, and puts them wherever a list names their set.
    pub(super) fn expand_sets(&mut self, folder: &Path, environment: &Environment, document: &mut Document) {
        for (name, set) in &mut self.sets {
            let members = set.expand(name, &self.credentials, environment, folder);
            for (own_name, tool) in
                members.map_err(|(key, cause)| document.report(&["tools", name, key], cause)).unwrap_or_default()
            {
                let member = own_name.as_ref().map_or(name.clone(), |own_name| member_name(name, own_name));
                if self.tools.insert(member.clone(), tool).is_some() {
                    document.report(
                        &["tools", name],
                        format!("two tools would be named {member}. Rename or `exclude` one."),
                    );
                }
                own_name.into_iter().for_each(|own_name| document.add_member(&member, name, own_name));
                set.members.push(member);
            }
        }
        let lists = self
            .agents
            .values_mut()
            .map(|agent| &mut agent.tools)
            .chain(self.tools.values_mut().map(|tool| &mut tool.overlaps));
        for names in lists {
            *names = names
                .drain(..)
                .flat_map(|name| self.sets.get(&name).map_or(vec![name], |set| set.members.clone()))
                .collect();
        }
    }
}
