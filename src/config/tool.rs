//! `[tools]` and `[follow_ups]`: what every kind of tool has in common.

use super::kinds::KeyError;
use super::{Config, Rule, ToolKind, values};
use crate::domain::{Effect, sha256};
use crate::template::{Expression, Parameter};
use serde::Deserialize;
use std::sync::LazyLock;
use std::time::Duration;

/// The keys of [`Tool`]. Any other key of a tool's table belongs to its kind.
pub(super) const TOOL_KEYS: &[&str] = &[
    "description",
    "effect",
    "review",
    "rules",
    "untrusted",
    "overlaps",
    "idempotent",
    "timeout",
    "require_verified",
    "lookups",
    "follow_ups",
    "unique_by",
    "unique_for",
];
/// A follow-up is gated by the tool that lists it.
pub(super) const FOLLOW_UP_KEYS: &[&str] = &["description", "idempotent", "timeout"];

#[derive(Clone, Debug, Deserialize)]
pub struct Tool {
    pub kind: ToolKind,
    pub description: String,
    pub(super) effect: Option<Effect>,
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
    #[serde(default)]
    pub require_verified: bool,
    #[serde(default)]
    pub lookups: Vec<String>,
    #[serde(default)]
    pub follow_ups: Vec<String>,
    /// The fields that make two calls the same action.
    #[serde(default)]
    pub unique_by: Vec<String>,
    /// How long after a success the same action is refused, and not just sent to review.
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub unique_for: Option<Duration>,
    /// The set that it is a member of.
    #[serde(skip)]
    pub set: Option<String>,
    /// What the model fills in, for the tool itself, its lookups and its follow-ups.
    #[serde(skip)]
    pub parameters: Vec<Parameter>,
    /// Changes with the target and the fixed values, but not with wording or the value of a secret.
    #[serde(skip)]
    pub definition: String,
}

fn thirty_seconds() -> Duration {
    Duration::from_secs(30)
}

impl Tool {
    /// An answer that needs a review is held as a call of this tool, so that every rule of the gate holds for it.
    pub fn final_answer() -> &'static Self {
        static TOOL: LazyLock<Tool> = LazyLock::new(|| Tool::plain(String::new(), ToolKind::Answer));
        &TOOL
    }

    /// With every default.
    pub(super) fn plain(description: String, kind: ToolKind) -> Self {
        static PLAIN: LazyLock<Tool> =
            LazyLock::new(|| toml::from_str("description = ''\nkind.note = {}").expect("a valid tool"));
        Self { description, parameters: kind.own_parameters(), kind, ..PLAIN.clone() }
    }

    /// Whether the config says so, whatever a result turns out to be.
    pub fn is_untrusted(&self) -> bool {
        self.untrusted == Some(true)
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
        self.parameters.iter().map(|parameter| parameter.key.clone()).chain(self.kind.fixed_names()).collect()
    }

    pub fn effect(&self) -> Effect {
        self.effect.unwrap_or(self.kind.usual_effect())
    }

    /// What Countersign does itself, it can safely do twice.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent || !self.kind.is_request()
    }
}

impl Config {
    pub fn follow_ups_of<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = (&'a String, &'a Tool)> {
        tool.follow_ups.iter().filter_map(|name| self.follow_ups.get_key_value(name))
    }

    /// Those of the tool itself, its lookups and its follow-ups.
    pub fn expressions_of<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = &'a Expression> {
        let lookups = tool.lookups.iter().filter_map(|name| self.lookups.get(name)).map(|lookup| &lookup.kind);
        let follow_ups = self.follow_ups_of(tool).map(|(_, follow_up)| &follow_up.kind);
        [&tool.kind].into_iter().chain(lookups).chain(follow_ups).flat_map(ToolKind::expressions)
    }

    pub fn parameters_of(&self, tool: &Tool) -> Result<Vec<Parameter>, String> {
        let mut parameters = tool.kind.own_parameters();
        let mut written = self.expressions_of(tool).flat_map(Expression::parameters);
        written.try_for_each(|parameter| add_parameter(&mut parameters, parameter)).map(|()| parameters)
    }

    /// A tool's `parameters` and `definition`. Its follow-ups must have theirs already.
    pub(super) fn derive(&self, tool: &Tool) -> Result<(Vec<Parameter>, String), KeyError> {
        let parameters = self.parameters_of(tool).map_err(|cause| ("kind", cause))?;
        let lookups = Vec::from_iter(tool.lookups.iter().map(|name| (name, self.lookups.get(name))));
        let follow_ups =
            Vec::from_iter(self.follow_ups_of(tool).map(|(name, follow_up)| (name, &follow_up.definition)));
        let kinds = [&tool.kind].into_iter().chain(lookups.iter().filter_map(|&(_, lookup)| Some(&lookup?.kind)));
        let accounts = Vec::from_iter(kinds.filter_map(|kind| self.credentials.get(kind.credential()?)));
        let mut definition =
            serde_json::json!([tool.kind, tool.effect(), lookups, follow_ups, tool.unique_by, accounts]);
        definition.sort_all_objects();
        Ok((parameters, sha256(definition.to_string())))
    }
}

/// A `$fromAI` with nothing but a key refers to the one that says more.
fn add_parameter(known: &mut Vec<Parameter>, new: &Parameter) -> Result<(), String> {
    match known.iter_mut().find(|known| known.key == new.key) {
        None => known.push(new.clone()),
        Some(known) if known.is_just_a_key() => *known = new.clone(),
        Some(known) if new.is_just_a_key() || format!("{known:?}") == format!("{new:?}") => {}
        Some(_) => {
            return Err(format!(
                "$fromAI('{}') is written in two ways. Describe it once, and elsewhere give only its key.",
                new.key
            ));
        }
    }
    Ok(())
}
