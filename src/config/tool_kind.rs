//! What a tool, a lookup or a follow-up does when it runs.

use super::{HandoffTool, HttpTool, SqlTool};
use crate::domain::Effect;
use crate::template::{Environment, Expression, Parameter, ParameterType, Template};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    Http(HttpTool),
    Sql(SqlTool),
    Note(NoteTool),
    Agent(AgentTool),
    Handoff(#[serde(skip_serializing)] HandoffTool),
    /// See [`super::Tool::final_answer`].
    #[serde(skip_deserializing)]
    Answer,
}

/// `kind = "note"`: saves something about the user for later conversations. It has no settings.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoteTool {}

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

    /// The one argument of a kind that has no templates.
    pub(super) fn own_parameter(&self) -> Option<Parameter> {
        let (key, description) = match self {
            Self::Http(_) | Self::Sql(_) => return None,
            Self::Note(_) => ("note", "One fact, in a sentence that makes sense on its own"),
            Self::Handoff(_) => {
                ("summary", "What the user needs and what has been tried, for the person who takes over")
            }
            Self::Agent(_) => ("task", "What it is to do, with every detail that it needs: it cannot see this chat"),
            Self::Answer => ("answer", ""),
        };
        Some(Parameter { key: key.into(), description: description.into(), kind: ParameterType::String, default: None })
    }

    /// The names under which a card can show the values that the config supplies.
    pub(super) fn fixed_names(&self) -> Vec<String> {
        match self {
            Self::Http(http) => http.field_names(),
            Self::Sql(sql) => sql.params.keys().cloned().collect(),
            Self::Answer => vec!["question".into()],
            Self::Note(_) | Self::Handoff(_) | Self::Agent(_) => Vec::new(),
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
