//! From the end of a stream to a step.

use super::failure::Fault;
use super::frames::Frames;
use super::{Answer, ModelError, Tokens};
use crate::domain::{Reasoning, Step};
use genai::chat::{ContentPart, StopReason, StreamEnd};

/// Some servers leave a model's reasoning at the start of its text, between these.
pub(super) const THOUGHTS: [&str; 2] = ["<think>", "</think>"];
const CUT_OFF: &str = " […]";

pub(super) fn answer(end: StreamEnd, mut frames: Frames) -> Result<Answer, ModelError> {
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
    if step.text.trim_start().starts_with(THOUGHTS[0]) {
        step.text = step.text.split_once(THOUGHTS[1]).map_or("", |(_, answer)| answer.trim_start()).into();
    }
    let is_usable = step.tool_uses.is_empty() && !step.text.trim().is_empty();
    let cause = match end.captured_stop_reason {
        Some(StopReason::MaxTokens(_)) if !is_usable => {
            "the model ran out of tokens before it had finished. Raise `max_tokens`."
        }
        Some(StopReason::ContentFilter(_)) if !is_usable => "the provider's content filter stopped the answer",
        Some(StopReason::MaxTokens(reason) | StopReason::ContentFilter(reason)) => {
            tracing::warn!("A model's answer was cut off by `max_tokens` or a content filter ({reason}).");
            step.text += CUT_OFF;
            return Ok(Answer { step, tokens });
        }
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
