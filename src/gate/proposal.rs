//! Everything that can be worked out about a call outside a transaction: its arguments, its facts, its frozen form
//! and its route. That is done when it is proposed, when it is edited, and just before it is sent.

use super::Gate;
use super::facts::Lack;
use super::workbench::{Proposed, Workbench};
use crate::approval::{self, Revision};
use crate::domain::text::{shortened, suggestion};
use crate::domain::{
    Call, CallId, Effect, FINAL_ANSWER, FrozenCall, Json, Object, Outcome, Run, ToolUse, WITHDRAW_REQUEST,
};
use crate::tools;
use anyhow::{Context, Result};

/// In characters. The review page has all of it.
const LONGEST_QUESTION: usize = 1000;

/// What the model asks for with one tool use.
#[derive(Clone, Debug)]
pub enum Proposal {
    Call(Box<Proposed>),
    Withdrawal(CallId),
}

impl Gate {
    /// The error is for the model: nobody has been asked and nothing has run.
    pub async fn propose(&self, run: &Run, tool_use: &ToolUse) -> Result<Proposal, String> {
        let agent = self.config.agents.get(&run.origin.agent).ok_or("the agent no longer exists")?;
        if tool_use.name == WITHDRAW_REQUEST {
            return tools::read_withdrawal(&tool_use.arguments).map(Proposal::Withdrawal);
        }
        if !self.config.offers(agent, &tool_use.name) {
            let name = shortened(&tool_use.name, 64);
            let advice = suggestion(&name, agent.tools.iter().map(String::as_str));
            return Err(format!("there is no tool `{name}`. {advice}"));
        }
        self.propose_any(run, tool_use).await
    }

    /// For a call that is not the model's, and so may be of a tool that only a route or a workflow reaches.
    pub async fn propose_any(&self, run: &Run, ToolUse { name, arguments, .. }: &ToolUse) -> Result<Proposal, String> {
        let mut bench = Workbench::new(self, run, name).await?;
        let parameters = tools::read_arguments(bench.tool(), arguments)?;
        let proposed = match self.find_facts(&mut bench, &parameters).await.map_err(|lack| lack.as_skip()) {
            Ok(()) => bench.work(|bench| Ok(bench.judge(bench.freeze(parameters, None)?, None))).await?,
            Err((reason, detail)) => bench.refuse(parameters, reason, detail),
        };
        Ok(Proposal::Call(Box::new(proposed)))
    }

    /// Holds an answer as a call.
    pub async fn propose_answer(&self, run: &Run, answer: String) -> Result<Proposal, String> {
        let parameters = Object::from([("answer".into(), Json::String(answer))]);
        let question = Json::String(shortened(run.input.text().unwrap_or_default(), LONGEST_QUESTION));
        // The run's id keeps two equal answers to one question apart.
        let (target, fixed) =
            (format!("The user's chat, for {}", run.id), Object::from([("question".into(), question)]));
        let work =
            |bench: &Workbench| Ok(bench.judge(FrozenCall { target, fixed, ..bench.freeze(parameters, None)? }, None));
        Ok(Proposal::Call(Box::new(Workbench::new(self, run, FINAL_ANSWER).await?.work(work).await?)))
    }

    /// A parked call under the present rules. With no change of its arguments, it keeps its facts and nothing is
    /// looked up. The inner error is for whoever changed them.
    pub async fn revise(&self, call: Call, changes: Object) -> Result<Result<Revision, String>> {
        let run = self.run_of(&call).await?;
        let revision = async {
            let mut bench = Workbench::new(self, &run, &call.frozen.tool).await?;
            let changed = tools::changed_arguments(bench.tool(), &call.frozen, changes)?;
            match &changed {
                Some(parameters) => {
                    // Or the edit would also approve whatever else has changed at the source since the card was written.
                    if !bench.tool().lookups.is_empty() {
                        let fresh = self.by_fresh_facts(&call).await.map_err(Lack::explained)?;
                        approval::is_as_shown(&call, &fresh, &self.config)?;
                    }
                    self.find_facts(&mut bench, parameters).await.map_err(Lack::explained)?;
                }
                None => bench.facts.clone_from(&call.facts),
            }
            let freeze = |bench: &Workbench, before: FrozenCall| match changed {
                None => Ok(before),
                Some(new) if before.answer().is_some() => {
                    Ok(FrozenCall { parameters: bench.freeze(new, None)?.parameters, ..before })
                }
                Some(new) => bench.freeze(new, None),
            };
            revision_of(call, bench, freeze).await
        };
        Ok(revision.await)
    }

    /// Looks a started call's facts up again. Returns how the attempt ends if it must not be sent.
    pub async fn recheck(&self, call: &Call) -> Option<Outcome> {
        let has_lookups =
            self.config.tool_of(&call.origin.agent, &call.frozen.tool).is_some_and(|tool| !tool.lookups.is_empty());
        if !has_lookups || (call.frozen.effect == Effect::Read && call.approval.is_none()) {
            return None;
        }
        match self.by_fresh_facts(call).await {
            Ok(revision) => approval::still_holds(call, &revision, &self.config).err().map(Outcome::Withheld),
            // The cause is in the log. A result goes to the model.
            Err(Lack::Answer(_)) => {
                Some(Outcome::Failed("it was not sent, because its facts could not be checked".into()))
            }
            Err(lack) => Some(Outcome::Withheld(lack.explained())),
        }
    }

    /// The call with the same arguments, and its facts as they are now.
    async fn by_fresh_facts(&self, call: &Call) -> Result<Revision, Lack> {
        let run = self.run_of(call).await.map_err(|error| Lack::Answer(error.to_string()))?;
        let mut bench = Workbench::new(self, &run, &call.frozen.tool).await.map_err(Lack::Answer)?;
        self.find_facts(&mut bench, &call.frozen.parameters).await?;
        let freeze = |bench: &Workbench, before: FrozenCall| bench.freeze(before.parameters.clone(), Some(&before));
        revision_of(call.clone(), bench, freeze).await.map_err(Lack::Answer)
    }

    async fn run_of(&self, call: &Call) -> Result<Run> {
        self.store.read().await?.run(call.run_id).await?.context("the call's run has gone")
    }
}

async fn revision_of(
    call: Call,
    bench: Workbench,
    freeze: impl FnOnce(&Workbench, FrozenCall) -> Result<FrozenCall, String> + Send + 'static,
) -> Result<Revision, String> {
    let reviews = call.approval.map(|approval| approval.reviews).unwrap_or_default();
    let work = move |bench: &Workbench| {
        let proposed = bench.judge(freeze(bench, call.frozen)?, reviews.first());
        let (message, Proposed { frozen, routing, facts, .. }) = (proposed.message_of(&reviews), proposed);
        Ok(Revision { of: call.digest, frozen, routing, facts, message })
    };
    bench.work(work).await
}
