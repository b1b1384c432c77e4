//! `[tools]`: what every kind of tool has in common.

use super::{HttpTool, Rule, SqlTool, values};
use crate::domain::{Effect, sha256};
use crate::template::{Environment, Expression, Parameter, ParameterType, Template};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

/// The keys of [`Tool`]. Any other key of a tool's table belongs to its kind.
pub(super) const COMMON_KEYS: [&str; 8] =
    ["description", "effect", "review", "rules", "untrusted", "overlaps", "idempotent", "timeout"];

#[derive(Debug, Deserialize)]
pub struct Tool {
    pub kind: ToolKind,
    pub description: String,
    effect: Option<Effect>,
    pub review: Option<String>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// Those of the config's `[[rules]]` that name this tool.
    #[serde(skip)]
    pub shared_rules: Vec<Rule>,
    /// Anyone may have written what it returns. If this is not set, only a web page counts as that.
    pub untrusted: Option<bool>,
    /// The reviewed tools with which this unreviewed one is meant to share a host, database or credential.
    #[serde(default)]
    pub overlaps: Vec<String>,
    /// Sending the same call twice does no more than sending it once.
    #[serde(default)]
    pub idempotent: bool,
    #[serde(default = "thirty_seconds", deserialize_with = "values::duration")]
    pub timeout: Duration,
    /// What the model fills in, gathered from the templates.
    #[serde(skip)]
    pub parameters: Vec<Parameter>,
    /// Changes with the target and the fixed values, but not with wording or the value of a secret.
    #[serde(skip)]
    pub definition: String,
}

fn thirty_seconds() -> Duration {
    Duration::from_secs(30)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    Http(HttpTool),
    Sql(SqlTool),
    Note(NoteTool),
    /// See [`Tool::final_answer`].
    #[serde(skip_deserializing)]
    Answer,
}

/// `kind = "note"`: saves something about the user for later conversations. It has no settings.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoteTool {}

/// The key at fault, and what is wrong with it.
pub(super) type KeyError = (&'static str, String);

impl Tool {
    /// An answer that needs a review is held as a call of this tool, so that every rule of the gate holds for it.
    pub fn final_answer() -> &'static Self {
        static TOOL: LazyLock<Tool> = LazyLock::new(|| Tool {
            kind: ToolKind::Answer,
            description: String::new(),
            effect: None,
            review: None,
            rules: Vec::new(),
            shared_rules: Vec::new(),
            untrusted: None,
            overlaps: Vec::new(),
            idempotent: true,
            timeout: thirty_seconds(),
            parameters: vec![text_parameter("answer", "")],
            definition: String::new(),
        });
        &TOOL
    }

    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.shared_rules.iter().chain(&self.rules)
    }

    /// All that the model is told about the tool in words.
    pub(super) fn descriptions(&self) -> Vec<&str> {
        [&self.description]
            .into_iter()
            .chain(self.parameters.iter().map(|p| &p.description))
            .map(String::as_str)
            .collect()
    }

    /// The names under which a card can show a value of this tool.
    pub(super) fn field_names(&self) -> Vec<String> {
        let fixed = match &self.kind {
            ToolKind::Http(http) => http.field_names(),
            ToolKind::Sql(sql) => sql.params.keys().cloned().collect(),
            ToolKind::Note(_) => Vec::new(),
            ToolKind::Answer => vec!["question".into()],
        };
        self.parameters.iter().map(|parameter| parameter.key.clone()).chain(fixed).collect()
    }

    pub fn effect(&self) -> Effect {
        self.effect.unwrap_or(match &self.kind {
            ToolKind::Http(http) if http.method.is_safe() => Effect::Read,
            _ => Effect::Write,
        })
    }

    pub fn templates(&self) -> Vec<&Template> {
        match &self.kind {
            ToolKind::Http(http) => http.templates(),
            ToolKind::Sql(sql) => sql.params.values().flat_map(|shape| shape.templates()).collect(),
            ToolKind::Note(_) | ToolKind::Answer => Vec::new(),
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.templates().into_iter().flat_map(Template::expressions)
    }

    /// Resolves variables and paths, and works out the fields that follow from the others.
    pub(super) fn complete(&mut self, environment: &Environment, folder: &Path) -> Result<(), KeyError> {
        match &mut self.kind {
            ToolKind::Http(http) => http.complete(environment)?,
            ToolKind::Sql(sql) => sql.complete(environment, folder)?,
            ToolKind::Note(_) if self.effect == Some(Effect::Read) => {
                return Err((
                    "effect",
                    "saving a note is a write. To leave it unreviewed, set `review = \"none\"`.".into(),
                ));
            }
            ToolKind::Note(_) => {
                self.parameters.push(text_parameter("note", "One fact, in a sentence that makes sense on its own"));
                self.idempotent = true;
            }
            ToolKind::Answer => {}
        }
        self.parameters.extend(self.gather_parameters().map_err(|cause| ("kind", cause))?);
        let mut definition = serde_json::json!([self.kind, self.effect()]);
        definition.sort_all_objects();
        self.definition = sha256(definition.to_string());
        Ok(())
    }

    fn gather_parameters(&self) -> Result<Vec<Parameter>, String> {
        let mut gathered = Vec::<Parameter>::new();
        for parameter in self.expressions().flat_map(Expression::parameters) {
            let meaning = |p: &Parameter| (p.description.clone(), p.kind, p.default.as_ref().map(ToString::to_string));
            match gathered.iter().find(|earlier| earlier.key == parameter.key) {
                None => gathered.push(parameter.clone()),
                Some(earlier) if meaning(earlier) == meaning(parameter) => {}
                Some(_) => {
                    return Err(format!("$fromAI('{}') is written in two ways. Make them the same.", parameter.key));
                }
            }
        }
        Ok(gathered)
    }
}

fn text_parameter(key: &str, description: &str) -> Parameter {
    Parameter { key: key.into(), description: description.into(), kind: ParameterType::String, default: None }
}
