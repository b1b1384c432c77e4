//! Which history each agent uses for a message.

use crate::config::{Agent, Config};
use crate::domain::text::is_longer;
use crate::domain::{Given, MemoryKey, Origin, Requester, sha256};
use crate::template::{Engine, Scope};
use serde_json::json;

/// In characters: the width of n8n's column.
const LONGEST_KEY: usize = 255;

/// Fills in what depends on the agents that a message can reach. The error is for whoever set them up.
pub async fn choose(config: &Config, origin: &mut Origin, given: &Given) -> Result<(), String> {
    for (name, agent) in config.team_of(&origin.agent) {
        let key = key_of(name, agent, origin, given).await;
        let key = key.map_err(|cause| format!("The memory key of {name} cannot be built: {cause}."))?;
        origin.memories.extend(key.map(|key| (name.clone(), key)));
        origin.is_metered |= agent.limits.is_some();
    }
    Ok(())
}

async fn key_of(
    name: &str,
    Agent { memory, .. }: &Agent,
    origin: &Origin,
    given: &Given,
) -> Result<Option<MemoryKey>, String> {
    let Some(template) = memory.key.clone() else {
        let fitting = |key: String| if is_longer(&key, LONGEST_KEY) { sha256(key) } else { key };
        return Ok(memory.store.clone().map(|store| MemoryKey::chosen(Some(store), fitting(origin.usual_key(name)))));
    };
    // Only what the server or a trusted client has set.
    let user = Requester { name: None, language: None, ..origin.requester.clone() };
    let scope = Scope::default().with("$user", &user).with("$session", &origin.session);
    let scope = scope.with("$context", &given.context).with("$agent", &json!({ "name": name }));
    let key = Engine::run(scope, move |engine| template.render_key(engine)).await?;
    match is_longer(&key, LONGEST_KEY) || key.contains(char::is_control) {
        true => Err(format!("it has more than {LONGEST_KEY} characters, or a control character")),
        false => Ok(Some(MemoryKey::chosen(memory.store.clone(), key))),
    }
}
