//! What a set says about each of its members, or about one.

use crate::config::{Rule, Tool, values};
use crate::domain::Effect;
use crate::template::Fixed;
use serde::Deserialize;
use std::time::Duration;

/// The keys of [`Tool`], and `with`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(super) description: Option<String>,
    pub(super) effect: Option<Effect>,
    review: Option<String>,
    pub rules: Vec<Rule>,
    untrusted: Option<bool>,
    overlaps: Vec<String>,
    idempotent: Option<bool>,
    #[serde(deserialize_with = "values::optional_duration")]
    timeout: Option<Duration>,
    require_verified: Option<bool>,
    lookups: Vec<String>,
    follow_ups: Vec<String>,
    unique_by: Vec<String>,
    #[serde(deserialize_with = "values::optional_duration")]
    unique_for: Option<Duration>,
    pub(super) with: Fixed,
}

impl Settings {
    /// A value replaces the tool's and a list adds to it. These rules come first.
    pub(super) fn apply_to(&self, tool: &mut Tool) {
        fn replace<T: Clone>(old: &mut T, new: &Option<T>) {
            new.iter().for_each(|new| old.clone_from(new));
        }
        replace(&mut tool.description, &self.description);
        replace(&mut tool.idempotent, &self.idempotent);
        replace(&mut tool.timeout, &self.timeout);
        replace(&mut tool.require_verified, &self.require_verified);
        tool.effect = self.effect.or(tool.effect);
        tool.review = self.review.clone().or(tool.review.take());
        tool.untrusted = self.untrusted.or(tool.untrusted);
        tool.unique_for = self.unique_for.or(tool.unique_for);
        tool.rules.splice(..0, self.rules.clone());
        tool.overlaps.extend(self.overlaps.clone());
        tool.lookups.extend(self.lookups.clone());
        tool.follow_ups.extend(self.follow_ups.clone());
        tool.unique_by.extend(self.unique_by.clone());
    }

    pub(super) fn needs_known_arguments(&self) -> bool {
        [&self.lookups, &self.follow_ups, &self.unique_by].iter().any(|list| !list.is_empty())
    }
}
