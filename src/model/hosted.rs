//! Models that are reached over HTTP.

use super::dialect::Dialect;
use super::failure::Fault;
use super::frames::Frames;
use super::request::Writer;
use super::{Answer, Draft, Model, ModelError, Prompt, Show, Tokens};
use crate::config::{ModelConfig, Provider};
use crate::domain::{Reasoning, Step, sha256};
use async_trait::async_trait;
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, StopReason, StreamEnd, ToolChoice};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::json;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// Built on first use, because loading the system's certificates would slow every start.
pub(super) type SharedClient = Arc<OnceLock<Result<Client, String>>>;

pub(super) struct Hosted {
    name: String,
    dialect: Dialect,
    client: SharedClient,
    target: ServiceTarget,
    options: ChatOptions,
    timeout: Duration,
    sees_images: bool,
    caches: bool,
}

impl Hosted {
    pub fn new(name: &str, config: &ModelConfig, client: SharedClient) -> Self {
        let dialect = Dialect::of(config);
        // The library would send `qwen-max` as `qwen` with maximal reasoning. It gets a name with no such ending
        // to choose its defaults by, and the request gets the real one. Gemini's is in the address.
        let ending = if dialect.format == AdapterKind::Gemini { "" } else { "-as-named" };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(dialect.base_url(config)),
            // The library insists on a key, which a local server ignores.
            auth: AuthData::from_single(config.api_key.as_ref().map_or("none", |key| key.expose())),
            model: ModelIden::new(dialect.format, format!("{}{ending}", dialect.model)),
        };
        Self {
            name: name.into(),
            client,
            target,
            options: options(config, &dialect),
            timeout: config.timeout,
            sees_images: config.images.unwrap_or(dialect.sees_images()),
            caches: config.prompt_caching,
            dialect,
        }
    }

    /// Which models take images, and which schemas a provider can enforce, only shows when one is refused.
    async fn negotiate(
        &self,
        prompt: &Prompt<'_>,
        mut options: ChatOptions,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        let has_images = prompt.exchanges.iter().any(|exchange| !exchange.images.is_empty());
        let mut writer = Writer {
            name: &self.name,
            dialect: &self.dialect,
            shows_images: self.sees_images && has_images,
            marks_cache: self.caches && self.dialect.provider == Provider::Anthropic,
        };
        loop {
            let error = match self.stream(writer.request(prompt), options.clone(), show).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let (cause, is_refused) = (error.cause.to_lowercase(), error.fault == Fault::BadRequest);
            let is_about = |words: &[&str]| words.iter().any(|word| cause.contains(word));
            let is_about_images = is_about(&["image", "vision", "multimodal", "must be a string"]);
            let left_out = match () {
                () if writer.shows_images && is_about_images => {
                    writer.shows_images = false;
                    "the images"
                }
                () if is_refused
                    && is_about(&["schema", "format", "json"])
                    && options.response_format.take().is_some() =>
                {
                    "the output's schema"
                }
                () => return Err(error),
            };
            tracing::warn!("The model {} refused {left_out}, and is asked again without.", self.name);
        }
    }

    async fn stream(&self, request: ChatRequest, options: ChatOptions, show: Show<'_>) -> Result<Answer, ModelError> {
        let (format, frames) = (self.dialect.format, Arc::new(Mutex::new(Frames::default())));
        let collector = frames.clone();
        let options = options.with_raw_frame_fn(move |_, frame| {
            collector.lock().unwrap_or_else(PoisonError::into_inner).read(format, frame.data);
        });
        let collected = || std::mem::take(&mut *frames.lock().unwrap_or_else(PoisonError::into_inner));
        let failure = |error| match collected().block_reason {
            Some(reason) => ModelError::new(Fault::BadRequest, format!("the model blocked the prompt: {reason}")),
            None => ModelError::of(error, self.dialect.provider),
        };
        let client = self.client.get_or_init(build_client).as_ref();
        let client = client.map_err(|cause| ModelError::new(Fault::Lasting, cause))?;
        let mut stream =
            client.exec_chat_stream(self.target.clone(), request, Some(&options)).await.map_err(failure)?.stream;
        while let Some(event) = stream.next().await {
            match event.map_err(failure)? {
                ChatStreamEvent::Chunk(chunk) => show(Draft::More(chunk.content)),
                // The library also ends a stream that was cut, but then without a reason.
                ChatStreamEvent::End(end) if end.captured_stop_reason.is_some() || format == AdapterKind::OpenAI => {
                    return answer(end, collected());
                }
                _ => {}
            }
        }
        Err(ModelError::new(Fault::Temporary, "the model's answer broke off before its end").costing(None))
    }
}

