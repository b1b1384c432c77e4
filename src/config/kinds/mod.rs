//! What a tool, a lookup or a follow-up does when it runs.

mod http;
mod knowledge;
mod sending;
mod sql;
mod statement;
mod workflow;

pub use http::{HttpTool, Method};
pub use knowledge::Knowledge;
pub use sending::{EmailTool, MessageTool};
pub use sql::{ClickhouseTool, Sql, SqlDatabase, SqlTool};
pub use statement::Statement;
pub use workflow::{Workflow, WorkflowStep};

use super::{HandoffTool, Hosts, McpTool, hours};
use crate::domain::{Effect, Json};
use crate::template::{Environment, Expression, Parameter, ParameterType, Shape, Template};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ToolKind {
    Http(Box<HttpTool>),
    Sql(Box<SqlTool>),
    Clickhouse(Box<ClickhouseTool>),
    Email(Box<EmailTool>),
    Message(Box<MessageTool>),
    Workflow(Box<Workflow>),
    Knowledge(Box<Knowledge>),
    /// A member of a [`super::Set`].
    #[serde(skip_deserializing)]
    Mcp(Box<McpTool>),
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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatetimeTool {
    /// For a call that names none.
    #[serde(deserialize_with = "hours::zone")]
    pub zone: TimeZone,
}

/// `kind = "agent"`: gives another agent a task, and returns its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
            _ if let Some(sql) = self.sql() => sql.usual_effect(),
            // What a sub-agent or a workflow does passes the gate call by call.
            Self::Handoff(_) | Self::Agent(_) | Self::Workflow(_) => Effect::Read,
            Self::Calculator(_) | Self::Datetime(_) | Self::Think(_) | Self::Knowledge(_) => Effect::Read,
            _ => Effect::Write,
        }
    }

    /// Whether it is a request to another system, and not something that Countersign does itself.
    pub fn is_request(&self) -> bool {
        self.can_read() || self.channel().is_some()
    }

    /// Whether it is a request that `effect` may call a read.
    pub fn can_read(&self) -> bool {
        matches!(self, Self::Http(_) | Self::Mcp(_)) || self.sql().is_some()
    }

    pub fn mcp(&self) -> Option<&McpTool> {
        if let Self::Mcp(tool) = self { Some(tool) } else { None }
    }

    pub fn knowledge(&self) -> Option<&Knowledge> {
        if let Self::Knowledge(knowledge) = self { Some(knowledge) } else { None }
    }

    pub fn workflow(&self) -> Option<&Workflow> {
        if let Self::Workflow(workflow) = self { Some(workflow) } else { None }
    }

    pub fn sql(&self) -> Option<Sql<'_>> {
        match self {
            Self::Sql(tool) => Some(tool.sql()),
            Self::Clickhouse(tool) => Some(tool.sql()),
            _ => None,
        }
    }

    /// The one that it sends through.
    pub fn channel(&self) -> Option<&String> {
        match self {
            Self::Email(email) => Some(&email.channel),
            Self::Message(message) => Some(&message.channel),
            _ => None,
        }
    }

    /// The values of a kind that is no more than a list of them.
    pub fn fields(&self) -> Vec<(&str, &Shape)> {
        let table = match self {
            Self::Email(email) => return email.fields(),
            Self::Message(message) => return message.fields(),
            Self::Workflow(workflow) => Some(&workflow.inputs),
            Self::Mcp(tool) => Some(&tool.arguments),
            _ => self.sql().map(|sql| sql.params),
        };
        table.into_iter().flatten().map(|(name, shape)| (name.as_str(), shape)).collect()
    }

    pub fn agent(&self) -> Option<&str> {
        if let Self::Agent(tool) = self { Some(&tool.agent) } else { None }
    }

    pub fn hosts(&self) -> Option<&Hosts> {
        if let Self::Http(http) = self { http.hosts.as_ref() } else { None }
    }

    pub fn credential(&self) -> Option<&String> {
        match self {
            Self::Http(http) => http.credential.as_ref(),
            Self::Clickhouse(clickhouse) => clickhouse.credential.as_ref(),
            Self::Mcp(tool) => tool.server.credential.as_ref(),
            _ => None,
        }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Http(http) => http.templates(),
            Self::Knowledge(knowledge) => knowledge.within.iter().flatten().collect(),
            Self::Mcp(tool) => {
                tool.arguments.values().flat_map(Shape::templates).chain(tool.server.templates()).collect()
            }
            _ if let Some(sql) = self.sql() => sql.templates(),
            _ => self.fields().into_iter().flat_map(|(_, shape)| shape.templates()).collect(),
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.templates().into_iter().flat_map(Template::expressions)
    }

    /// The arguments that a kind has without any `$fromAI`.
    pub(super) fn own_parameters(&self) -> Vec<Parameter> {
        let described: &[_] = match self {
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
            Self::Knowledge(_) => &[("query", "What to look for: a question, or the words that its answer would have")],
            Self::Think(_) => &[("thought", "Your reasoning. Nothing happens with it")],
            Self::Answer => &[("answer", "")],
            _ => &[],
        };
        let default = matches!(self, Self::Datetime(_)).then(|| Json::String(String::new()));
        let parameter = |&(key, description): &(&str, &str)| Parameter {
            key: key.into(),
            description: description.into(),
            kind: ParameterType::String,
            default: default.clone(),
            schema: None,
        };
        described.iter().map(parameter).collect()
    }

    /// The names under which a card can show the values that the config supplies.
    pub(super) fn fixed_names(&self) -> Vec<String> {
        match self {
            Self::Http(http) => http.field_names(),
            Self::Answer => vec!["question".into()],
            Self::Knowledge(_) => vec!["within".into()],
            _ => self.fields().into_iter().map(|(name, _)| name.into()).collect(),
        }
    }

    /// Resolves variables and paths.
    pub(super) fn complete(&mut self, environment: &Environment, folder: &Path) -> Result<(), KeyError> {
        match self {
            Self::Http(http) => http.complete(environment)?,
            Self::Sql(sql) => sql.complete(environment, folder)?,
            Self::Clickhouse(clickhouse) => clickhouse.complete(environment)?,
            Self::Workflow(workflow) => workflow.complete(environment)?,
            Self::Knowledge(knowledge) => knowledge.complete(environment, folder)?,
            Self::Email(email) => email.complete(environment),
            Self::Message(message) => message.complete(environment),
            _ => {}
        }
        Ok(())
    }
}
