//! What has not gone as it should, and needs a person.

use super::{PAGE, switches};
use crate::approval::handoff;
use crate::domain::{Call, Content, DeliveryId};
use crate::store::{Db, Delivery, DeliveryState, FAILURES_SHOWN_FOR};
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use crate::web::review::resolve;
use anyhow::Result;
use axum::extract::Path;
use axum::response::{Html, Redirect};
use minijinja::{Value, context};
use serde::Serialize;
use std::time::Duration;

const ALERTS_SHOWN_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const MOST: u32 = PAGE as u32 + 1;

#[derive(Serialize)]
pub(super) struct Groups {
    unknown: Vec<Value>,
    failed: Vec<Value>,
    handoffs: Vec<Value>,
    deliveries: Vec<Value>,
    /// Spent budgets, and answers that failed.
    alerts: Vec<Value>,
    pauses: Vec<Value>,
    /// Channels, MCP servers and indexes.
    services: Vec<Value>,
}

impl Groups {
    pub fn count(&self) -> usize {
        let Self { unknown, failed, handoffs, deliveries, alerts, pauses, services } = self;
        [unknown, failed, handoffs, deliveries, alerts, pauses, services].into_iter().map(Vec::len).sum()
    }
}

pub(super) async fn groups(staff: &Staff) -> Result<Groups> {
    let (gate, visibility) = (&staff.web.gate, staff.visibility());
    let services = if staff.has(Right::Inspect) { of_services(staff).await? } else { Vec::new() };
    let pauses = switches::in_sight(&staff.web, &visibility).await?;
    let pauses = pauses.iter().map(|pause| switches::of(staff, pause.kind, &pause.name, Some(pause))).collect();
    let (mut db, now) = (gate.store.read().await?, gate.store.clock().now());
    let unknown = db.unknown_calls(&visibility, MOST).await?;
    let failed = db.failed_calls(&visibility, now - FAILURES_SHOWN_FOR, MOST).await?;
    let mut deliveries = Vec::new();
    for delivery in db.failing_deliveries(&visibility, now - FAILURES_SHOWN_FOR, MOST.into()).await? {
        let page = page_of(staff, &mut db, &delivery).await?;
        deliveries.extend(page.map(|page| context! { page, ..of_delivery(staff, &delivery) }));
    }
    let alerts = if staff.has(Right::Oversee) {
        db.alerts_since(now - ALERTS_SHOWN_FOR, &visibility, MOST).await?
    } else {
        Vec::new()
    };
    Ok(Groups {
        unknown: of_calls(staff, &mut db, unknown).await?,
        failed: of_calls(staff, &mut db, failed).await?,
        handoffs: of_handoffs(staff, &mut db).await?,
        alerts: alerts.into_iter().map(|(at, text)| context! { at, text }).collect(),
        deliveries,
        pauses,
        services,
    })
}

async fn of_calls(staff: &Staff, db: &mut Db, calls: Vec<Call>) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    for call in calls.into_iter().filter(|call| !call.origin.is_erased()) {
        let first = db.first_of(&call).await?;
        items.push(context! {
            tool => call.frozen.tool,
            summary => call.frozen.summary(),
            cause => call.result,
            at => call.ended_at.unwrap_or(call.created_at),
            page => first.approval.is_some().then(|| first.page()),
            form => resolve::form(&staff.web, &call, &first, &staff.name),
        });
    }
    Ok(items)
}

async fn of_handoffs(staff: &Staff, db: &mut Db) -> Result<Vec<Value>> {
    let (config, now) = (&staff.web.gate.config, staff.web.gate.store.clock().now());
    let is_own = |tool: &&String| handoff::is_owner(tool, &staff.name, config, now);
    let tools = (!staff.has(Right::Oversee)).then(|| config.tools.keys().filter(is_own).collect());
    let open = db.open_handoffs(tools, &staff.visibility(), MOST).await?;
    let item = |open| {
        let card = Value::from_serialize(handoff::card(open, &staff.wording, config));
        context! { is_theirs => handoff::is_staff(open, &staff.name, config, now), ..card }
    };
    Ok(open.iter().map(item).collect())
}

async fn of_services(staff: &Staff) -> Result<Vec<Value>> {
    let gate = &staff.web.gate;
    let of_channel = |(channel, cause): (String, String)| {
        context! { text => staff.wording.phrase("channel_broken", &[("channel", &channel), ("cause", &cause)]), page => "/setup" }
    };
    let mut items = Vec::from_iter(staff.web.health.problems().into_iter().map(of_channel));
    for (set, _) in gate.config.mcp_sets() {
        let troubles = gate.troubles_of_server(set, &staff.wording).await?;
        items.extend(troubles.into_iter().map(|text| context! { text, page => format!("/servers/{set}") }));
    }
    items.extend(gate.tools.libraries.values().filter_map(|library| library.trouble()).map(|text| context! { text }));
    Ok(items)
}

/// Where a delivery is shown. `None` if it is not this person's to see.
async fn page_of(staff: &Staff, db: &mut Db, delivery: &Delivery) -> Result<Option<String>> {
    Ok(match delivery.call_id {
        Some(id) => db.call(id).await?.filter(|call| staff.visibility().covers(call)).map(|call| call.page()),
        None => staff.has(Right::Inspect).then(|| "/attention".into()),
    })
}

/// A change of a history that was given up must not be made after later ones.
fn can_be_retried(delivery: &Delivery) -> bool {
    delivery.state == DeliveryState::Pending || !matches!(delivery.content, Content::Memory(_))
}

pub(in crate::web) fn of_delivery(staff: &Staff, delivery: &Delivery) -> Value {
    context! {
        id => delivery.id,
        is_card => delivery.call_id.is_some(),
        address => delivery.address,
        cause => delivery.error,
        next => (delivery.state == DeliveryState::Pending).then_some(delivery.due_at),
        may_retry => staff.has(Right::Act) && can_be_retried(delivery),
    }
}

pub(in crate::web) async fn page(staff: Staff) -> Result<Html<String>, Problem> {
    let groups = groups(&staff).await?;
    let counts = super::Counts { queue: super::inbox::queue(&staff).await?.len(), attention: groups.count() };
    super::framed(
        &staff,
        "attention",
        "attention.html",
        context! { count => groups.count(), ..Value::from_serialize(groups) },
        counts,
    )
}

pub(in crate::web) async fn retry(staff: Staff, Path(id): Path<DeliveryId>) -> Result<Redirect, Problem> {
    let mut db = staff.web.gate.store.read().await?;
    // It may have been sent since the page was drawn.
    if let Some(delivery) = db.delivery(id).await?.filter(can_be_retried) {
        page_of(&staff, &mut db, &delivery).await?.ok_or_else(|| staff.not_found())?;
        drop(db);
        staff.web.gate.retry(delivery, staff.name.clone()).await?;
    }
    Ok(Redirect::to("/attention"))
}
