//! Asking until there is an answer: retries, the fallback model, and what each try has cost.
//!
//! Asking again is safe, because no tool runs until an answer is complete and stored.

use super::failure::Fault;
use super::hosted::Hosted;
use super::scripted::Scripted;
use super::{Answer, Draft, Model, ModelError, Prompt, Show, Tokens};
use crate::config::{Agent, Config, Prices, Provider};
use crate::domain::{Charge, Clock, Exchange, Step, Usage};
use crate::telemetry::metrics;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;
use tracing::Instrument;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a model that is down is asked only after its fallback, so that not every step waits for it.
const REST: Duration = Duration::from_secs(30);

/// The models that may give one answer.
#[derive(Clone, Copy)]
pub struct Lineup<'a> {
    first: &'a str,
    /// With how long the first may take to begin.
    fallback: Option<(&'a str, Duration)>,
}

impl<'a> Lineup<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self { first: &agent.model, fallback: agent.fallback_model.as_deref().map(|name| (name, agent.fallback_after)) }
    }

    pub fn only(model: &'a str) -> Self {
        Self { first: model, fallback: None }
    }
}

pub struct Models {
    by_name: HashMap<String, Member>,
    config: Arc<Config>,
    clock: Clock,
}

struct Member {
    model: Box<dyn Model>,
    /// In seconds since 1970.
    rests_until: AtomicI64,
}

/// One question, on its way through a lineup.
struct Asking<'a> {
    models: &'a Models,
    prompt: &'a Prompt<'a>,
    show: Show<'a>,
    charges: &'a mut Vec<Charge>,
}

impl Models {
    pub fn new(config: Arc<Config>, clock: Clock) -> Self {
        let client = Arc::default();
        let members = config.models.iter().map(|(name, settings)| {
            let model: Box<dyn Model> = match settings.provider {
                Provider::Scripted => Box::new(Scripted::new(&settings.rules)),
                _ => Box::new(Hosted::new(name, settings, Arc::clone(&client))),
            };
            (name.clone(), Member { model, rests_until: AtomicI64::default() })
        });
        Self { by_name: members.collect(), config, clock }
    }

    /// Adds to `charges` even if it fails or is dropped. The error names each model that was tried, and is scrubbed.
    pub async fn ask(
        &self,
        lineup: Lineup<'_>,
        prompt: &Prompt<'_>,
        show: Show<'_>,
        charges: &mut Vec<Charge>,
    ) -> Result<Step, String> {
        let (began, first) = (self.clock.now(), lineup.first);
        let rests_until = &self.by_name[first].rests_until;
        let mut turns = VecDeque::from(match lineup.fallback {
            None => vec![(first, None)],
            Some((fallback, _)) if began.as_second() < rests_until.load(Relaxed) => {
                vec![(fallback, None), (first, None)]
            }
            Some((fallback, after)) => vec![(first, Some(Instant::now() + after)), (fallback, None)],
        });
        let (mut asking, mut causes) = (Asking { models: self, prompt, show, charges }, Vec::new());
        while let Some((name, deadline)) = turns.pop_front() {
            let error = match asking.keep_trying(name, deadline).await {
                Ok(step) => return Ok(Step { milliseconds: self.clock.milliseconds_since(began), ..step }),
                Err(error) => error,
            };
            let cause = self.config.scrubber.scrub(format!("{name}: {error}"));
            if deadline.is_some() {
                tracing::warn!("Turning to the fallback model. {cause}");
                if error.fault != Fault::BadRequest {
                    rests_until.store((self.clock.now() + REST).as_second(), Relaxed);
                }
            }
            // It may only be slow, which is better than no answer.
            turns.extend((error.fault == Fault::Silent).then_some((first, None)));
            causes.push(cause);
        }
        Err(causes.join("\n"))
    }
}

impl Asking<'_> {
    async fn keep_trying(&mut self, name: &str, deadline: Option<Instant>) -> Result<Step, ModelError> {
        let (mut retries_left, mut back_off) = (self.models.config.models[name].retries, FIRST_PAUSE);
        loop {
            let error = match self.try_once(name, deadline.map(|deadline| deadline - Instant::now())).await {
                Ok(step) => return Ok(step),
                Err(error) => error,
            };
            // Runs that failed together must not all come back together.
            let pause = back_off.mul_f64(rand::random_range(0.75..1.0)).max(error.retry_after.unwrap_or_default());
            let is_in_time =
                pause <= LONGEST_PAUSE && deadline.is_none_or(|deadline| Instant::now() + pause < deadline);
            if error.fault != Fault::Temporary || retries_left == 0 || !is_in_time {
                return Err(error);
            }
            (retries_left, back_off) = (retries_left - 1, (back_off * 4).min(LONGEST_PAUSE));
            tokio::time::sleep(pause).await;
        }
    }

    async fn try_once(&mut self, name: &str, patience: Option<Duration>) -> Result<Step, ModelError> {
        let (models, began) = (self.models, self.models.clock.now());
        let charge = |tokens| {
            let usage = usage_of(tokens, models.config.models[name].prices, models.clock.milliseconds_since(began));
            Charge { model: name.into(), usage }
        };
        let count = |tokens: usize| tokens.try_into().unwrap_or(u32::MAX);
        // A request that is given up is paid for all the same.
        let guess = Tokens { input: count(self.prompt.tokens()), ..Tokens::default() };
        self.charges.push(charge(guess));
        let (asked, span) = (Instant::now(), tracing::info_span!("model", model = name));
        let answer = models.by_name[name].model.answer(self.prompt, patience, self.show).instrument(span).await;
        metrics::model_asked(name, asked.elapsed(), answer.is_ok());
        self.charges.pop();
        let answer =
            answer.and_then(|answer| match answer.step.tool_uses.is_empty() && answer.step.text.trim().is_empty() {
                true => Err(ModelError::new(Fault::Temporary, "the model's answer was empty").costing(answer.tokens)),
                false => Ok(answer),
            });
        if !answer.as_ref().is_ok_and(|answer| answer.step.tool_uses.is_empty()) {
            (self.show)(Draft::Dropped);
        }
        let Answer { step, tokens } = answer.inspect_err(|error| {
            self.charges.extend(Some(error.tokens.unwrap_or(guess)).filter(|tokens| tokens.input > 0).map(charge));
        })?;
        let guessed = || Tokens { output: count(Exchange::new("", vec![step.clone()]).tokens()), ..guess };
        let usage = self.charges.push_mut(charge(tokens.unwrap_or_else(guessed))).usage;
        metrics::tokens_used(name, &usage);
        Ok(Step { model: Some(name.into()), usage: Some(usage), ..step })
    }
}

fn usage_of(tokens: Tokens, prices: Option<Prices>, milliseconds: i64) -> Usage {
    let Tokens { input, cached, cache_written, output } = tokens;
    let cost = prices.map_or(0.0, |prices| {
        let each = [
            (input.saturating_sub(cached).saturating_sub(cache_written), prices.input),
            (cached, prices.cached_input.unwrap_or(prices.input)),
            (cache_written, prices.cache_write.unwrap_or(prices.input)),
            (output, prices.output),
        ];
        each.iter().map(|(count, price)| f64::from(*count) * price.0 / 1e6).sum()
    });
    Usage {
        requests: 1,
        input_tokens: input.into(),
        cached_tokens: cached.into(),
        output_tokens: output.into(),
        cost: (cost * Usage::BILLION).round() as i64,
        milliseconds,
    }
}
