//! Fires a schedule. Every server does, and the time is the key of the run, so only the first makes one.

use super::POLL;
use crate::agent::{Accepted, Event, Inbox};
use crate::config::{Schedule, TriggerKind};
use crate::gate::{Gate, Superseded};
use crate::store::Tx;
use anyhow::{Result, bail};
use jiff::Timestamp;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// The machine may sleep, or its clock be set.
const LONGEST_NAP: Duration = Duration::from_secs(30);

/// Notes when the schedule began, and returns the task that keeps it. `None` for a trigger of another kind.
pub async fn keep_schedule(
    gate: Gate,
    inbox: Inbox,
    name: String,
    stopping: CancellationToken,
) -> Result<Option<impl Future<Output = ()>>> {
    let Some(times) = schedule_of(&gate, &name).map(Schedule::times) else { return Ok(None) };
    let stored_name = name.clone();
    let since = gate.store.write(async move |tx: &mut Tx| tx.schedule_since(&stored_name, &times).await).await?;
    Ok(Some(async move {
        stopping.run_until_cancelled(keep(&gate, &inbox, &name, since)).await;
    }))
}

fn schedule_of<'g>(gate: &'g Gate, name: &str) -> Option<&'g Schedule> {
    if let TriggerKind::Schedule(schedule) = &gate.config.triggers[name].kind { Some(schedule) } else { None }
}

async fn keep(gate: &Gate, inbox: &Inbox, name: &str, mut done_until: Timestamp) -> Option<()> {
    let (clock, schedule) = (gate.store.clock(), schedule_of(gate, name)?);
    loop {
        let now = clock.now();
        let first = schedule.next_after(done_until.max(now - schedule.catch_up))?;
        // Of several that were missed, only the latest is made up for.
        let due = std::iter::successors(Some(first), |time| schedule.next_after(*time)).take_while(|time| *time <= now);
        let Some(time) = due.last() else {
            clock.sleep(now, now.duration_until(first).unsigned_abs().min(LONGEST_NAP)).await;
            continue;
        };
        match fire(gate, inbox, name, time).await {
            Ok(()) => done_until = time,
            Err(error) => {
                if !error.is::<Superseded>() {
                    tracing::warn!("Could not fire the schedule {name}, which will be tried again: {error:#}");
                }
                clock.sleep(now, POLL).await;
            }
        }
    }
}

async fn fire(gate: &Gate, inbox: &Inbox, name: &str, time: Timestamp) -> Result<()> {
    gate.check_config().await?;
    match inbox.fire(name, Event { id: time.to_string(), at: time, body: None, headers: Default::default() }).await? {
        Some(Accepted::Unfit(unfit)) => {
            let cause = format!("The schedule {name} did not fire. {}", unfit.cause());
            gate.alert_failure(gate.config.triggers[name].agent.clone(), cause).await
        }
        Some(Accepted::TooFast { cause, .. }) => bail!(cause),
        _ => Ok(()),
    }
}
