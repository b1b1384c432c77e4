//! What happens to a pending approval without anyone acting: reminders, escalation, its deadline, a changed config.

use super::runs::wake;
use super::votes::find;
use super::{Gate, consequences, require_current_config};
use crate::approval::{self, Audience};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, EventKind, Nudge, Object};
use crate::store::Tx;
use anyhow::{Context, Result};

impl Gate {
    /// Ends a pending approval that is overdue or outdated, or else asks whoever is due to be asked.
    pub async fn tend(&self, id: ApprovalId) -> Result<()> {
        self.change_pending(id, async |tx, config, call| match approval::lapse(call, config, tx.now()) {
            true => consequences::save_approval(tx, config, call, None).await.map(drop),
            false => nudge(tx, config, call).await,
        })
        .await
    }

    /// Applies rules that have changed since the call was parked.
    pub async fn reroute(&self, id: ApprovalId) -> Result<()> {
        let call = self.store.read().await?.approval(id).await?.context("the approval has gone")?;
        let (digest, revision) = (call.digest.clone(), self.revise(call, Object::new()).await?);
        self.change_pending(id, async move |tx, config, call| {
            if call.digest != digest || !approval::has_old_policy(call, config) {
                return Ok(());
            }
            let reviews = call.approval.as_ref().map_or(0, |approval| approval.reviews.len());
            approval::reroute(call, revision.as_ref().ok().map(|revision| &revision.routing), config, tx.now());
            tx.update_frozen(call).await?;
            consequences::of_added_reviews(tx, call, reviews);
            consequences::save_approval(tx, config, call, None).await.map(drop)
        })
        .await
    }

    /// Does nothing if the approval has ended. If `change` ends it, its run goes on.
    async fn change_pending(
        &self,
        id: ApprovalId,
        change: impl AsyncFnOnce(&mut Tx, &Config, &mut Call) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        let config = self.config.clone();
        let change = async move |tx: &mut Tx| {
            tx.lock_approval(id).await?;
            require_current_config(tx).await?;
            let mut calls = tx.calls_beside(id).await?;
            let Some(call) = find(&mut calls, id).filter(|call| call.pending_approval().is_some()) else {
                return Ok(());
            };
            change(tx, &config, call).await?;
            match call.pending_approval() {
                Some(_) => Ok(()),
                None => wake(tx, &config, Some(call.run_id), Some(calls)).await,
            }
        };
        self.store.write(change).await
    }
}

async fn nudge(tx: &mut Tx, config: &Config, call: &mut Call) -> Result<()> {
    let due = approval::tend(call, config, tx.now());
    for review in &due.escalated {
        tx.audit(
            call.id,
            EventKind::Escalated,
            None,
            format!("{review} to {}", config.reviews[review].escalates_to().join(", ")),
        );
    }
    let mut asked_before = consequences::save_approval(tx, config, call, None).await?;
    // Those who join by escalation may have no address but the reviewers' channel.
    asked_before
        .retain(|address| due.is_reminder || (!due.escalated.is_empty() && Audience::at(address) == Audience::Shared));
    consequences::remind(tx, config, call, &asked_before, Nudge::Waiting).await
}