#[async_trait]
impl Model for Hosted {
    async fn answer(
        &self,
        prompt: &Prompt<'_>,
        patience: Option<Duration>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        let (mut options, has_tools) = (self.options.clone(), !prompt.tools.is_empty());
        options.stream_header_timeout = patience;
        if prompt.must_answer && has_tools && self.dialect.format != AdapterKind::OpenAI {
            options.tool_choice = Some(ToolChoice::None);
        }
        let may_call_tools = has_tools && !(prompt.must_answer && self.dialect.format == AdapterKind::OpenAI);
        options.response_format = prompt.format.and_then(|schema| self.dialect.native_format(schema, may_call_tools));
        if self.caches && self.dialect.provider.is_openai() {
            options.prompt_cache_key = Some(sha256(&prompt.system[..prompt.stable])[..32].into());
        }
        let answer = tokio::time::timeout(self.timeout, self.negotiate(prompt, options, show)).await;
        answer.map_err(|_| {
            ModelError::new(Fault::Lasting, format!("the model took longer than {:?}", self.timeout)).costing(None)
        })?
    }
}

fn options(config: &ModelConfig, dialect: &Dialect) -> ChatOptions {
    let Dialect { provider, format, model } = dialect;
    let mut options = ChatOptions::default()
        // Mistral always counts tokens, and refuses to be asked to.
        .with_capture_usage(*provider != Provider::Mistral)
        .with_capture_content(true)
        .with_capture_reasoning_content(dialect.may_think());
    (options.temperature, options.max_tokens) = (config.temperature, config.max_tokens);
    let mut body = if *format == AdapterKind::Gemini { json!({}) } else { json!({ "model": model }) };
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
    options.with_extra_body(body)
}

fn build_client() -> Result<Client, String> {
    let http = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        // A redirect would take a key in a header such as `x-api-key` to another host.
        .redirect(reqwest::redirect::Policy::none())
        .build();
    let http = http.map_err(|error| format!("no HTTP client: {error:?}"))?;
    Client::builder().with_reqwest(http).build().map_err(|error| error.to_string())
}

fn answer(end: StreamEnd, mut frames: Frames) -> Result<Answer, ModelError> {
    let tokens = frames.tokens.or(end.captured_usage.and_then(tokens_of));
    let mut step = Step { tool_uses: frames.tool_uses(), ..Step::default() };
    for part in end.captured_content.into_iter().flatten() {
        match part {
            ContentPart::Text(text) => step.text += &text,
            ContentPart::ReasoningContent(text) => step.reasoning.push(Reasoning::Text(text)),
            ContentPart::ThoughtSignature(signature) => step.reasoning.push(Reasoning::Signature(signature)),
            ContentPart::Custom(block) => step.reasoning.push(Reasoning::Block(block.data)),
            _ => {}
        }
    }
    step.reasoning.extend(frames.reasoning_details.into_iter().map(Reasoning::Block));
    // Chat Completions servers give their reasoning unsigned, and some refuse a history without it.
    if step.reasoning.is_empty() {
        step.reasoning.extend(end.captured_reasoning_content.map(Reasoning::Text));
    }
    let is_usable = step.tool_uses.is_empty() && !step.text.trim().is_empty();
    let cause = match end.captured_stop_reason {
        Some(StopReason::MaxTokens(_)) if !is_usable => {
            "the model ran out of tokens before it had finished. Raise `max_tokens`."
        }
        Some(StopReason::ContentFilter(_)) if !is_usable => "the provider's content filter stopped the answer",
        _ => return Ok(Answer { step, tokens }),
    };
    Err(ModelError::new(Fault::BadRequest, cause).costing(tokens))
}

fn tokens_of(usage: genai::chat::Usage) -> Option<Tokens> {
    let count = |count: Option<i32>| count.and_then(|count| count.try_into().ok()).unwrap_or(0);
    let details = usage.prompt_tokens_details.unwrap_or_default();
    let (input, total) = (count(Some(usage.prompt_tokens?)), count(usage.total_tokens));
    Some(Tokens {
        input,
        cached: count(details.cached_tokens),
        cache_written: count(details.cache_creation_tokens),
        output: count(usage.completion_tokens).max(total.saturating_sub(input)),
    })
}
