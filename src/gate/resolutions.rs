//! Recording what a person says about a call whose outcome is unknown, or that has failed.

use super::runs::{append, wake};
use super::{Gate, Refused, attempts, consequences, require_current_config};
use crate::approval::{self, Refusal};
use crate::config::Config;
use crate::domain::{Call, CallId, EventKind, Given, Input, Resolution, Run};
use crate::store::Tx;
use anyhow::{Context, Result};
use serde_json::json;

#[derive(Clone)]
pub struct Finding {
    pub by: String,
    pub via: &'static str,
    pub resolution: Resolution,
    /// How many attempts the person knows of, so that a second click cannot send the call a third time.
    pub attempts: Option<i64>,
    pub note: Option<String>,
}

impl Gate {
    /// Returns the call as it is afterwards.
    pub async fn resolve(&self, id: CallId, finding: Finding) -> Result<Result<Call, Refused>> {
        let Some(call) = self.store.read().await?.call(id).await? else {
            return Ok(Err(Refused::plainly(Refusal::NotFound, &self.config)));
        };
        let (config, conversation) = (self.config.clone(), call.origin.conversation);
        let resolve = async move |tx: &mut Tx| {
            tx.lock(&conversation).await?;
            require_current_config(tx).await?;
            let (mut call, now) = (tx.call(id).await?.context("the call has gone")?, tx.now());
            let (first, pauses) = (tx.first_of(&call).await?, tx.pauses().await?);
            let resolved = approval::resolve(&mut call, &first, &finding.by, finding.resolution, &config, &pauses, now);
            let is_current = finding.attempts.is_none_or(|attempts| attempts == call.attempts);
            let is_overtaken = finding.resolution == Resolution::RunAgain && attempts::is_overtaken(tx, &call).await?;
            let obstacle = (!is_current).then_some(Refusal::Resolved).or(is_overtaken.then_some(Refusal::Overtaken));
            if let Some(refusal) = resolved.err().or(obstacle) {
                return Ok(Err(Refused::new(refusal, &call, &finding.by, &config, now)));
            }
            carry_out(tx, &config, &call, &finding).await?;
            tx.call(id).await?.context("the call has gone").map(Ok)
        };
        self.store.write_first(resolve).await
    }
}

async fn carry_out(tx: &mut Tx, config: &Config, call: &Call, finding: &Finding) -> Result<()> {
    let detail = format!("{} via {}", <&str>::from(finding.resolution), finding.via);
    let event = tx.audit(call.id, EventKind::Resolved, Some(&finding.by), detail);
    if let Some(note) = finding.note.as_deref().map(str::trim).filter(|note| !note.is_empty()) {
        event.with_values(&call.origin.requester.id, json!({ "note": note }));
    }
    if finding.resolution != Resolution::RunAgain {
        return consequences::save_call(tx, config, call, call.attempts).await;
    }
    // The call's own run has moved on. A new one gives the attempt a lease, so that a crash is noticed.
    let input = Input::SendAgain { call: call.id, attempts: call.attempts };
    let run = Run::new(call.origin.clone(), input, Given::default(), tx.now());
    append(tx, &run, None).await?;
    wake(tx, config, Some(run.id), None).await
}
