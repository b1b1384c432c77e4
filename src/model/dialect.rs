//! What each provider takes and refuses.

use super::Prompt;
use crate::config::{Api, ModelConfig, Provider};
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatResponseFormat, JsonSchemaDialect, JsonSpec, sanitize_json_schema};
use serde_json::{Value, json};

pub(super) struct Dialect {
    pub provider: Provider,
    /// One of `OpenAI` (Chat Completions), `OpenAIResp`, `Anthropic` and `Gemini`.
    pub format: AdapterKind,
    /// As the provider names it.
    pub model: String,
}

impl Dialect {
    pub fn of(config: &ModelConfig) -> Self {
        let (format, model) = match config.provider {
            Provider::Anthropic => (AdapterKind::Anthropic, &*config.model),
            Provider::Gemini => (AdapterKind::Gemini, config.model.trim_start_matches("models/")),
            Provider::Openai | Provider::Azure if config.api != Some(Api::Chat) => {
                (AdapterKind::OpenAIResp, &*config.model)
            }
            _ => (AdapterKind::OpenAI, &*config.model),
        };
        Self { provider: config.provider, format, model: model.into() }
    }

    /// Azure's portal and Ollama both show their address without the path.
    pub fn base_url(&self, config: &ModelConfig) -> String {
        let Some(mut url) = config.base_url.clone() else {
            return format!("{}/", self.provider.usual_url().unwrap_or_default());
        };
        // Vendors' examples show the whole address.
        let path = url.path().trim_end_matches('/');
        let base = ["/chat/completions", "/responses", "/messages"].iter().find_map(|end| path.strip_suffix(end));
        let path = match (self.provider, base.unwrap_or(path)) {
            (Provider::Azure, "") => "/openai/v1",
            (Provider::Ollama, "") => "/v1",
            (_, path) => path,
        };
        url.set_path(&format!("{path}/"));
        url.into()
    }

    /// Those that are the same for every request.
    pub fn options(&self, config: &ModelConfig) -> ChatOptions {
        let Self { provider, format, model } = self;
        // Mistral always counts tokens, and refuses to be asked to.
        let mut options =
            ChatOptions::default().with_capture_usage(*provider != Provider::Mistral).with_capture_content(true);
        (options.temperature, options.max_tokens) = (config.temperature, config.max_tokens);
        let mut body = match format {
            AdapterKind::Gemini => json!({}),
            // The library would ask for a summary of the reasoning, which only verified organisations may.
            AdapterKind::OpenAIResp => json!({ "model": model, "reasoning": null }),
            _ => json!({ "model": model }),
        };
        if let Some(most) = options.max_tokens.take_if(|_| provider.is_openai() && *format == AdapterKind::OpenAI) {
            body["max_completion_tokens"] = most.into();
        }
        // The others cache without being asked.
        let is_claude =
            *provider == Provider::Anthropic || (*provider == Provider::Openrouter && model.starts_with("anthropic/"));
        if config.prompt_caching && is_claude {
            body["cache_control"] = json!({ "type": "ephemeral" });
        }
        config.extra.iter().for_each(|(key, value)| body[key] = value.clone());
        // It replaces the library's, where Gemini takes these two.
        if let Some(Value::Object(generation)) = body.get_mut("generationConfig") {
            generation.extend(config.temperature.map(|temperature| ("temperature".into(), temperature.into())));
            generation.extend(config.max_tokens.map(|most| ("maxOutputTokens".into(), most.into())));
        }
        options.with_extra_body(body)
    }

    /// Some servers of Chat Completions ignore `tool_choice`, so the last pass has no tools. With the other formats,
    /// signed reasoning is only valid beside the same tools.
    pub fn sends_tools(&self, prompt: &Prompt) -> bool {
        !(prompt.tools.is_empty() || (prompt.must_answer && self.format == AdapterKind::OpenAI))
    }

    pub fn sees_images(&self) -> bool {
        self.provider != Provider::Deepseek
    }

    pub fn takes_call_id(&self, id: &str) -> bool {
        match self.provider {
            Provider::Mistral => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            _ => id.len() <= 40 && crate::domain::text::is_plain_name(id),
        }
    }

    /// Whether unsigned reasoning can be sent back, as `reasoning_content`.
    pub fn takes_plain_reasoning(&self) -> bool {
        use Provider::{Deepseek, Ollama, OpenaiCompatible, Qwen, Xai};
        matches!(self.provider, Deepseek | Ollama | OpenaiCompatible | Qwen | Xai)
    }

    /// From the third on, Gemini wants a signature on the first call of each step.
    pub fn needs_call_signatures(&self) -> bool {
        self.provider == Provider::Gemini && !["gemini-1", "gemini-2"].iter().any(|old| self.model.starts_with(old))
    }

    /// Gemini refuses to be asked for the thoughts of a model that has none.
    pub fn may_think(&self) -> bool {
        self.provider != Provider::Gemini
            || !["gemini-1", "gemini-2.0", "gemma"].iter().any(|old| self.model.starts_with(old))
    }

    /// How the provider itself can hold an answer to `schema`, if it can.
    pub fn native_format(&self, schema: &Value, may_call_tools: bool) -> Option<ChatResponseFormat> {
        // The others refuse a format beside tools, or enforce it so that no tool can be called.
        let has_both = self.provider.is_openai() || self.provider == Provider::Anthropic;
        if schema["type"] != "object" || (may_call_tools && !has_both) {
            return None;
        }
        // OpenAI's strict mode would make optional fields required, and the model would have to invent them.
        let as_sent = |dialect| requirements(&sanitize_json_schema(schema, dialect));
        let stays_itself = as_sent(JsonSchemaDialect::OpenAiStrict) == as_sent(JsonSchemaDialect::AnthropicStructured);
        match (self.format, self.provider) {
            (_, Provider::Deepseek | Provider::Qwen | Provider::Groq) => Some(ChatResponseFormat::JsonMode),
            (AdapterKind::OpenAI | AdapterKind::OpenAIResp, _) if !stays_itself => None,
            // Both close every object, so one whose fields are not listed could only be empty.
            (AdapterKind::OpenAI | AdapterKind::OpenAIResp | AdapterKind::Anthropic, _) if has_free_object(schema) => {
                None
            }
            _ => Some(JsonSpec::new("output", schema.clone()).into()),
        }
    }
}

fn parts_of(schema: &Value) -> Vec<&Value> {
    let inner =
        schema.as_array().into_iter().flatten().chain(schema.as_object().into_iter().flat_map(|map| map.values()));
    [schema].into_iter().chain(inner.flat_map(parts_of)).collect()
}

/// How many fields are required, at every depth.
fn requirements(schema: &Value) -> usize {
    parts_of(schema).iter().filter_map(|part| part["required"].as_array()).map(Vec::len).sum()
}

fn has_free_object(schema: &Value) -> bool {
    parts_of(schema).iter().any(|part| part["type"] == "object" && part["properties"].is_null())
}
