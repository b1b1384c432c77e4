//! Which pending approvals a config would cancel if a server were started with it.

use crate::approval;
use crate::domain::{ApprovalId, Call, Object};
use crate::gate::Gate;
use crate::store::ApprovalFilter;
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Doomed {
    pub id: ApprovalId,
    pub tool: String,
    pub summary: String,
    pub why: &'static str,
}

/// Changes nothing, and looks nothing up.
pub(super) async fn doomed(gate: &Gate) -> Result<Vec<Doomed>> {
    let mut filter = ApprovalFilter::pending(500);
    let mut doomed = Vec::new();
    loop {
        let (calls, next) = gate.store.read().await?.approvals(&filter).await?;
        for call in calls {
            let cancelled = why_cancelled(gate, call.clone()).await?.zip(call.approval);
            let (summary, tool) = (call.frozen.summary(), call.frozen.tool);
            doomed.extend(cancelled.map(|(why, approval)| Doomed { id: approval.id, tool, summary, why }));
        }
        filter.after = next;
        if next.is_none() {
            return Ok(doomed);
        }
    }
}

async fn why_cancelled(gate: &Gate, mut call: Call) -> Result<Option<&'static str>> {
    if let Some(why) = approval::what_outdates(&call, &gate.config) {
        return Ok(Some(why));
    }
    if approval::has_old_policy(&call, &gate.config) {
        let routing = gate.revise(call.clone(), Object::new()).await?.ok().map(|revision| revision.routing);
        approval::reroute(&mut call, routing.as_ref(), &gate.config, gate.store.clock().now());
    }
    Ok(call.pending_approval().is_none().then_some("the new rules refuse it"))
}
