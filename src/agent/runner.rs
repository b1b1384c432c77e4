//! The run loop. Each turn of it starts from a [`Claim`], which the database can always give again.

use super::briefing::Briefing;
use super::gathering::Gathering;
use super::thinking::Thinker;
use super::workflow::{self, Next};
use super::{attempting, output};
use crate::approval;
use crate::config::{Agent, Output, Tool};
use crate::domain::{Call, CallId, CallState, FINAL_ANSWER, Input, Json, Run, Senders, Step, ToolUse};
use crate::gate::{Gate, RunEnd};
use crate::model::Models;
use crate::store::Claim;
use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::join_all;
use std::collections::HashMap;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const MOST_CALLS_A_STEP: usize = 32;
/// A run that keeps taking its worker down is given up, or it would call the model for ever.
const MOST_TAKEOVERS: i64 = 10;

pub struct Runner {
    gate: Gate,
    models: Arc<Models>,
    senders: Senders,
    briefings: HashMap<String, Briefing>,
}

/// What comes of thinking about a message.
enum Thought {
    Step(Box<Step>),
    End(RunEnd),
    /// It was the answer to a reviewer's question, and its run has ended.
    PassedOn,
}

impl From<Result<Step, RunEnd>> for Thought {
    fn from(step: Result<Step, RunEnd>) -> Self {
        step.map_or_else(Self::End, |step| Self::Step(Box::new(step)))
    }
}

impl Runner {
    pub fn new(gate: Gate, models: Arc<Models>, senders: Senders) -> Self {
        let config = &gate.config;
        let briefings =
            config.agents.iter().map(|(name, agent)| (name.clone(), Briefing::new(config, name, agent))).collect();
        Self { gate, models, senders, briefings }
    }

    /// Works on a run until it ends or waits. Once `stopping`, calls in flight finish and the run is released.
    pub async fn drive(&self, claim: Claim, stopping: &CancellationToken) -> Result<()> {
        let mut next = Some(claim);
        while let Some(mut claim) = next {
            attempting::carry_out_all(&self.gate, &self.senders, &mut claim).await?;
            approval::fill_in_results(&mut claim.run.steps, &claim.calls);
            next = if stopping.is_cancelled() && claim.calls.iter().any(approval::is_ready) {
                self.gate.release(claim.run).await.map(|()| None)?
            } else if claim.calls.iter().any(|call| call.state.is_open()) {
                self.gate.proceed(claim.run).await?
            } else {
                self.respond(claim, stopping).await?
            };
        }
        Ok(())
    }

    /// Takes one step, once all earlier calls have ended. Returns the claim if the run goes on.
    async fn respond(&self, claim: Claim, stopping: &CancellationToken) -> Result<Option<Claim>> {
        let end = match &claim.run.input {
            _ if claim.run.takeovers >= Run::FROM_BACKUP => {
                RunEnd::Failed("it was unfinished in the backup that was restored".into())
            }
            _ if claim.run.takeovers >= MOST_TAKEOVERS => {
                RunEnd::Failed("the run was interrupted too many times".into())
            }
            Input::Reset { .. } => return self.gate.reset(claim.run).await.map(|()| None),
            Input::Cancel => return self.gate.cancel(claim.run).await.map(|()| None),
            Input::Canned(canned) => {
                RunEnd::Said(approval::canned_answer(*canned, &claim.run.origin.requester, &self.gate.config))
            }
            &Input::RaiseAgain(call) if claim.run.steps.is_empty() => return self.make_again(claim, call).await,
            Input::ByHand { tool, arguments } if claim.run.steps.is_empty() && !claim.is_handed_over => {
                let tool_use = ToolUse::of(tool.clone(), arguments.clone());
                return self.make(claim, tool_use).await;
            }
            Input::Task(_) if claim.run.origin.workflow().is_some() => return self.take_steps(claim).boxed().await,
            input if input.text().is_none() => RunEnd::Silent,
            Input::RaiseAgain(_) if !self.speaks_freely(&claim) => RunEnd::Silent,
            _ if claim.run.steps.last().is_some_and(|step| step.is_held) => end_of_held(&claim),
            _ if (claim.is_handed_over || claim.is_paused) && self.gate.take_answer(&claim.run).await? => {
                return Ok(None);
            }
            _ if claim.is_handed_over && !self.was_routed_to_staff(&claim) => RunEnd::HandedOver,
            _ if claim.is_paused => RunEnd::Paused,
            _ if claim.run.structured_output().is_some() => {
                RunEnd::Released(claim.run.output.clone().unwrap_or_default())
            }
            _ => return self.consult_model(claim, stopping).await,
        };
        self.end(claim, end).await
    }

