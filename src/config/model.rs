//! `[models]`, and the rules file of the `scripted` provider.

use super::values;
use crate::domain::Secret;
use crate::template::{Expression, Shape, Template};
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Duration;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub provider: Provider,
    #[serde(default)]
    pub model: String,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub base_url: Option<Url>,
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub api_key: Option<Secret>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// For one whole answer.
    #[serde(default = "five_minutes", deserialize_with = "values::duration")]
    pub timeout: Duration,
    pub script: Option<PathBuf>,
    /// The contents of `script`.
    #[serde(skip)]
    pub rules: Vec<ScriptRule>,
}

fn five_minutes() -> Duration {
    Duration::from_secs(300)
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    Anthropic,
    OpenaiCompatible,
    Scripted,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Script {
    pub rules: Vec<ScriptRule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptRule {
    /// Without it, the rule always matches.
    pub when: Option<Expression>,
    #[serde(default)]
    pub say: Template,
    pub call: Option<String>,
    pub with: Option<Shape>,
}
