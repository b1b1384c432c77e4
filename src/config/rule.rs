//! `rules`, of one tool or shared by several, and the `[allowances]` that limit what they let through.

use super::{Tool, values};
use crate::template::Expression;
use serde::Deserialize;
use std::num::NonZeroU32;
use std::time::Duration;
use wildmatch::WildMatch;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// For a shared rule: names, in which `*` stands for anything.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Without it, the rule always matches.
    pub when: Option<Expression>,
    /// `allow`, `deny` or the name of a review.
    pub then: String,
    /// Shown on the card, or told to the model after a denial.
    pub because: Option<String>,
    #[serde(default)]
    pub allowances: Vec<String>,
}

impl Rule {
    pub const ALLOW: &str = "allow";
    pub const DENY: &str = "deny";

    /// The review that `then` names, if it names one.
    pub fn review(&self) -> Option<&str> {
        Some(self.then.as_str()).filter(|then| ![Self::ALLOW, Self::DENY].contains(then))
    }

    pub fn condition(&self) -> &str {
        self.when.as_ref().map_or("true", Expression::source)
    }

    pub fn always_matches(&self) -> bool {
        self.condition() == "true"
    }

    pub(super) fn is_shared_with(&self, name: &str, tool: &Tool) -> bool {
        self.tools.iter().any(|pattern| tool.is_named_by(name, pattern))
    }
}

impl Tool {
    /// The name of a set covers its members.
    pub(super) fn is_named_by(&self, name: &str, pattern: &str) -> bool {
        matches(pattern, name) || self.set.as_ref().is_some_and(|set| matches(pattern, set))
    }
}

pub(super) fn matches(pattern: &str, tool: &str) -> bool {
    WildMatch::new(pattern).matches(tool)
}

/// A rolling limit on the calls that run unreviewed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// Whose allowance a call is counted against. Without it, the requester's.
    pub per: Option<Expression>,
    #[serde(deserialize_with = "values::duration")]
    pub within: Duration,
    pub calls: Option<NonZeroU32>,
    /// What a call adds toward `total`.
    pub amount: Option<Expression>,
    pub total: Option<f64>,
}

impl Allowance {
    /// Amounts are added up as whole millionths, in which 0.1 and 0.2 make exactly 0.3. `None` if it is out of range.
    pub fn millionths(amount: f64) -> Option<i64> {
        (0.0..=1e12).contains(&amount).then(|| (amount * 1e6).round() as i64)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.per.iter().chain(&self.amount)
    }

    /// Such as "3 calls or a total of 100 within 1d".
    pub fn summary(&self) -> String {
        let calls = self.calls.map(|calls| format!("{calls} call{}", if calls.get() == 1 { "" } else { "s" }));
        let limits: Vec<_> = calls.into_iter().chain(self.total.map(|total| format!("a total of {total}"))).collect();
        format!("{} within {}", limits.join(" or "), crate::domain::text::duration(self.within))
    }
}
