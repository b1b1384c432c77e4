//! What a tool, a lookup or a follow-up does when it runs.

use super::{HandoffTool, Hosts, HttpTool, SqlTool, hours};
use crate::domain::{Effect, Json};
use crate::template::{Environment, Expression, Parameter, ParameterType, Template};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    Http(Box<HttpTool>),
    Sql(SqlTool),
    /// Saves something about the user for later conversations.
    Note(NoSettings),
    Calculator(NoSettings),
    Datetime(#[serde(skip_serializing)] DatetimeTool),
    /// Lets the model write down its reasoning, and does nothing.
    Think(NoSettings),
    Agent(AgentTool),
    Handoff(#[serde(skip_serializing)] HandoffTool),
    /// See [`super::Tool::final_answer`].
    #[serde(skip_deserializing)]
    Answer,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatetimeTool {
    /// For a call that names none.
    #[serde(deserialize_with = "hours::zone")]
    pub zone: TimeZone,
}

/// `kind = "agent"`: gives another agent a task, and returns its answer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentTool {
    pub agent: String,
}

/// The key at fault, and what is wrong with it.
pub(super) type KeyError = (&'static str, String);

impl ToolKind {
    pub(super) fn usual_effect(&self) -> Effect {
        match self {
            Self::Http(http) if http.method.is_safe() => Effect::Read,
            // What a sub-agent does passes the gate call by call.
            Self::Handoff(_) | Self::Agent(_) => Effect::Read,
            Self::Calculator(_) | Self::Datetime(_) | Self::Think(_) => Effect::Read,
            _ => Effect::Write,
        }
    }

    /// Whether it is a request to another system, and not something that Countersign does itself.
    pub fn is_request(&self) -> bool {
        matches!(self, Self::Http(_) | Self::Sql(_))
    }

    pub fn agent(&self) -> Option<&str> {
        if let Self::Agent(tool) = self { Some(&tool.agent) } else { None }
    }

    pub fn hosts(&self) -> Option<&Hosts> {
        if let Self::Http(http) = self { http.hosts.as_ref() } else { None }
    }

    pub fn credential(&self) -> Option<&String> {
        if let Self::Http(http) = self { http.credential.as_ref() } else { None }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Http(http) => http.templates(),
            Self::Sql(sql) => sql.params.values().flat_map(|shape| shape.templates()).collect(),
            _ => Vec::new(),
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.templates().into_iter().flat_map(Template::expressions)
    }

    /// The arguments of a kind that has no templates.
    pub(super) fn own_parameters(&self) -> Vec<Parameter> {
        let described: &[_] = match self {
            Self::Http(_) | Self::Sql(_) => &[],
            Self::Note(_) => &[("note", "One fact, in a sentence that makes sense on its own")],
            Self::Handoff(_) => {
                &[("summary", "What the user needs and what has been tried, for the person who takes over")]
            }
            Self::Agent(_) => &[("task", "What it is to do, with every detail that it needs: it cannot see this chat")],
            Self::Calculator(_) => {
                &[("expression", "Such as round(19.99 * 3 * 1.19 * 100) / 100, with no units, commas or %")]
            }
            Self::Datetime(_) => &[
                ("time", "Such as 2030-01-31 or 2030-01-31T09:30. Leave it out for now"),
                ("zone", "The zone that `time` and `until` are in, such as Europe/Berlin"),
                ("add", "What to add, such as `3 days 2 hours` or `-1 month`"),
                ("to_zone", "The zone to convert to"),
                ("until", "Another time, or `now`, to get the span up to it"),
            ],
            Self::Think(_) => &[("thought", "Your reasoning. Nothing happens with it")],
            Self::Answer => &[("answer", "")],
        };
        let default = matches!(self, Self::Datetime(_)).then(|| Json::String(String::new()));
        let parameter = |&(key, description): &(&str, &str)| Parameter {
            key: key.into(),
            description: description.into(),
            kind: ParameterType::String,
            default: default.clone(),
        };
        described.iter().map(parameter).collect()
    }

    /// The names under which a card can show the values that the config supplies.
    pub(super) fn fixed_names(&self) -> Vec<String> {
        match self {
            Self::Http(http) => http.field_names(),
            Self::Sql(sql) => sql.params.keys().cloned().collect(),
            Self::Answer => vec!["question".into()],
            _ => Vec::new(),
        }
    }

    /// Resolves variables and paths.
    pub(super) fn complete(&mut self, environment: &Environment, folder: &Path) -> Result<(), KeyError> {
        match self {
            Self::Http(http) => http.complete(environment),
            Self::Sql(sql) => sql.complete(environment, folder),
            _ => Ok(()),
        }
    }
}
