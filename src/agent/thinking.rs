//! Getting the next step of a run from its model.

use super::briefing::Briefing;
use super::{budgets, fetching};
use crate::approval;
use crate::config::{Agent, Tool};
use crate::domain::{Exchange, File, Given, Run, Senders, Step, ToolUse};
use crate::gate::{Gate, RunEnd};
use crate::memory::{self, Unreachable};
use crate::model::{Draft, Lineup, Models, Prompt};
use crate::store::{Topic, Update};
use crate::template::{Engine, Scope};
use anyhow::Result;
use std::sync::Arc;

const LAST_PASS: &str = "[You have used all your steps, time or budget, and cannot call tools any more. Answer the \
                         user now from what you know, and say what you could not find out or do.]";

/// An agent's models, and what they are told.
pub(super) struct Thinker<'a> {
    pub gate: &'a Gate,
    pub agent: &'a Agent,
    pub briefing: &'a Briefing,
    pub models: &'a Models,
    pub senders: &'a Senders,
}

impl Thinker<'_> {
    /// Gathers what the model is to know, once for each run. The inner error ends the run.
    pub async fn recall(&self, run: &mut Run) -> Result<Result<(), RunEnd>> {
        let memory = &self.gate.memory;
        let mut recalled = match run.recalled.take() {
            Some(recalled) => recalled,
            None => match memory.recall(&run.origin, &self.agent.memory).await {
                Err(error) if error.is::<Unreachable>() => return Ok(Err(RunEnd::Failed(error.to_string()))),
                recalled => recalled?,
            },
        };
        if self.briefing.keeps_notes && recalled.notes.is_none() {
            recalled.notes = Some(memory.notes(&run.origin).await?);
        }
        if recalled.facts.is_none() {
            recalled.facts = Some(self.gate.facts_for(self.agent, run).await);
        }
        run.recalled = Some(recalled);
        Ok(Ok(()))
    }

    /// Comes after [`Thinker::recall`]. The inner error ends the run. After the outer one, the run is taken up again.
    pub async fn next_step(&self, run: &mut Run) -> Result<Result<Step, RunEnd>> {
        if let Some(spent) = budgets::spent_today(self.gate, &run.origin).await? {
            return Ok(Err(RunEnd::OverBudget(spent)));
        }
        if let Err(end) = fetching::fetch_files(self.gate, self.senders, run).await? {
            return Ok(Err(end));
        }
        let of_servers = self.gate.tools.completed_for(self.agent).await?;
        let (system, stable) = match self.system_prompt(run, &of_servers).await {
            Ok(prompt) => prompt,
            Err(cause) => return Ok(Err(RunEnd::Failed(format!("the system prompt failed: {cause}")))),
        };
        let must_answer = budgets::must_answer(self.gate, self.agent, run).await?;
        if let Some(latest) = run.steps.last_mut().filter(|_| must_answer) {
            latest.remark.get_or_insert_with(|| LAST_PASS.into());
        }
        let tools =
            self.briefing.tools(run.recalled.as_ref().is_some_and(|recalled| recalled.has_pending), &of_servers);
        let (exchanges, format) = (self.exchanges(run).await?, self.briefing.format.as_ref());
        let prompt = Prompt {
            system: &system,
            stable,
            tools: &tools,
            must_answer,
            format,
            exchanges: &exchanges,
            needs_images: false,
        };
        Ok(self.ask(run, &prompt).await.map_err(RunEnd::Failed))
    }

    async fn ask(&self, run: &mut Run, prompt: &Prompt<'_>) -> Result<Step, String> {
        // Text that is not for the user, that a reviewer is to see first, or that may have to be cut, must not reach
        // them as it is written.
        let is_for_user = run.task().is_none() && self.agent.output.is_none() && self.agent.answer_review.is_none();
        let is_streamed = is_for_user && run.tool_uses_in_view().all(|used| used.private.is_none());
        let (live, chat) = (self.gate.store.live(), Topic::Conversation(run.origin.conversation.clone()));
        let show = |draft| match draft {
            _ if !is_streamed => {}
            Draft::More(text) => live.publish(&chat, Update::Draft(text)),
            Draft::Dropped => live.publish(&chat, Update::DraftDropped),
        };
        let mut step = self.models.ask(Lineup::of(self.agent), prompt, &show, &mut run.charges).await?;
        if prompt.must_answer && !step.tool_uses.is_empty() {
            let text = self.gate.config.wording_for(&run.origin.requester).phrase("out_of_steps", &[]);
            return Ok(Step { text, tool_uses: Vec::new(), reasoning: Vec::new(), ..step });
        }
        give_distinct_ids(&mut step);
        Ok(Step { text: approval::without_private_reasons(step.text, run), ..step })
    }

    /// If it is not what the run's earlier steps were written under, they lose their signatures.
    async fn system_prompt(
        &self,
        run: &mut Run,
        of_servers: &[(String, Arc<Tool>)],
    ) -> Result<(String, usize), String> {
        let template = &self.agent.system;
        let operators = if template.expressions().next().is_none() {
            template.render(Scope::default)?
        } else {
            // `$input` is not masked.
            let given = Given { at: run.given.at, ..Given::of(run.given.context.clone()) };
            let (template, scope) = (template.clone(), Scope::of_run(&run.origin, &given, run.created_at));
            Engine::run(scope, move |engine| template.render_in(|| Ok(engine.clone()))).await?
        };
        let recalled = run.recalled.get_or_insert_default();
        let (system, stable) = self.briefing.system_prompt(&operators, recalled);
        let signed_for = self.briefing.signature_scope(&system, of_servers);
        if std::mem::replace(&mut recalled.signed_for, signed_for) != recalled.signed_for {
            memory::drop_signatures(&mut run.steps);
        }
        Ok((system, stable))
    }

    /// The history and the run's own exchange, with as many of the latest images as one message may have.
    async fn exchanges(&self, run: &Run) -> Result<Vec<Exchange>> {
        let earlier = run.recalled.iter().flat_map(|recalled| &recalled.exchanges).cloned();
        let (mut exchanges, mut bytes) = (Vec::from_iter(earlier.chain([run.exchange()])), 0);
        for image in exchanges.iter_mut().rev().flat_map(|exchange| &mut exchange.images).take(File::MOST) {
            bytes += image.size;
            if bytes <= File::MOST_BYTES && image.base64.is_none() {
                image.base64 = self.gate.store.read().await?.image(&image.id).await?.map(|(_, base64)| base64.into());
            }
        }
        Ok(exchanges)
    }
}

/// Results are matched to calls by id, and some servers give none or the same one twice.
fn give_distinct_ids(step: &mut Step) {
    for index in 0..step.tool_uses.len() {
        let id = &step.tool_uses[index].id;
        if id.is_empty() || step.tool_uses[..index].iter().any(|earlier| earlier.id == *id) {
            step.tool_uses[index].id = ToolUse::new_id();
        }
    }
}
