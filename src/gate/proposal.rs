//! Everything that can be worked out about a call before it is recorded: its arguments, its frozen form, its route.

use super::Gate;
use crate::approval::{self, Route};
use crate::config::Config;
use crate::domain::text::{shortened, suggestion};
use crate::domain::{FrozenCall, Object, Run, ToolUse};
use crate::template::{Engine, Scope, Values};
use crate::tools;
use serde::Serialize;
use std::cell::LazyCell;

#[derive(Clone, Debug)]
pub struct Proposal {
    pub(super) frozen: FrozenCall,
    pub(super) route: Route,
    /// The review's wording.
    pub(super) message: String,
}

/// `$tool`.
#[derive(Serialize)]
struct ToolScope<'a> {
    name: &'a str,
    parameters: &'a Object,
    fixed: &'a Object,
}

impl Gate {
    /// The error is for the model: nobody has been asked and nothing has run.
    pub async fn propose(&self, run: &Run, tool_use: &ToolUse) -> Result<Proposal, String> {
        let (config, name) = (self.config.clone(), tool_use.name.clone());
        let agent = config.agents.get(&run.origin.agent).ok_or("the agent no longer exists")?;
        let Some(tool) = config.tool_of(&run.origin.agent, &name) else {
            let name = shortened(&name, 64);
            return Err(format!(
                "there is no tool `{name}`. {}",
                suggestion(&name, agent.tools.iter().map(String::as_str))
            ));
        };
        let parameters = tools::read_arguments(tool, &tool_use.arguments)?;
        let message = agent.review_of(tool).and_then(|review| config.reviews.get(review)).map(|review| &review.message);
        let mut expressions = tool.expressions().chain(message.into_iter().flat_map(|message| message.expressions()));
        let needs_javascript = !tool.rules.is_empty() || expressions.any(|expression| expression.bare_key().is_none());
        drop(expressions);

        let (origin, context, began) = (run.origin.clone(), run.context.clone(), run.created_at);
        let work =
            move || work_out(&config, &origin.agent, &name, parameters, || Scope::of_run(&origin, &context, began));
        match needs_javascript {
            true => tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?,
            false => work(),
        }
    }
}

fn work_out(
    config: &Config,
    agent: &str,
    name: &str,
    parameters: Object,
    scope: impl Fn() -> Scope,
) -> Result<Proposal, String> {
    let (agent, tool) = (&config.agents[agent], &config.tools[name]);
    let scope_with = |parameters, fixed| scope().with("$tool", &ToolScope { name, parameters, fixed });

    let none = Object::new();
    let computed = Values::compute(tool.expressions(), || Engine::new(&scope_with(&parameters, &none)))
        .inspect_err(|cause| tracing::warn!("A value of the tool {name} failed, so the call was refused: {cause}"))
        .map_err(|cause| format!("a value that the tool needs is not available: {cause}"))?;
    let frozen = tools::freeze(name, tool, parameters.clone(), computed)?;

    let scope = LazyCell::new(|| scope_with(&frozen.parameters, &frozen.fixed));
    let engine = LazyCell::new(|| Engine::new(&scope));
    let route = approval::route(config, agent, tool, |when| {
        let value = engine.as_ref().map_err(String::clone).and_then(|engine| engine.is_true(when));
        value
            .inspect_err(|cause| tracing::warn!("A rule of the tool {name} failed, so it allows nothing: {cause}"))
            .ok()
    });
    // The card shows the call whether or not its wording can be rendered.
    let message = match &route {
        Route::Review(review) => {
            config.reviews[review].message.render(|| Scope::clone(&scope)).unwrap_or_else(|cause| {
                tracing::warn!("The message of the review {review} failed, so the card goes without it: {cause}");
                String::new()
            })
        }
        Route::Allow | Route::Deny => String::new(),
    };
    Ok(Proposal { frozen: frozen.clone(), route, message })
}
