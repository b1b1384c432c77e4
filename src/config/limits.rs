//! An agent's `limits`: rates, pending approvals and budgets.

use super::values::Amount;
use crate::domain::Usage;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use std::num::{NonZeroU32, NonZeroU64};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub messages_a_minute: NonZeroU32,
    pub pending_per_user: NonZeroU32,
    pub pending_per_conversation: NonZeroU32,
    pub image_megabytes_a_day: NonZeroU32,
    tokens_per_run: NonZeroU64,
    tokens_per_user_a_day: NonZeroU64,
    tokens_a_day: NonZeroU64,
    cost_per_run: Option<Amount>,
    cost_per_user_a_day: Option<Amount>,
    cost_a_day: Option<Amount>,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("no default is zero");
        Self {
            messages_a_minute: count(30),
            pending_per_user: count(10),
            pending_per_conversation: count(10),
            image_megabytes_a_day: count(1000),
            tokens_per_run: count(250_000).into(),
            tokens_per_user_a_day: count(1_000_000).into(),
            tokens_a_day: count(10_000_000).into(),
            cost_per_run: None,
            cost_per_user_a_day: None,
            cost_a_day: None,
        }
    }
}

pub struct Budget {
    /// How its keys end.
    scope: &'static str,
    tokens: NonZeroU64,
    cost: Option<Amount>,
}

impl Budget {
    /// The setting that `usage` has reached, if it has reached one.
    pub fn spent_by(&self, usage: Usage) -> Option<String> {
        let Self { scope, tokens, cost } = self;
        let by_cost = cost.filter(|cost| usage.money() >= cost.0).map(|cost| format!("cost_{scope} = {}", cost.0));
        by_cost.or((usage.tokens().unsigned_abs() >= tokens.get()).then(|| format!("tokens_{scope} = {tokens}")))
    }
}

impl Limits {
    pub fn for_run(&self) -> Budget {
        Budget { scope: "per_run", tokens: self.tokens_per_run, cost: self.cost_per_run }
    }

    pub fn for_user(&self) -> Budget {
        Budget { scope: "per_user_a_day", tokens: self.tokens_per_user_a_day, cost: self.cost_per_user_a_day }
    }

    pub fn for_agent(&self) -> Budget {
        Budget { scope: "a_day", tokens: self.tokens_a_day, cost: self.cost_a_day }
    }

    pub(super) fn has_costs(&self) -> bool {
        self.cost_per_run.or(self.cost_per_user_a_day).or(self.cost_a_day).is_some()
    }
}

pub(super) fn usual() -> Option<Limits> {
    Some(Limits::default())
}

pub(super) fn word_or_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Limits>, D::Error> {
    struct WordOrTable;

    impl<'de> Visitor<'de> for WordOrTable {
        type Value = Option<Limits>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("\"none\", or a table such as { pending_per_user = 3 }")
        }

        fn visit_str<E: Error>(self, word: &str) -> Result<Self::Value, E> {
            match word {
                "none" => Ok(None),
                "default" => Ok(usual()),
                _ => Err(E::invalid_value(Unexpected::Str(word), &self)),
            }
        }

        fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Self::Value, M::Error> {
            Limits::deserialize(MapAccessDeserializer::new(table)).map(Some)
        }
    }

    deserializer.deserialize_any(WordOrTable)
}
