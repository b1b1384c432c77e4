//! Erasing what was said and the values of calls, on request or because their time is up. Who decided what stays.

use super::withdrawals::withdraw_from;
use super::{Gate, Refused, consequences, handoffs};
use crate::approval::Refusal;
use crate::config::Config;
use crate::domain::{Call, CallId, CallState, ConversationKey, EventKind, Ground, Handoff, Origin, RunId};
use crate::memory;
use crate::store::{Depth, Trace, Tx};
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use std::collections::HashSet;

pub(super) enum Obstacle {
    Unknown(CallId),
    Work,
}

/// Within one conversation, whose lock is held.
struct Erasure<'t> {
    tx: &'t mut Tx,
    key: &'t ConversationKey,
    mark: String,
    /// How many audit events have lost their values.
    count: u64,
}

impl Gate {
    pub async fn erase(&self, conversation: ConversationKey, by: String) -> Result<Result<(), Refused>> {
        let erased =
            self.erase_in(conversation, by, |_| true).await?.map_err(|_| Refused::plainly(Refusal::Busy, &self.config));
        self.store.empty_journal().await.map(|()| erased)
    }

    /// Withdraws what is pending. It is refused while a run is at work, or a person has yet to check a call.
    pub(super) async fn erase_in(
        &self,
        key: ConversationKey,
        by: String,
        is_chosen: impl Fn(&Origin) -> bool + Clone + Send + 'static,
    ) -> Result<Result<(), Obstacle>> {
        let config = self.config.clone();
        let erase = async move |tx: &mut Tx| {
            tx.lock(&key).await?;
            let chosen = async |tx: &mut Tx| {
                anyhow::Ok(Vec::from_iter(
                    tx.traces_in(&key).await?.into_iter().filter(|trace| is_chosen(&trace.origin)),
                ))
            };
            let (traces, now) = (chosen(tx).await?, tx.now());
            let calls = tx.calls_of_all(&traces).await?;
            if let Some(call) = calls.iter().find(|call| call.state == CallState::Unknown) {
                return Ok(Err(Obstacle::Unknown(call.id)));
            }
            // A request that is past its deadline cannot be withdrawn, and its run has yet to hear of it.
            let is_overdue = calls.iter().filter_map(Call::pending_approval).any(|approval| approval.expires_at <= now);
            if is_overdue || tx.has_work_in(&key).await? {
                return Ok(Err(Obstacle::Work));
            }
            for address in IndexSet::<_>::from_iter(traces.iter().flat_map(|trace| &trace.origin.reply_to)) {
                tx.erase_unsent(address).await?;
            }
            for run in tx.runs_with_waiting_calls(&key).await? {
                withdraw_from(tx, &config, run, &by, &|call| is_chosen(&call.origin)).await?;
            }
            if tx.open_handoff(&key).await?.is_some_and(|handoff| is_chosen(&handoff.origin)) {
                handoffs::cancel_in(tx, &config, &key).await?;
            }
            ensure!(!tx.has_work_in(&key).await?, "a withdrawal has left a run to be worked on");
            // Ending those has added notices.
            let traces = chosen(tx).await?;
            Erasure::new(tx, &key).on_request(&config, &traces, &is_chosen, &by).await.map(Ok)
        };
        self.store.write(erase).await
    }

    /// Erases those of one conversation's runs that ended before `cutoff`. Returns the first that has to stay for now.
    pub async fn expire(&self, mut traces: Vec<Trace>, depth: Depth, cutoff: Timestamp) -> Result<Option<RunId>> {
        let Some(Trace { run: first, origin, .. }) = traces.first().cloned() else { return Ok(None) };
        let (config, key) = (self.config.clone(), origin.conversation);
        let expire = async move |tx: &mut Tx| {
            tx.lock(&key).await?;
            // It may need what its sub-agents, or the runs before it, have done.
            if !tx.has_current_config().await? || tx.has_run_open_since(&key, cutoff).await? {
                return Ok(Some(first));
            }
            let mut calls = tx.calls_of_all(&traces).await?;
            let is_needed = |call: &Call| call.state.is_open() || call.state == CallState::Unknown;
            let stays = |trace: &mut Trace| {
                trace.ended_at.is_none_or(|at| at >= cutoff)
                    || calls.iter().any(|call| call.run_id == trace.run && is_needed(call))
            };
            let staying = Vec::from_iter(traces.extract_if(.., stays).map(|trace| trace.run));
            calls.retain(|call| depth == Depth::Record && !staying.contains(&call.run_id));
            Erasure::new(tx, &key).in_time(&config, &traces, calls, depth, cutoff).await?;
            Ok(staying.first().copied())
        };
        self.store.write(expire).await
    }
}

