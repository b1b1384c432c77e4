//! Models that are reached over HTTP: OpenAI (Responses), Anthropic, and servers that speak Chat Completions.

use super::frames::ToolUseFrames;
use super::{Model, ModelError, Prompt};
use crate::config::{ModelConfig, Provider};
use crate::domain::text::{LONGEST_NAME, is_name_character};
use crate::domain::{Exchange, Reasoning, Step, ToolUse, Usage};
use async_trait::async_trait;
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, MessageContent, StopReason, StreamEnd, Tool,
    ToolCall, ToolChoice, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// Built on first use, because loading the system's certificates would slow every start.
pub(super) type SharedClient = Arc<OnceLock<Result<Client, String>>>;

pub(super) struct Hosted {
    client: SharedClient,
    target: ServiceTarget,
    options: ChatOptions,
    timeout: Duration,
}

impl Hosted {
    pub fn new(config: &ModelConfig, client: SharedClient) -> Self {
        let (format, usual_url) = match config.provider {
            Provider::Anthropic => (AdapterKind::Anthropic, "https://api.anthropic.com/v1"),
            Provider::Openai => (AdapterKind::OpenAIResp, "https://api.openai.com/v1"),
            Provider::OpenaiCompatible | Provider::Scripted => (AdapterKind::OpenAI, ""),
        };
        let base_url = config.base_url.as_ref().map_or(usual_url, |url| url.as_str());
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(format!("{}/", base_url.trim_end_matches('/'))),
            // The library insists on a key, which a local server ignores.
            auth: AuthData::from_single(config.api_key.as_ref().map_or("none", |key| key.expose())),
            model: ModelIden::new(format, format!("{}-as-named", config.model)),
        };
        let mut options = ChatOptions::default()
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_reasoning_content(true);
        (options.temperature, options.max_tokens) = (config.temperature, config.max_tokens);
        // The library would send `qwen-max` as `qwen` with maximal reasoning. It gets a name with no such ending
        // to choose its defaults by, and the request gets the real one.
        options.extra_body = Some(serde_json::json!({ "model": config.model }));
        Self { client, target, options, timeout: config.timeout }
    }

    async fn stream(&self, prompt: &Prompt<'_>, on_text: &(dyn Fn(String) + Sync)) -> Result<Step, ModelError> {
        let format = self.target.model.adapter_kind;
        let frames = Arc::new(Mutex::new(ToolUseFrames::default()));
        let collector = frames.clone();
        let mut options = self.options.clone().with_raw_frame_fn(move |_, frame| {
            collector.lock().unwrap_or_else(PoisonError::into_inner).read(format, frame.data);
        });
        let mut request = request(prompt, format);
        match (prompt.must_answer && request.tools.is_some(), format) {
            (false, _) => {}
            // Some of these servers ignore `tool_choice`.
            (true, AdapterKind::OpenAI) => request.tools = None,
            // Signed reasoning is only valid with the tools that it was written under.
            (true, _) => options.tool_choice = Some(ToolChoice::None),
        }

        let client = self.client.get_or_init(build_client).as_ref().map_err(ModelError::lasting)?;
        let mut stream = client.exec_chat_stream(self.target.clone(), request, Some(&options)).await?.stream;
        while let Some(event) = stream.next().await {
            match event? {
                ChatStreamEvent::Chunk(chunk) => on_text(chunk.content),
                // The library also ends a Responses stream that was cut, but then without a reason.
                ChatStreamEvent::End(end) if end.captured_stop_reason.is_some() || format == AdapterKind::OpenAI => {
                    return step(end, frames.lock().unwrap_or_else(PoisonError::into_inner).take());
                }
                _ => {}
            }
        }
        Err(ModelError::temporary("the model's answer broke off before its end"))
    }
}

