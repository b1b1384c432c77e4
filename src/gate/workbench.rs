//! Freezing and routing one call, which is where the config's JavaScript is evaluated.

use super::Gate;
use crate::approval::{self, Routing};
use crate::config::{Config, Tool};
use crate::domain::{FrozenCall, Given, Object, Origin, Run, SkipReason};
use crate::template::{Engine, Expression, Scope, Values};
use crate::tools;
use jiff::Timestamp;
use serde::Serialize;
use std::cell::LazyCell;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Proposed {
    pub(super) frozen: FrozenCall,
    pub(super) routing: Routing,
    pub(super) facts: Object,
    /// The wording of each review that the call could go to first.
    messages: Vec<(String, String)>,
}

impl Proposed {
    pub(super) fn message_of(&self, reviews: &[String]) -> String {
        let first = self.messages.iter().find(|(review, _)| Some(review) == reviews.first());
        first.map(|(_, message)| message.clone()).unwrap_or_default()
    }
}

/// `$tool`.
#[derive(Serialize)]
struct ToolScope<'a> {
    name: &'a str,
    effect: &'a str,
    parameters: &'a Object,
    fixed: &'a Object,
}

/// A tool with all its arguments, which for a member of an MCP set the config does not have.
pub enum WholeTool {
    Configured { config: Arc<Config>, agent: String, name: String },
    Completed(Arc<Tool>),
}

impl Deref for WholeTool {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        match self {
            Self::Configured { config, agent, name } => {
                config.tool_of(agent, name).expect("it was found when this was made")
            }
            Self::Completed(tool) => tool,
        }
    }
}

impl Gate {
    pub async fn tool_of(&self, agent: &str, name: &str) -> Result<WholeTool, String> {
        if self.config.tool_of(agent, name).ok_or("the tool no longer exists")?.kind.mcp().is_none() {
            return Ok(WholeTool::Configured { config: self.config.clone(), agent: agent.into(), name: name.into() });
        }
        let completed = self.tools.completed(name).await.map_err(|error| error.root_cause().to_string())?;
        completed
            .map(WholeTool::Completed)
            .ok_or("its MCP server does not offer this tool, or has changed it and no admin has accepted that".into())
    }
}

/// One tool of one run, with all that its expressions can read.
pub(super) struct Workbench {
    config: Arc<Config>,
    name: String,
    tool: WholeTool,
    pub origin: Origin,
    given: Given,
    began: Timestamp,
    /// What its lookups have found, by their names.
    pub facts: Object,
}

impl Workbench {
    pub async fn new(gate: &Gate, run: &Run, name: &str) -> Result<Self, String> {
        let (origin, given) = (run.origin.clone(), run.given.clone());
        Ok(Self {
            config: gate.config.clone(),
            tool: gate.tool_of(&run.origin.agent, name).await?,
            name: name.into(),
            origin,
            given,
            began: run.created_at,
            facts: Object::new(),
        })
    }

    pub fn tool(&self) -> &Tool {
        &self.tool
    }

    fn needs_javascript(&self) -> bool {
        let messages = self.config.reviews.values().flat_map(|review| review.message.expressions());
        let mut expressions = self.config.expressions_of(self.tool()).chain(messages);
        self.tool().all_rules().next().is_some() || expressions.any(|expression| expression.bare_key().is_none())
    }

    /// JavaScript blocks, so it gets a thread of its own. A call that needs none is spared the switch.
    pub async fn work<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        match self.needs_javascript() {
            true => tokio::task::spawn_blocking(move || work(&self)).await.map_err(|error| error.to_string())?,
            false => work(&self),
        }
    }

    pub fn scope(&self, parameters: &Object, fixed: &Object) -> Scope {
        let tool = ToolScope { name: &self.name, effect: self.tool().effect().into(), parameters, fixed };
        Scope::of_run(&self.origin, &self.given, self.began).with("$tool", &tool).with_each(&self.facts)
    }

    /// With `earlier`, only what depends on a fact is worked out anew: the rest may hold the time of day.
    pub fn freeze(&self, parameters: Object, earlier: Option<&FrozenCall>) -> Result<FrozenCall, String> {
        let engine = LazyCell::new(|| Engine::new(&self.scope(&parameters, &Object::new())));
        let freeze_one = |name: &str, tool: &Tool, earlier: Option<&FrozenCall>| {
            let mut computed = Values::compute(tool.kind.expressions(), || Result::clone(&engine))
                .inspect_err(|cause| {
                    tracing::warn!("A value of the tool {name} failed, so the call was refused: {cause}")
                })
                .map_err(|cause| format!("a value that the tool needs is not available: {cause}"))?;
            let is_settled = |expression: &&Expression| !self.facts.keys().any(|fact| expression.mentions(fact));
            let settled = tool
                .kind
                .expressions()
                .filter(is_settled)
                .filter_map(|expression| earlier?.computed.get_key_value(expression.source()));
            computed.extend(settled.map(|(source, value)| (source.clone(), value.clone())));
            let own =
                parameters.iter().filter(|(key, _)| tool.parameters.iter().any(|parameter| parameter.key == **key));
            tools::freeze(name, tool, own.map(|(key, value)| (key.clone(), value.clone())).collect(), computed)
        };
        let mut frozen = freeze_one(&self.name, self.tool(), earlier)?;
        for (index, (name, follow_up)) in self.config.follow_ups_of(self.tool()).enumerate() {
            frozen.follow_ups.push(freeze_one(
                name,
                follow_up,
                earlier.and_then(|earlier| earlier.follow_ups.get(index)),
            )?);
        }
        frozen.action = approval::action_of(&frozen, &self.facts, self.tool())
            .inspect_err(|cause| tracing::warn!("A call of {} was refused: {cause}", self.name))?;
        Ok(frozen)
    }

    /// `parked_in` is the review whose wording is wanted, if that is settled already.
    pub fn judge(&self, frozen: FrozenCall, parked_in: Option<&String>) -> Proposed {
        let (config, agent) = (&self.config, &self.config.agents[&self.origin.agent]);
        let engine = LazyCell::new(|| Engine::new(&self.scope(&frozen.parameters, &frozen.fixed)));
        let evaluate = |expression: &_| engine.as_ref().map_err(String::clone)?.evaluate(expression);
        let routing = approval::route(config, agent, self.tool(), &self.origin.requester, evaluate);

        let mut reviews = parked_in.map_or_else(|| Vec::from_iter(routing.first_reviews()), |review| vec![review]);
        reviews.dedup();
        // The card shows the call whether or not its wording can be rendered.
        let render = |name: &String| {
            let message = config.reviews.get(name)?.message.render_in(|| Result::clone(&engine));
            let warn =
                |cause: &String| tracing::warn!("The message of the review {name} failed, so it is left out: {cause}");
            Some((name.clone(), message.inspect_err(warn).ok()?))
        };
        let messages = reviews.into_iter().filter_map(render).collect();
        drop(engine);
        Proposed { frozen, routing, facts: self.facts.clone(), messages }
    }

    /// A call that is turned back before it can be frozen. It is recorded all the same, so that the user is told.
    pub fn refuse(&self, parameters: Object, reason: SkipReason, detail: Option<String>) -> Proposed {
        let frozen = FrozenCall::unfinished(&self.name, self.tool().effect(), parameters);
        Proposed { frozen, routing: Routing::refusing(reason, detail), facts: Object::new(), messages: Vec::new() }
    }
}
