//! What the widget shows when a page loads.

use super::follower::{defused, markdown_of};
use super::visitor::Visitor;
use crate::agent::{Speaker, chat_log};
use crate::domain::text::markdown_escaped;
use crate::domain::{Given, Object, Origin};
use crate::memory;
use crate::web::problem::Problem;
use serde_json::{Value, json};

/// A visitor who has yet to write here is shown what n8n has left in an external memory.
pub(super) async fn of(Visitor { web, origin, key }: &Visitor) -> Result<Vec<Value>, Problem> {
    let (gate, lines) = (&web.gate, chat_log(&web.gate, &origin.conversation).await?.lines);
    let (settings, mut origin) =
        (&gate.config.agents[&origin.agent].memory, Origin { session: key.expose().into(), ..origin.clone() });
    if !lines.is_empty()
        || settings.store.is_none()
        || memory::choose(&gate.config, &mut origin, &Given::of(Object::new())).await.is_err()
    {
        return Ok(lines.iter().map(|line| message(line.speaker, markdown_of(line))).collect());
    }
    let exchanges = gate.memory.latest(&origin, settings, settings.window).await?.exchanges;
    let pairs = exchanges.iter().flat_map(|exchange| {
        let answer = exchange.steps.last().filter(|step| step.tool_uses.is_empty());
        [
            Some(message(Speaker::User, markdown_escaped(&exchange.user))),
            answer.map(|step| message(Speaker::Agent, defused(&step.text, ""))),
        ]
    });
    Ok(pairs.flatten().collect())
}

fn message(speaker: Speaker, markdown: String) -> Value {
    let class = if speaker == Speaker::User { "HumanMessage" } else { "AIMessage" };
    json!({ "lc": 1, "type": "constructor", "id": ["langchain_core", "messages", class], "kwargs": { "content": markdown } })
}
