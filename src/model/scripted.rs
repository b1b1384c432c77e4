//! `provider = "scripted"`: rules in a file stand in for a model, at no cost.

use super::failure::Fault;
use super::{Answer, Draft, Model, ModelError, Prompt, Show, Tokens};
use crate::config::ScriptRule;
use crate::domain::{Exchange, Json, Step, ToolUse};
use crate::template::{Engine, Scope};
use async_trait::async_trait;
use std::sync::Arc;
use std::time::Duration;

pub(super) struct Scripted(Arc<[ScriptRule]>);

impl Scripted {
    pub fn new(rules: &[ScriptRule]) -> Self {
        Self(rules.into())
    }
}

#[async_trait]
impl Model for Scripted {
    async fn answer(&self, prompt: &Prompt<'_>, _: Option<Duration>, show: Show<'_>) -> Result<Answer, ModelError> {
        let failure = |cause| ModelError::new(Fault::BadRequest, format!("the script failed: {cause}"));
        let exchange = prompt.exchanges.last().ok_or_else(|| failure("there is no message to answer".into()))?;
        let (rules, must_answer) = (self.0.clone(), prompt.must_answer);
        let step = Engine::run(scope_of(exchange), move |engine| first_match(&rules, engine, must_answer));
        let step = step.await.map_err(failure)?;
        show(Draft::More(step.text.clone()));
        Ok(Answer { step, tokens: Some(Tokens::default()) })
    }
}

/// `$message` is what the user wrote. `$called` and `$result` are the latest tool call for it, or empty.
fn scope_of(exchange: &Exchange) -> Scope {
    let latest = exchange.steps.last().and_then(|step| step.tool_uses.last()).cloned().unwrap_or_default();
    let result = latest.result.unwrap_or_default();
    let result = result.parse().unwrap_or(Json::String(result));
    Scope::default().with("$message", &exchange.user).with("$called", &latest.name).with("$result", &result)
}

fn first_match(rules: &[ScriptRule], engine: &Engine, must_answer: bool) -> Result<Step, String> {
    for rule in rules.iter().filter(|rule| rule.call.is_none() || !must_answer) {
        if rule.when.as_ref().map_or(Ok(true), |when| engine.is_true(when))? {
            return follow(rule, engine);
        }
    }
    Err("no rule matches. End the script with a rule that has no `when`.".into())
}

fn follow(rule: &ScriptRule, engine: &Engine) -> Result<Step, String> {
    let arguments = rule.with.as_ref().map(|with| with.render_in(engine)).transpose()?;
    let arguments = arguments.map(|arguments| arguments.to_string()).unwrap_or_default();
    let tool_use = rule.call.clone().map(|name| ToolUse { name, arguments, ..ToolUse::default() });
    Ok(Step { tool_uses: tool_use.into_iter().collect(), ..Step::saying(rule.say.render_in(|| Ok(engine.clone()))?) })
}
