//! Language models, behind one interface.

mod answer;
mod dialect;
mod failure;
mod frames;
mod hosted;
mod lineup;
mod ranking;
mod request;
mod scripted;

pub use lineup::{Lineup, Models};
pub use ranking::{Rankers, RankingError};

use crate::domain::{Exchange, Step, tokens_in};
use async_trait::async_trait;
use failure::ModelError;
use serde::Serialize;
use std::time::Duration;

#[async_trait]
trait Model: Send + Sync {
    /// Gives the next step of the last exchange. It may give up if the model is silent for `patience`.
    async fn answer(
        &self,
        prompt: &Prompt<'_>,
        patience: Option<Duration>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError>;
}

struct Answer {
    step: Step,
    /// Some servers count none.
    tokens: Option<Tokens>,
}

/// As the provider has counted them.
#[derive(Clone, Copy, Debug, Default)]
struct Tokens {
    /// With those that were read from the cache or written to it.
    input: u32,
    cached: u32,
    cache_written: u32,
    output: u32,
}

/// Gets the answer as it is written.
pub type Show<'a> = &'a (dyn Fn(Draft) + Sync);

pub enum Draft {
    More(String),
    /// What has been written so far is not going to be the answer.
    Dropped,
}

#[derive(Clone, Copy, Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    /// How many bytes of `system` are the same for every run, and so worth caching.
    pub stable: usize,
    pub tools: &'a [ToolSpec],
    /// No tool may be called.
    pub must_answer: bool,
    /// Without its images, the model would make the answer up.
    pub needs_images: bool,
    /// The JSON Schema of the answer.
    pub format: Option<&'a serde_json::Value>,
    pub exchanges: &'a [Exchange],
}

impl Prompt<'_> {
    /// A rough count.
    fn tokens(&self) -> usize {
        const OF_AN_IMAGE: usize = 1000;
        let of_tools = self.tools.iter().map(|tool| tokens_in(&tool.description) + tool.schema_tokens);
        let of_exchanges =
            self.exchanges.iter().map(|exchange| exchange.tokens() + exchange.images.len() * OF_AN_IMAGE);
        tokens_in(self.system) + of_tools.chain(of_exchanges).sum::<usize>()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolSpec {
    name: String,
    description: String,
    schema: serde_json::Value,
    schema_tokens: usize,
}

impl ToolSpec {
    pub fn new(name: &str, description: &str, schema: serde_json::Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema_tokens: tokens_in(&schema.to_string()),
            schema,
        }
    }
}
