//! Getting the next step of a run from its model.

use super::briefing::Briefing;
use crate::approval;
use crate::config::Agent;
use crate::domain::{Exchange, Run, Step, ToolUse};
use crate::gate::Gate;
use crate::memory;
use crate::model::{Model, ModelError, Prompt};
use crate::store::{Topic, Update};
use crate::template::Scope;
use anyhow::Result;
use std::time::Duration;

const PAUSES_BETWEEN_TRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

const LAST_PASS: &str = "\n\n[You have used all your steps and cannot call tools any more. Answer the user now from what \
                         you know, and say what you could not find out or do.]";

/// An agent's model, and what it is told.
pub(super) struct Thinker<'a> {
    pub gate: &'a Gate,
    pub agent: &'a Agent,
    pub briefing: &'a Briefing,
    pub model: &'a dyn Model,
}

impl Thinker<'_> {
    /// Comes after [`Thinker::recall`]. The inner error ends the run. After the outer one, the run is taken up again.
    pub async fn next_step(&self, run: &mut Run) -> Result<Result<Step, ModelError>> {
        let operators_prompt = match self.operators_prompt(run).await? {
            Ok(prompt) => prompt,
            Err(cause) => return Ok(Err(ModelError::lasting(format!("the system prompt failed: {cause}")))),
        };
        let recalled = run.recalled.get_or_insert_default();
        let system = self.briefing.system_prompt(&operators_prompt, recalled);
        let signed_for = self.briefing.signature_scope(&system);
        if std::mem::replace(&mut recalled.signed_for, signed_for) != recalled.signed_for {
            memory::drop_signatures(&mut run.steps);
        }
        let (mut exchanges, tools) = (recalled.exchanges.clone(), self.briefing.tools(recalled.has_pending));

        let mut current = Exchange { user: run.input.text().unwrap_or_default().into(), steps: run.steps.clone() };
        let must_answer = run.steps.len() >= self.agent.max_steps.get() as usize;
        if must_answer && let Some(latest) = current.steps.last_mut().and_then(|step| step.tool_uses.last_mut()) {
            latest.result.get_or_insert_default().push_str(LAST_PASS);
        }
        exchanges.push(current);

        let prompt = Prompt { system: &system, tools, must_answer, exchanges: &exchanges };
        // Text that a reviewer is to see first, or that may have to be cut, must not reach the user as it is written.
        let is_streamed =
            self.agent.answer_review.is_none() && run.tool_uses_in_view().all(|used| used.private.is_none());
        let (live, chat) = (self.gate.store.live(), Topic::Conversation(run.origin.conversation.clone()));
        let show = |update| {
            if is_streamed {
                live.publish(&chat, update);
            }
        };
        let answer = self.ask(&prompt, &show).await;
        Ok(answer.map(|mut step| {
            if must_answer && !step.tool_uses.is_empty() {
                return Step::saying(self.gate.config.wording.phrase("out_of_steps", &[]));
            }
            give_distinct_ids(&mut step);
            Step { text: approval::without_private_reasons(step.text, run), ..step }
        }))
    }

    async fn operators_prompt(&self, run: &Run) -> Result<Result<String, String>> {
        let template = &self.agent.system;
        if template.expressions().next().is_none() {
            return Ok(template.render(Scope::default));
        }
        let (template, scope) = (template.clone(), Scope::of_run(&run.origin, &run.context, run.created_at));
        Ok(tokio::task::spawn_blocking(move || template.render(|| scope)).await?)
    }

    /// Gathers what the model is to know, once for each run.
    pub async fn recall(&self, run: &mut Run) -> Result<()> {
        let mut recalled = match run.recalled.clone() {
            Some(recalled) => recalled,
            None => memory::recall(&self.gate.store, run, self.agent.memory.window).await?,
        };
        if self.briefing.keeps_notes && recalled.notes.is_none() {
            recalled.notes = Some(memory::notes(&self.gate.store, &run.origin).await?);
        }
        if recalled.facts.is_none() {
            recalled.facts = Some(self.gate.facts_for(self.agent, run).await);
        }
        run.recalled = Some(recalled);
        Ok(())
    }

    /// Asking again is safe: no tool runs until an answer is complete and stored.
    async fn ask(&self, prompt: &Prompt<'_>, show: &(dyn Fn(Update) + Sync)) -> Result<Step, ModelError> {
        let mut pauses = PAUSES_BETWEEN_TRIES.into_iter();
        loop {
            let error = match self.model.answer(prompt, &|text| show(Update::Draft(text))).await {
                Ok(step) if !step.tool_uses.is_empty() => {
                    show(Update::DraftDropped);
                    return Ok(step);
                }
                Ok(step) if !step.text.trim().is_empty() => return Ok(step),
                Ok(_) => ModelError::temporary("the model's answer was empty"),
                Err(error) => error,
            };
            show(Update::DraftDropped);
            let pause = pauses.next().map(|pause| pause.max(error.retry_after.unwrap_or_default()));
            match pause.filter(|pause| error.is_temporary && *pause <= LONGEST_PAUSE) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(error),
            }
        }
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
