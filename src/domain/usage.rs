//! What requests to models have taken: tokens, money and time.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub requests: i64,
    /// The cached ones included.
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    /// In billionths of the currency of the configured prices, so that sums are exact.
    pub cost: i64,
    pub milliseconds: i64,
}

impl Usage {
    pub const BILLION: f64 = 1e9;

    pub fn tokens(&self) -> i64 {
        self.input_tokens + self.output_tokens
    }

    /// In the currency of the configured prices.
    pub fn money(&self) -> f64 {
        self.cost as f64 / Self::BILLION
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            input_tokens: self.input_tokens + other.input_tokens,
            cached_tokens: self.cached_tokens + other.cached_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            cost: self.cost + other.cost,
            milliseconds: self.milliseconds + other.milliseconds,
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), std::ops::Add::add)
    }
}

/// One request, and the name under `[models]` that it went to.
#[derive(Clone, Debug)]
pub struct Charge {
    pub model: String,
    pub usage: Usage,
}

/// A rough count, for where no provider gives one.
pub fn tokens_in(text: &str) -> usize {
    text.len().div_ceil(4)
}
