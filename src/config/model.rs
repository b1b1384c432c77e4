//! `[models]`, and the rules file of the `scripted` provider.

use super::values::{self, Amount};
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
    /// For OpenAI and Azure, which have two.
    pub api: Option<Api>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// For one whole answer.
    #[serde(default = "values::five_minutes", deserialize_with = "values::duration")]
    pub timeout: Duration,
    /// How often a request that may work the next time is repeated.
    #[serde(default = "twice")]
    pub retries: u8,
    pub prices: Option<Prices>,
    /// Whether it is sent the images that users attach.
    pub images: Option<bool>,
    #[serde(default = "values::yes")]
    pub prompt_caching: bool,
    /// Added to the body of each request.
    #[serde(default)]
    pub extra: serde_json::Map<String, serde_json::Value>,
    pub script: Option<PathBuf>,
    /// The contents of `script`.
    #[serde(skip)]
    pub rules: Vec<ScriptRule>,
}

fn twice() -> u8 {
    2
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    Azure,
    Anthropic,
    Gemini,
    Mistral,
    Groq,
    Deepseek,
    Qwen,
    Xai,
    Openrouter,
    Ollama,
    OpenaiCompatible,
    Scripted,
}

impl Provider {
    pub fn usual_url(self) -> Option<&'static str> {
        Some(match self {
            Self::Openai => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta",
            Self::Mistral => "https://api.mistral.ai/v1",
            Self::Groq => "https://api.groq.com/openai/v1",
            Self::Deepseek => "https://api.deepseek.com/v1",
            Self::Qwen => "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            Self::Xai => "https://api.x.ai/v1",
            Self::Openrouter => "https://openrouter.ai/api/v1",
            Self::Ollama => "http://127.0.0.1:11434/v1",
            Self::Azure | Self::OpenaiCompatible | Self::Scripted => return None,
        })
    }

    pub fn is_openai(self) -> bool {
        matches!(self, Self::Openai | Self::Azure)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Responses,
    Chat,
}

/// For a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: Amount,
    pub output: Amount,
    /// For input that is read from the provider's cache, and input that is written to it. Both default to `input`.
    pub cached_input: Option<Amount>,
    pub cache_write: Option<Amount>,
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
