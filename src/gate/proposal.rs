//! Everything that can be worked out about a call before it is recorded: its arguments, its frozen form, its route.

use super::Gate;
use crate::approval::{self, Revision, Routing};
use crate::config::{Config, Tool};
use crate::domain::text::{shortened, suggestion};
use crate::domain::{Call, CallId, FINAL_ANSWER, FrozenCall, Json, Object, Origin, Run, ToolUse, WITHDRAW_REQUEST};
use crate::template::{Engine, Scope, Values};
use crate::tools;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use std::cell::LazyCell;
use std::sync::Arc;

/// In characters. The review page has all of it.
const LONGEST_QUESTION: usize = 1000;

/// What the model asks for with one tool use.
#[derive(Clone, Debug)]
pub enum Proposal {
    Call(Box<Proposed>),
    Withdrawal(CallId),
}

#[derive(Clone, Debug)]
pub struct Proposed {
    pub(super) frozen: FrozenCall,
    pub(super) routing: Routing,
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

/// One tool of one run, with all that its expressions can read.
struct Workbench {
    config: Arc<Config>,
    tool: String,
    origin: Origin,
    context: Object,
    began: Timestamp,
}

impl Gate {
    /// The error is for the model: nobody has been asked and nothing has run.
    pub async fn propose(&self, run: &Run, ToolUse { name, arguments, .. }: &ToolUse) -> Result<Proposal, String> {
        let agent = self.config.agents.get(&run.origin.agent).ok_or("the agent no longer exists")?;
        if name == WITHDRAW_REQUEST {
            return tools::read_withdrawal(arguments).map(Proposal::Withdrawal);
        }
        let Some((_, tool)) = self.config.tools_of(agent).find(|(known, _)| known == name) else {
            let name = shortened(name, 64);
            let advice = suggestion(&name, agent.tools.iter().map(String::as_str));
            return Err(format!("there is no tool `{name}`. {advice}"));
        };
        let parameters = tools::read_arguments(tool, arguments)?;
        let work = move |bench: &Workbench| Ok(bench.judge(bench.freeze(parameters)?, None));
        self.work_on(run, name, work).await.map(|proposed| Proposal::Call(Box::new(proposed)))
    }

    /// Holds an answer as a call.
    pub async fn propose_answer(&self, run: &Run, answer: String) -> Result<Proposal, String> {
        let parameters = Object::from([("answer".into(), Json::String(answer))]);
        let question = Json::String(shortened(run.input.text().unwrap_or_default(), LONGEST_QUESTION));
        // The run's id keeps two equal answers to one question apart.
        let (target, fixed) =
            (format!("The user's chat, for {}", run.id), Object::from([("question".into(), question)]));
        let work =
            move |bench: &Workbench| Ok(bench.judge(FrozenCall { target, fixed, ..bench.freeze(parameters)? }, None));
        self.work_on(run, FINAL_ANSWER, work).await.map(|proposed| Proposal::Call(Box::new(proposed)))
    }

    /// A parked call with some arguments changed, or none, under the present rules. The inner error is for whoever
    /// changed them.
    pub(super) async fn revise(&self, call: Call, changes: Object) -> Result<Result<Revision, String>> {
        let run = self.store.read().await?.run(call.run_id).await?.context("the call's run has gone")?;
        let (name, reviews) =
            (call.frozen.tool.clone(), call.approval.map(|approval| approval.reviews).unwrap_or_default());
        let (of, before) = (call.digest, call.frozen);
        let work = move |bench: &Workbench| {
            let parameters = tools::changed_arguments(bench.tool(), &before, changes)?;
            let frozen = match parameters {
                None => before,
                Some(parameters) if before.answer().is_some() => {
                    FrozenCall { parameters: bench.freeze(parameters)?.parameters, ..before }
                }
                Some(parameters) => bench.freeze(parameters)?,
            };
            let proposed = bench.judge(frozen, reviews.first());
            Ok(Revision {
                of,
                message: proposed.message_of(&reviews),
                frozen: proposed.frozen,
                routing: proposed.routing,
            })
        };
        Ok(self.work_on(&run, &name, work).await)
    }

    /// JavaScript blocks, so it gets a thread of its own. A call that needs none is spared the switch.
    async fn work_on<T: Send + 'static>(
        &self,
        run: &Run,
        name: &str,
        work: impl FnOnce(&Workbench) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let config = &self.config;
        let tool = config.tool_of(&run.origin.agent, name).ok_or("the tool no longer exists")?;
        let messages = config.reviews.values().flat_map(|review| review.message.expressions());
        let needs_javascript = tool.all_rules().next().is_some()
            || tool.expressions().chain(messages).any(|expression| expression.bare_key().is_none());
        let (origin, context) = (run.origin.clone(), run.context.clone());
        let bench = Workbench { config: config.clone(), tool: name.into(), origin, context, began: run.created_at };
        match needs_javascript {
            true => tokio::task::spawn_blocking(move || work(&bench)).await.map_err(|error| error.to_string())?,
            false => work(&bench),
        }
    }
}

impl Workbench {
    fn tool(&self) -> &Tool {
        self.config.tool_of(&self.origin.agent, &self.tool).expect("a workbench is only made for a tool that exists")
    }

    fn engine(&self, parameters: &Object, fixed: &Object) -> Result<Engine, String> {
        let tool = ToolScope { name: &self.tool, effect: self.tool().effect().into(), parameters, fixed };
        Engine::new(&Scope::of_run(&self.origin, &self.context, self.began).with("$tool", &tool))
    }

    fn freeze(&self, parameters: Object) -> Result<FrozenCall, String> {
        let (name, tool) = (&self.tool, self.tool());
        let computed = Values::compute(tool.expressions(), || self.engine(&parameters, &Object::new()))
            .inspect_err(|cause| tracing::warn!("A value of the tool {name} failed, so the call was refused: {cause}"))
            .map_err(|cause| format!("a value that the tool needs is not available: {cause}"))?;
        tools::freeze(name, tool, parameters, computed)
    }

    /// `parked_in` is the review whose wording is wanted, if that is settled already.
    fn judge(&self, frozen: FrozenCall, parked_in: Option<&String>) -> Proposed {
        let (config, agent) = (&self.config, &self.config.agents[&self.origin.agent]);
        let engine = LazyCell::new(|| self.engine(&frozen.parameters, &frozen.fixed));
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
        Proposed { frozen, routing, messages }
    }
}
