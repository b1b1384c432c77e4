//! `[tools]`: what every kind of tool has in common.

use super::{HttpTool, SqlTool, values};
use crate::domain::{Effect, sha256};
use crate::template::{Environment, Expression, Parameter, Template};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::Duration;

/// The keys of [`Tool`]. Any other key of a tool's table belongs to its kind.
pub(super) const COMMON_KEYS: [&str; 6] = ["description", "effect", "review", "rules", "idempotent", "timeout"];

#[derive(Debug, Deserialize)]
pub struct Tool {
    pub kind: ToolKind,
    pub description: String,
    effect: Option<Effect>,
    pub review: Option<String>,
    #[serde(default)]
    pub rules: Vec<Rule>,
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
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub when: Expression,
    /// `allow`, `deny` or the name of a review.
    pub then: String,
}

impl Rule {
    pub const ALLOW: &str = "allow";
    pub const DENY: &str = "deny";

    /// The review that `then` names, if it names one.
    pub fn review(&self) -> Option<&str> {
        Some(self.then.as_str()).filter(|then| ![Self::ALLOW, Self::DENY].contains(then))
    }
}

/// The key at fault, and what is wrong with it.
pub(super) type KeyError = (&'static str, String);

impl Tool {
    pub fn effect(&self) -> Effect {
        self.effect.unwrap_or(match &self.kind {
            ToolKind::Http(http) if http.method.is_safe() => Effect::Read,
            ToolKind::Http(_) | ToolKind::Sql(_) => Effect::Write,
        })
    }

    pub fn templates(&self) -> Vec<&Template> {
        match &self.kind {
            ToolKind::Http(http) => http.templates(),
            ToolKind::Sql(sql) => sql.params.values().flat_map(|shape| shape.templates()).collect(),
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
        }
        self.parameters = self.gather_parameters().map_err(|cause| ("kind", cause))?;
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