    /// A route's handoff does not silence the `reply` that goes with it.
    fn was_routed_to_staff(&self, claim: &Claim) -> bool {
        let is_handoff = |call: &Call| call.attempts > 0 && self.gate.config.handoff(&call.frozen.tool).is_some();
        claim.run.structured_output().is_some() && claim.calls.iter().any(is_handoff)
    }

    async fn consult_model(&self, mut claim: Claim, stopping: &CancellationToken) -> Result<Option<Claim>> {
        let Some(thinker) = self.thinker(&claim.run.origin.agent) else {
            return self.end(claim, RunEnd::Failed("the agent is no longer in the config".into())).await;
        };
        let step = match stopping.run_until_cancelled(self.think(&thinker, &mut claim)).await.transpose()? {
            None => return self.gate.release(claim.run).await.map(|()| None),
            Some(Thought::PassedOn) => return Ok(None),
            Some(Thought::End(end)) => return self.end(claim, end).await,
            Some(Thought::Step(step)) => *step,
        };
        match &thinker.agent.output {
            _ if !step.tool_uses.is_empty() => self.submit_calls(claim, step).await,
            Some(settings) => self.take_output(claim, step, thinker.agent, settings).await,
            None if thinker.agent.answer_review.is_some() => self.hold(claim, step).await,
            None => {
                let answer = claim.run.steps.push_mut(step).text.clone();
                self.end(claim, RunEnd::Answered(answer)).await
            }
        }
    }

    async fn think(&self, thinker: &Thinker<'_>, claim: &mut Claim) -> Result<Thought> {
        let (mut gathering, run) = (Gathering::of(claim, &self.gate.store), &mut claim.run);
        if let Some(gathering) = &mut gathering {
            gathering.gather(run).await?;
        }
        if let Err(end) = thinker.recall(run).await? {
            return Ok(Thought::End(end));
        }
        // The model does not see every call of a route, a sub-agent or a workflow.
        let delegates = |(_, tool): (_, &Tool)| tool.kind.agent().is_some() || tool.kind.workflow().is_some();
        let has_unseen = !thinker.agent.routes.is_empty() || self.gate.config.tools_of(thinker.agent).any(delegates);
        let may_have_question = has_unseen || run.recalled.as_ref().is_some_and(|recalled| recalled.has_pending);
        if may_have_question && self.gate.take_answer(run).await? {
            return Ok(Thought::PassedOn);
        }
        let Some(mut gathering) = gathering else { return thinker.next_step(run).await.map(Thought::from) };
        loop {
            let unchanged = run.clone();
            let step = tokio::select! {
                step = thinker.next_step(run) => Some(step?),
                arrived = gathering.arrival(&unchanged) => arrived.map(|()| None)?,
            };
            // The announcement of one that another process took in may be late.
            if let (Some(step), false) = (step, gathering.gather(run).await?) {
                return Ok(step.into());
            }
        }
    }

    async fn end(&self, claim: Claim, end: RunEnd) -> Result<Option<Claim>> {
        if let RunEnd::Failed(cause) = &end {
            tracing::error!("The agent {} could not answer ({}): {cause}", claim.run.origin.agent, claim.run.id);
        }
        self.gate.end_run(claim, end).await.map(|()| None)
    }

