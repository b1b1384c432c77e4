//! A prompt as one provider takes it, whichever models wrote its history.

use super::Prompt;
use super::dialect::Dialect;
use crate::config::Provider;
use crate::domain::text::{LONGEST_NAME, is_name_character};
use crate::domain::{Exchange, Reasoning, Step, ToolUse, sha256};
use genai::adapter::AdapterKind;
use genai::chat::{
    Binary, CacheControl, ChatMessage, ChatRequest, ContentPart, MessageContent, Tool, ToolCall, ToolResponse,
};
use std::collections::HashSet;

const UNSEEN: &str = "\n[You cannot see the attached images. Say so if it matters.]";
/// What Gemini takes for a call that it did not make itself.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Writer<'a> {
    /// The model's name under `[models]`.
    pub name: &'a str,
    pub dialect: &'a Dialect,
    /// The first exchange whose images are sent.
    pub images_from: usize,
    pub marks_cache: bool,
}

impl Writer<'_> {
    pub fn request(&self, prompt: &Prompt) -> ChatRequest {
        let format = self.dialect.format;
        let tools = prompt.tools.iter().map(|spec| {
            let tool =
                Tool::new(spec.name.as_str()).with_description(&spec.description).with_schema(spec.schema.clone());
            // Responses would otherwise make optional arguments required.
            if format == AdapterKind::OpenAIResp { tool.with_strict(false) } else { tool }
        });
        let mut request = ChatRequest::new(self.system(prompt));
        request.tools = self.dialect.sends_tools(prompt).then(|| tools.collect());

        let (needs_reasoning, mut ids) = (self.needs_reasoning(prompt), HashSet::new());
        for (index, exchange) in prompt.exchanges.iter().enumerate() {
            request.messages.push(Self::user(exchange, index >= self.images_from));
            for step in &exchange.steps {
                let calls = Vec::from_iter(step.tool_uses.iter().map(|tool_use| self.call(tool_use, &mut ids)));
                let after = after(step, &calls);
                request.messages.extend([self.assistant(step, calls, needs_reasoning)].into_iter().chain(after));
            }
        }
        request
    }

    fn system(&self, prompt: &Prompt) -> Vec<ChatMessage> {
        let (stable, rest) = prompt.system.split_at(if self.marks_cache { prompt.stable } else { 0 });
        let message = |text: &str| (!text.trim().is_empty()).then(|| ChatMessage::system(text));
        let cached = message(stable).map(|message| message.with_options(CacheControl::Ephemeral));
        cached.into_iter().chain(message(rest)).collect()
    }

    fn user(Exchange { user, images, .. }: &Exchange, shows_images: bool) -> ChatMessage {
        let shown = images.iter().filter(|_| shows_images).filter_map(|image| {
            Some(ContentPart::Binary(Binary::from_base64(&image.media_type, image.base64.clone()?, None)))
        });
        let mut parts = Vec::from_iter(shown);
        parts.insert(0, ContentPart::Text(format!("{user}{}", if parts.len() < images.len() { UNSEEN } else { "" })));
        ChatMessage::user(MessageContent::from_parts(parts))
    }

    /// A model refuses reasoning that it has not signed itself.
    fn own_reasoning<'s>(&self, step: &'s Step) -> &'s [Reasoning] {
        let is_refused = matches!(step.reasoning[..], [Reasoning::Text(_)]) && !self.dialect.takes_plain_reasoning();
        if step.model.as_deref() == Some(self.name) && !is_refused { &step.reasoning } else { &[] }
    }

    /// A server that gives reasoning may insist on some with every step, even one that its model did not write.
    fn needs_reasoning(&self, prompt: &Prompt) -> bool {
        let mut steps = prompt.exchanges.iter().flat_map(|exchange| &exchange.steps);
        self.dialect.provider == Provider::Deepseek
            || steps.any(|step| matches!(self.own_reasoning(step), [Reasoning::Text(_)]))
    }

    fn assistant(&self, step: &Step, mut calls: Vec<ToolCall>, needs_reasoning: bool) -> ChatMessage {
        let own = self.own_reasoning(step);
        let filler = (needs_reasoning && own.is_empty()).then(|| Reasoning::Text("…".into()));
        let reasoning = own.iter().cloned().chain(filler).map(|reasoning| match reasoning {
            Reasoning::Text(text) => ContentPart::ReasoningContent(text),
            Reasoning::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Reasoning::Block(block) => ContentPart::from_custom(block, None),
        });
        if let Some(first) = calls.first_mut().filter(|_| self.dialect.format == AdapterKind::Gemini) {
            let signed = |reasoning: &Reasoning| {
                if let Reasoning::Signature(own) = reasoning { Some(own.clone()) } else { None }
            };
            let foreign = self.dialect.needs_call_signatures().then(|| FOREIGN_SIGNATURE.into());
            first.thought_signatures = own.iter().find_map(signed).or(foreign).map(|signature| vec![signature]);
        }
        let text = (!step.text.trim().is_empty()).then(|| ContentPart::Text(step.text.clone()));
        let parts = reasoning.chain(text).chain(calls.into_iter().map(ContentPart::ToolCall));
        ChatMessage::assistant(MessageContent::from_parts(Vec::from_iter(parts)))
    }

    /// Providers refuse a history with a malformed call in it, even one that their own model wrote. A new id
    /// depends only on what comes before it, so that it is the same in every request.
    fn call(&self, tool_use: &ToolUse, taken: &mut HashSet<String>) -> ToolCall {
        let mut id = tool_use.id.clone();
        while !self.dialect.takes_call_id(&id) || !taken.insert(id.clone()) {
            id = sha256(&id)[..9].into();
        }
        let name: String = tool_use.name.chars().filter(|&c| is_name_character(c)).take(LONGEST_NAME).collect();
        ToolCall {
            call_id: id,
            fn_name: if name.is_empty() { "unnamed".into() } else { name },
            fn_arguments: serde_json::Value::Object(serde_json::from_str(&tool_use.arguments).unwrap_or_default()),
            thought_signatures: None,
        }
    }
}

/// The results of a step's calls, and the remark on it. Mistral lets no user speak right after a result.
fn after(step: &Step, calls: &[ToolCall]) -> Option<ChatMessage> {
    let result = |(call, tool_use): (&ToolCall, &ToolUse)| {
        ToolResponse::new(&call.call_id, tool_use.result.clone().unwrap_or_default())
    };
    let mut results = Vec::from_iter(calls.iter().zip(&step.tool_uses).map(result));
    let Some(last) = results.last_mut() else { return step.remark.as_deref().map(ChatMessage::user) };
    last.content.extend(step.remark.iter().flat_map(|remark| ["\n\n", remark]));
    let parts = results.into_iter().map(ContentPart::ToolResponse);
    Some(ChatMessage::tool(MessageContent::from_parts(Vec::from_iter(parts))))
}