impl<'t> Erasure<'t> {
    fn new(tx: &'t mut Tx, key: &'t ConversationKey) -> Self {
        Self { tx, key, mark: RunId::generate().to_string(), count: 0 }
    }

    /// Cards are rewritten without their values, and memories are cleared even if others share them.
    async fn on_request(
        mut self,
        config: &Config,
        traces: &[Trace],
        is_chosen: &impl Fn(&Origin) -> bool,
        by: &str,
    ) -> Result<()> {
        let Some(first) = traces.first() else { return Ok(()) };
        let calls = self.tx.calls_of_all(traces).await?;
        for call in &calls {
            consequences::refresh(self.tx, call).await?;
            self.tx.let_go_of_requesters_card(call).await?;
        }
        self.erase_calls(calls).await?;
        for handoff in self.tx.handoffs_in(self.key).await?.into_iter().filter(|handoff| is_chosen(&handoff.origin)) {
            self.tx.refresh_handoff_cards(handoff.id).await?;
            self.erase_handoff(handoff).await?;
        }
        let now = self.tx.now();
        self.erase_runs(traces, Depth::Record, now).await?;
        self.tx.erase_recollections(self.key).await?;
        for key in memory::keys_of(config, traces.iter().map(|trace| &trace.origin)) {
            memory::erase(self.tx, &key).await?;
        }
        self.record(Some(by), &format!("with a conversation of {}", first.origin.first_agent()));
        self.tx.announce_change(self.key);
        Ok(())
    }

    async fn in_time(
        mut self,
        config: &Config,
        traces: &[Trace],
        calls: Vec<Call>,
        depth: Depth,
        cutoff: Timestamp,
    ) -> Result<()> {
        for call in &calls {
            self.tx.let_go_of_cards(call).await?;
        }
        self.erase_calls(calls).await?;
        for handoff in self.tx.handoffs_in(self.key).await? {
            if handoff.ended_at.is_some_and(|at| at < cutoff) {
                self.erase_handoff(handoff).await?;
            }
        }
        self.erase_runs(traces, depth, cutoff).await?;
        for key in memory::keys_of(config, traces.iter().map(|trace| &trace.origin)) {
            let has_lost_runs = traces.iter().any(|trace| trace.is_remembered && trace.origin.memory() == key);
            memory::expire(self.tx, &key, has_lost_runs).await?;
        }
        if self.count > 0 {
            self.record(None, "as the retention settings ask");
        }
        Ok(())
    }

    async fn erase_runs(&mut self, traces: &[Trace], depth: Depth, cutoff: Timestamp) -> Result<()> {
        let origin = traces.first().filter(|_| depth == Depth::Record).map(|first| first.origin.at_first_agent());
        self.tx.erase_runs(traces, origin.map(|origin| origin.erased(&self.mark)).as_ref()).await?;
        self.tx.erase_attachments(self.key, cutoff).await
    }

    async fn erase_calls(&mut self, calls: Vec<Call>) -> Result<()> {
        let mut quotes = IndexMap::<_, HashSet<_>>::new();
        for call in calls {
            if let Some(action) = call.frozen.action.clone() {
                quotes.entry(action).or_default().insert(call.frozen.summary());
            }
            self.count += self.tx.erase_call(call, &self.mark).await?;
        }
        for (action, quotes) in quotes {
            self.unquote(&action, &quotes).await?;
        }
        Ok(())
    }

    /// Takes the values of erased calls off the cards of later ones for the same action, which may be anyone's.
    async fn unquote(&mut self, action: &str, quotes: &HashSet<String>) -> Result<()> {
        let is_quote = |ground: &Ground| matches!(ground, Ground::SameAction { values, .. } if quotes.contains(values));
        let has_quote = |call: &Call| call.approval.iter().flat_map(|approval| &approval.grounds).any(is_quote);
        for later in self.tx.reviewed_calls_for(action).await?.into_iter().filter(has_quote) {
            self.tx.lock(&later.origin.conversation).await?;
            let Some(mut later) = self.tx.call(later.id).await? else { continue };
            let grounds = later.approval.iter_mut().flat_map(|approval| &mut approval.grounds);
            grounds.filter(|ground| is_quote(ground)).for_each(|ground| *ground = ground.without_quote());
            self.tx.rewrite_approval(&later).await?;
            consequences::refresh(self.tx, &later).await?;
        }
        Ok(())
    }

    async fn erase_handoff(&mut self, handoff: Handoff) -> Result<()> {
        let erased = handoff.origin.at_first_agent().erased(&self.mark);
        self.count += self.tx.erase_handoff(handoff, &erased).await?;
        Ok(())
    }

    fn record(&mut self, by: Option<&str>, why: &str) {
        self.tx.audit("service", EventKind::Erased, by, format!("{} events lost their values, {why}", self.count));
    }
}