    fn thinker(&self, name: &str) -> Option<Thinker<'_>> {
        let (gate, agent) = (&self.gate, self.gate.config.agents.get(name)?);
        Some(Thinker { gate, agent, briefing: self.briefings.get(name)?, models: &self.models, senders: &self.senders })
    }

    async fn submit_calls(&self, mut claim: Claim, step: Step) -> Result<Option<Claim>> {
        let (taken, surplus) = step.tool_uses.split_at(step.tool_uses.len().min(MOST_CALLS_A_STEP));
        let mut proposals = join_all(taken.iter().map(|tool_use| self.gate.propose(&claim.run, tool_use))).await;
        proposals.extend(surplus.iter().map(|_| Err(format!("one step can make at most {MOST_CALLS_A_STEP} calls"))));
        claim.run.steps.push(step);
        self.gate.submit(claim, proposals).await
    }

    /// Makes the call that timed out once more, as if the model had.
    async fn make_again(&self, claim: Claim, call: CallId) -> Result<Option<Claim>> {
        let frozen = self.gate.store.read().await?.call(call).await?.context("the call has gone")?.frozen;
        self.make(claim, ToolUse::of(frozen.tool, Json::Object(frozen.parameters).to_string())).await
    }

    async fn take_steps(&self, mut claim: Claim) -> Result<Option<Claim>> {
        match workflow::next(&self.gate.config, &mut claim).await {
            Next::End(end) => self.end(claim, end).await,
            Next::Call(tool_use) => {
                let proposal = self.gate.propose_any(&claim.run, &tool_use).await;
                self.gate.submit(claim, vec![proposal]).await
            }
        }
    }

    /// For a call that is not the model's.
    async fn make(&self, mut claim: Claim, tool_use: ToolUse) -> Result<Option<Claim>> {
        let proposal = self.gate.propose_any(&claim.run, &tool_use).await;
        claim.run.steps.push(Step { tool_uses: vec![tool_use], ..Step::default() });
        self.gate.submit(claim, vec![proposal]).await
    }

    /// Whether the model has anything to add to a request that was raised again. A sub-agent has no caller any more,
    /// and another structured output would be routed all over again.
    fn speaks_freely(&self, Claim { run, .. }: &Claim) -> bool {
        let agent = self.gate.config.agents.get(&run.origin.agent);
        run.origin.callers.is_empty() && agent.is_none_or(|agent| agent.output.is_none())
    }

    /// Validates an answer, and has it repaired or follows its routes.
    async fn take_output(
        &self,
        mut claim: Claim,
        step: Step,
        agent: &Agent,
        settings: &Output,
    ) -> Result<Option<Claim>> {
        let run = &mut claim.run;
        let value = match output::read(settings, &step.text) {
            Ok(value) => value,
            Err(faults) => {
                run.steps.push(Step { remark: Some(output::request_for_repair(&faults)), ..step });
                if run.steps.iter().filter(|step| step.was_sent_back()).count() <= output::MOST_REPAIRS {
                    return Ok(Some(claim));
                }
                let cause = format!("the answer was still not valid after {} repairs: {faults}", output::MOST_REPAIRS);
                return self.end(claim, RunEnd::Failed(cause)).await;
            }
        };
        let followed = async {
            let (reply, tool_uses) = output::follow(agent, run, &value).await?;
            let mut proposals = Vec::new();
            for tool_use in &tool_uses {
                let proposal = self.gate.propose_any(run, tool_use).await;
                proposals
                    .push(Ok(proposal.map_err(|cause| format!("the route to {} failed: {cause}", tool_use.name))?));
            }
            Ok((reply, tool_uses, proposals))
        };
        let (reply, tool_uses, proposals) = match followed.await {
            Ok(followed) => followed,
            Err(cause) => {
                run.steps.push(step);
                return self.end(claim, RunEnd::Failed(cause)).await;
            }
        };
        run.steps.push(Step { output: Some(value), tool_uses, ..step });
        if proposals.is_empty() {
            return self.end(claim, RunEnd::Answered(reply)).await;
        }
        run.output = Some(reply);
        self.gate.submit(claim, proposals).await
    }

    /// Parks an answer. The draft is in its call alone, where only reviewers look.
    async fn hold(&self, mut claim: Claim, answer: Step) -> Result<Option<Claim>> {
        let proposal = self.gate.propose_answer(&claim.run, answer.text).await;
        let tool_uses = vec![ToolUse { name: FINAL_ANSWER.into(), ..ToolUse::default() }];
        claim.run.steps.push(Step { text: String::new(), tool_uses, is_held: true, ..answer });
        self.gate.submit(claim, vec![proposal]).await
    }

    pub async fn close(&self) {
        self.gate.tools.close().await;
    }
}

/// How a run ends once the review of its answer has.
fn end_of_held(claim: &Claim) -> RunEnd {
    match claim.calls.last().and_then(|call| Some((call.state, call.frozen.answer()?))) {
        Some((CallState::Succeeded, answer)) => RunEnd::Released(answer.into()),
        Some((CallState::Skipped, _)) => RunEnd::Silent,
        _ => RunEnd::Failed("the answer could not be held for its review, or sent after it".into()),
    }
}
