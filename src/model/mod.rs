//! Language models, behind one interface.

mod failure;
mod frames;
mod hosted;
mod scripted;

pub use failure::ModelError;

use crate::config::{Config, Provider};
use crate::domain::{Exchange, Step};
use async_trait::async_trait;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Arc;

#[async_trait]
pub trait Model: Send + Sync {
    /// Gives the next step of the last exchange. `on_text` gets its text as it is written.
    async fn answer(&self, prompt: &Prompt<'_>, on_text: &(dyn Fn(String) + Sync)) -> Result<Step, ModelError>;
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// No tool may be called.
    pub must_answer: bool,
    pub exchanges: &'a [Exchange],
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: serde_json::Value,
}

/// The config's models, by name.
pub fn models(config: &Arc<Config>) -> HashMap<String, Box<dyn Model>> {
    let client = Arc::default();
    let build = |name: &String, provider| -> Box<dyn Model> {
        match provider {
            Provider::Scripted => Box::new(scripted::Scripted::new(&config.models[name].rules)),
            _ => Box::new(hosted::Hosted::new(&config.models[name], Arc::clone(&client))),
        }
    };
    config.models.iter().map(|(name, model)| (name.clone(), build(name, model.provider))).collect()
}
