//! `provider = "scripted"`: rules in a file stand in for a model, at no cost.

use super::{Model, ModelError, Prompt};
use crate::config::ScriptRule;
use crate::domain::{Exchange, Json, Object, Step, ToolUse};
use crate::template::{Engine, Scope, Shape, Values};
use async_trait::async_trait;
use std::sync::Arc;

pub(super) struct Scripted(Arc<[ScriptRule]>);

impl Scripted {
    pub fn new(rules: &[ScriptRule]) -> Self {
        Self(rules.into())
    }
}

#[async_trait]
impl Model for Scripted {
    async fn answer(&self, prompt: &Prompt<'_>, on_text: &(dyn Fn(String) + Sync)) -> Result<Step, ModelError> {
        let exchange = prompt.exchanges.last().ok_or(ModelError::lasting("there is no message to answer"))?;
        let (rules, scope, must_answer) = (self.0.clone(), scope_of(exchange), prompt.must_answer);
        let step = tokio::task::spawn_blocking(move || first_match(&rules, &scope, must_answer)).await;
        let step = step.map_err(|error| error.to_string()).flatten();
        let step = step.map_err(|cause| ModelError::lasting(format!("the script failed: {cause}")))?;
        on_text(step.text.clone());
        Ok(step)
    }
}

/// `$message` is what the user wrote. `$called` and `$result` are the latest tool call for it, or empty.
fn scope_of(exchange: &Exchange) -> Scope {
    let latest = exchange.steps.last().and_then(|step| step.tool_uses.last()).cloned().unwrap_or_default();
    let result = latest.result.unwrap_or_default();
    let result = result.parse().unwrap_or(Json::String(result));
    Scope::default().with("$message", &exchange.user).with("$called", &latest.name).with("$result", &result)
}

fn first_match(rules: &[ScriptRule], scope: &Scope, must_answer: bool) -> Result<Step, String> {
    let engine = Engine::new(scope)?;
    for rule in rules.iter().filter(|rule| rule.call.is_none() || !must_answer) {
        if rule.when.as_ref().map_or(Ok(true), |when| engine.is_true(when))? {
            return follow(rule, engine);
        }
    }
    Err("no rule matches. End the script with a rule that has no `when`.".into())
}

fn follow(rule: &ScriptRule, engine: Engine) -> Result<Step, String> {
    let templates = rule.with.iter().flat_map(Shape::templates).chain([&rule.say]);
    let (none, computed) =
        (Object::new(), Values::compute(templates.flat_map(|text| text.expressions()), || Ok(engine))?);
    let values = Values::masked(&none, &computed);
    let arguments = rule.with.as_ref().map(|with| with.value(values).to_string()).unwrap_or_default();
    let tool_use = rule.call.clone().map(|name| ToolUse { name, arguments, ..ToolUse::default() });
    Ok(Step { tool_uses: tool_use.into_iter().collect(), ..Step::saying(rule.say.text(values)) })
}
