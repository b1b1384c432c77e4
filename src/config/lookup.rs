//! `[lookups]`: reads that Countersign makes itself, so that facts come from their source and not from the model.

use super::{Config, ToolKind, values};
use crate::domain::Effect;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The keys of [`Lookup`]. Any other key of its table belongs to its kind.
pub(super) const LOOKUP_KEYS: &[&str] = &["effect", "timeout", "optional", "many", "show", "untrusted"];

/// What is serialised is part of the definition of each tool that lists it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lookup {
    pub kind: ToolKind,
    /// Only needed to say that a POST reads.
    #[serde(skip_serializing)]
    pub effect: Option<Effect>,
    #[serde(default = "ten_seconds", deserialize_with = "values::duration", skip_serializing)]
    pub timeout: Duration,
    /// Finding nothing gives null, and does not refuse the call.
    #[serde(default)]
    pub optional: bool,
    /// A statement gives all its rows, and not exactly one.
    #[serde(default)]
    pub many: bool,
    /// The fields that a card shows, or that an agent is told. Without it, all.
    #[serde(skip_serializing)]
    pub show: Option<Vec<String>>,
    /// For an agent's lookup: anyone may have written what it finds.
    #[serde(default, skip_serializing)]
    pub untrusted: bool,
}

fn ten_seconds() -> Duration {
    Duration::from_secs(10)
}

impl Lookup {
    pub fn shows(&self, field: &str) -> bool {
        self.show.as_ref().is_none_or(|shown| shown.iter().any(|name| name == field))
    }
}

impl Config {
    pub fn shows_fact(&self, lookup: &str, field: &str) -> bool {
        self.lookups.get(lookup).is_some_and(|lookup| lookup.shows(field))
    }
}