#[async_trait]
impl Model for Hosted {
    async fn answer(&self, prompt: &Prompt<'_>, on_text: &(dyn Fn(String) + Sync)) -> Result<Step, ModelError> {
        let answer = tokio::time::timeout(self.timeout, self.stream(prompt, on_text)).await;
        answer.map_err(|_| ModelError::lasting(format!("the model took longer than {:?}", self.timeout)))?
    }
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

fn request(prompt: &Prompt, format: AdapterKind) -> ChatRequest {
    let tools = prompt.tools.iter().map(|spec| {
        let tool = Tool::new(spec.name.as_str()).with_description(&spec.description).with_schema(spec.schema.clone());
        // Responses would otherwise make optional arguments required.
        if format == AdapterKind::OpenAIResp { tool.with_strict(false) } else { tool }
    });
    let mut steps = prompt.exchanges.iter().flat_map(|exchange| &exchange.steps);
    let has_reasoned =
        format == AdapterKind::OpenAI && steps.any(|step| matches!(step.reasoning[..], [Reasoning::Text(_)]));
    let mut request =
        ChatRequest::new(prompt.exchanges.iter().flat_map(|exchange| messages(exchange, has_reasoned)).collect());
    request.system = Some(prompt.system.to_owned()).filter(|system| !system.is_empty());
    request.tools = Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
    request
}

/// A server that gives reasoning may insist on some with every step, even one that its model did not write.
fn messages(exchange: &Exchange, needs_reasoning: bool) -> Vec<ChatMessage> {
    let mut messages = vec![ChatMessage::user(exchange.user.as_str())];
    for step in &exchange.steps {
        let filler = (needs_reasoning && step.reasoning.is_empty()).then(|| Reasoning::Text("…".into()));
        let reasoning = step.reasoning.iter().cloned().chain(filler).map(|reasoning| match reasoning {
            Reasoning::Text(text) => ContentPart::ReasoningContent(text),
            Reasoning::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Reasoning::Block(block) => ContentPart::from_custom(block, None),
        });
        let text = (!step.text.trim().is_empty()).then(|| ContentPart::Text(step.text.clone()));
        let calls = step.tool_uses.iter().map(|tool_use| ContentPart::ToolCall(replayed(tool_use)));
        messages.push(ChatMessage::assistant(MessageContent::from_parts(
            reasoning.chain(text).chain(calls).collect::<Vec<_>>(),
        )));

        let result = |tool_use: &ToolUse| ToolResponse::new(&tool_use.id, tool_use.result.clone().unwrap_or_default());
        let results: Vec<_> = step.tool_uses.iter().map(result).map(ContentPart::ToolResponse).collect();
        if !results.is_empty() {
            messages.push(ChatMessage::tool(MessageContent::from_parts(results)));
        }
    }
    messages
}

/// Providers refuse a history with a malformed call in it, even one that their own model wrote.
fn replayed(tool_use: &ToolUse) -> ToolCall {
    let name: String = tool_use.name.chars().filter(|&c| is_name_character(c)).take(LONGEST_NAME).collect();
    ToolCall {
        call_id: tool_use.id.clone(),
        fn_name: if name.is_empty() { "unnamed".into() } else { name },
        fn_arguments: serde_json::Value::Object(serde_json::from_str(&tool_use.arguments).unwrap_or_default()),
        thought_signatures: None,
    }
}

fn step(end: StreamEnd, tool_uses: Vec<ToolUse>) -> Result<Step, ModelError> {
    let was_cut = matches!(end.captured_stop_reason, Some(StopReason::MaxTokens(_) | StopReason::ContentFilter(_)));
    if was_cut && !tool_uses.is_empty() {
        return Err(ModelError::lasting(
            "the model was cut off in a tool call, which was not run. Raise `max_tokens`.",
        ));
    }
    let usage = end.captured_usage.map(|usage| Usage {
        input_tokens: usage.prompt_tokens.unwrap_or(0),
        output_tokens: usage.completion_tokens.unwrap_or(0),
    });
    let mut step = Step { tool_uses, usage, ..Step::default() };
    for part in end.captured_content.into_iter().flatten() {
        match part {
            ContentPart::Text(text) => step.text += &text,
            ContentPart::ReasoningContent(text) => step.reasoning.push(Reasoning::Text(text)),
            ContentPart::ThoughtSignature(signature) => step.reasoning.push(Reasoning::Signature(signature)),
            ContentPart::Custom(block) => step.reasoning.push(Reasoning::Block(block.data)),
            _ => {}
        }
    }
    // Chat Completions servers give their reasoning unsigned, and some refuse a history without it.
    if step.reasoning.is_empty() {
        step.reasoning.extend(end.captured_reasoning_content.map(Reasoning::Text));
    }
    Ok(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn once_a_server_has_reasoned_a_step_that_staff_wrote_has_reasoning_too() {
        let steps_with_reasoning = |reasoning| {
            let steps = [Step { reasoning, ..Step::saying("Hello.") }, Step::saying("dana: Hi.")];
            let exchanges = steps.map(|step| Exchange { user: "hi".into(), steps: vec![step] });
            let request = request(
                &Prompt { system: "", exchanges: &exchanges, tools: &[], must_answer: false },
                AdapterKind::OpenAI,
            );
            let parts = request.messages.iter().flat_map(|message| message.content.parts());
            parts.filter(|part| matches!(part, ContentPart::ReasoningContent(_))).count()
        };
        assert_eq!(steps_with_reasoning(vec![Reasoning::Text("Hm.".into())]), 2);
        assert_eq!(steps_with_reasoning(Vec::new()), 0);
    }
}
