//! The run loop. Each turn of it starts from a [`Claim`], which the database can always give again.

use super::briefing::Briefing;
use super::thinking::Thinker;
use crate::approval::{self, Permit};
use crate::domain::{Call, CallState, FINAL_ANSWER, Input, Outcome, Step, ToolUse};
use crate::gate::{Attempted, Gate, RunEnd};
use crate::model::{self, Model};
use crate::store::Claim;
use crate::tools::Tools;
use anyhow::Result;
use futures_util::future::join_all;
use std::collections::HashMap;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const MOST_CALLS_A_STEP: usize = 32;
/// A run that keeps taking its worker down is given up, or it would call the model for ever.
const MOST_TAKEOVERS: i64 = 10;
const PAUSE_BEFORE_REPEAT: Duration = Duration::from_millis(250);
const TRIES_TO_RECORD: u32 = 5;

pub struct Runner {
    gate: Gate,
    tools: Tools,
    models: HashMap<String, Box<dyn Model>>,
    briefings: HashMap<String, Briefing>,
}

impl Runner {
    pub async fn new(gate: Gate) -> Result<Self> {
        let config = &gate.config;
        let briefings =
            config.agents.iter().map(|(name, agent)| (name.clone(), Briefing::new(config, agent))).collect();
        Ok(Self {
            tools: Tools::new(config.clone(), gate.store.clone()).await?,
            models: model::models(config),
            briefings,
            gate,
        })
    }

    /// Works on a run until it ends or waits. Once `stopping`, calls in flight finish and the run is released.
    pub async fn drive(&self, claim: Claim, stopping: &CancellationToken) -> Result<()> {
        let mut next = Some(claim);
        while let Some(mut claim) = next {
            for ended in join_all(claim.permits.drain(..).map(|permit| self.call(permit))).await {
                let ended = ended?;
                claim.calls.iter_mut().filter(|call| call.id == ended.id).for_each(|call| *call = ended.clone());
            }
            approval::fill_in_results(&mut claim.run.steps, &claim.calls);
            next = if claim.calls.iter().any(|call| call.state.is_open()) {
                self.gate.proceed(claim.run).await?
            } else {
                self.respond(claim, stopping).await?
            };
        }
        Ok(())
    }

    /// Takes one step, once all earlier calls have ended. Returns the claim if the run goes on.
    async fn respond(&self, mut claim: Claim, stopping: &CancellationToken) -> Result<Option<Claim>> {
        let end = match (&claim.run.input, self.thinker(&claim.run.origin.agent)) {
            _ if claim.run.takeovers >= MOST_TAKEOVERS => {
                RunEnd::Failed("the run was interrupted too many times".into())
            }
            (Input::Reset, _) => return self.gate.reset(claim.run).await.map(|()| None),
            (Input::Cancel, _) => return self.gate.cancel(claim.run).await.map(|()| None),
            (Input::SendAgain { .. }, _) => RunEnd::Silent,
            (Input::Canned(canned), _) => {
                let user = claim.run.origin.requester.external_id.as_deref().unwrap_or_default();
                RunEnd::Said(self.gate.config.wording.phrase(canned.into(), &[("user", user)]))
            }
            (Input::Text(_), _) if claim.run.steps.last().is_some_and(|step| step.is_held) => end_of_held(&claim),
            (Input::Text(_), _) if claim.is_paused => RunEnd::Paused,
            (Input::Text(_), None) => RunEnd::Failed("the agent is no longer in the config".into()),
            (Input::Text(_), Some(thinker)) => {
                match stopping.run_until_cancelled(thinker.next_step(&mut claim.run)).await.transpose()? {
                    None => return self.gate.release(claim.run).await.map(|()| None),
                    Some(Ok(step)) if !step.tool_uses.is_empty() => return self.submit_calls(claim, step).await,
                    Some(Ok(step)) if thinker.agent.answer_review.is_some() => return self.hold(claim, step).await,
                    Some(Ok(step)) => RunEnd::Answered(claim.run.steps.push_mut(step).text.clone()),
                    Some(Err(error)) => RunEnd::Failed(self.gate.config.scrubber.scrub(error.cause)),
                }
            }
        };
        if let RunEnd::Failed(cause) = &end {
            tracing::error!("The agent {} could not answer ({}): {cause}", claim.run.origin.agent, claim.run.id);
        }
        self.gate.end_run(claim, end).await.map(|()| None)
    }

    fn thinker(&self, name: &str) -> Option<Thinker<'_>> {
        let agent = self.gate.config.agents.get(name)?;
        Some(Thinker {
            gate: &self.gate,
            agent,
            briefing: self.briefings.get(name)?,
            model: &**self.models.get(&agent.model)?,
        })
    }

    async fn submit_calls(&self, mut claim: Claim, step: Step) -> Result<Option<Claim>> {
        let mut proposals = Vec::new();
        for tool_use in &step.tool_uses {
            proposals.push(match proposals.len() < MOST_CALLS_A_STEP {
                true => self.gate.propose(&claim.run, tool_use).await,
                false => Err(format!("one step can make at most {MOST_CALLS_A_STEP} calls")),
            });
        }
        claim.run.steps.push(step);
        self.gate.submit(claim, proposals).await
    }

    /// Parks an answer. The draft is in its call alone, where only reviewers look.
    async fn hold(&self, mut claim: Claim, answer: Step) -> Result<Option<Claim>> {
        let proposal = self.gate.propose_answer(&claim.run, answer.text).await;
        let tool_uses = vec![ToolUse { name: FINAL_ANSWER.into(), ..ToolUse::default() }];
        claim.run.steps.push(Step { text: String::new(), tool_uses, is_held: true, ..answer });
        self.gate.submit(claim, vec![proposal]).await
    }

    /// Returns the call once it has ended.
    async fn call(&self, mut permit: Permit) -> Result<Call> {
        loop {
            let call = permit.call().clone();
            let outcome = self.tools.run(permit).await;
            match self.record(call, outcome).await? {
                Attempted::Ended(call) => return Ok(call),
                Attempted::Again(again) => permit = again,
            }
            tokio::time::sleep(PAUSE_BEFORE_REPEAT).await;
        }
    }

    /// The outcome exists nowhere else, so a database that is briefly away is worth waiting for.
    async fn record(&self, call: Call, outcome: Outcome) -> Result<Attempted> {
        for tries in 1..TRIES_TO_RECORD {
            match self.gate.record(call.clone(), outcome.clone()).await {
                Err(error) if error.is::<sqlx::Error>() => tokio::time::sleep(Duration::from_secs(1) * tries).await,
                recorded => return recorded,
            }
        }
        self.gate.record(call, outcome).await
    }

    pub async fn close(&self) {
        self.tools.close().await;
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
