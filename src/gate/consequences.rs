//! What follows from a change of state, in the same transaction: the audit event, the word to the user, the
//! cards and the alerts.

use crate::approval;
use crate::config::Config;
use crate::domain::{Address, ApprovalState, Call, CallState, Content, EventKind};
use crate::store::Tx;
use anyhow::{Context, Result, ensure};

/// Stores a call that has moved on from attempt number `attempts`.
pub(super) async fn save_call(tx: &mut Tx, config: &Config, call: &Call, attempts: i64) -> Result<()> {
    ensure!(tx.update_call(call, attempts).await?, "{} was changed by another worker", call.id);
    of_call(tx, config, call).await
}

/// Stores a vote or an ending. `by` is the reviewer who caused it, if one did.
pub(super) async fn save_approval(tx: &mut Tx, config: &Config, call: &Call, by: Option<&str>) -> Result<()> {
    let approval = call.approval.as_ref().context("the call has no approval")?;
    tx.update_approval(approval).await?;
    let ending = match approval.state {
        ApprovalState::Pending => None,
        ApprovalState::Approved => Some(EventKind::Approved),
        ApprovalState::Rejected => Some(EventKind::Rejected),
        ApprovalState::TimedOut => Some(EventKind::TimedOut),
        ApprovalState::Cancelled => Some(EventKind::Cancelled),
    };
    if let Some(kind) = ending {
        tx.audit(call.id, kind, by, "");
    }
    match call.state {
        CallState::Skipped => save_call(tx, config, call, call.attempts).await,
        _ => refresh_cards(tx, call).await,
    }
}

/// For a call that has just been stored in its present state.
pub(super) async fn of_call(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    let (kind, detail) = match call.state {
        CallState::Waiting => (EventKind::Requested, format!("{}, digest {}", call.frozen.tool, call.digest)),
        CallState::Running => (EventKind::CallStarted, format!("{}, attempt {}", call.frozen.tool, call.attempts)),
        CallState::Succeeded => (EventKind::CallSucceeded, String::new()),
        CallState::Failed => (EventKind::CallFailed, String::new()),
        CallState::Unknown => (EventKind::CallUnknown, String::new()),
        CallState::Skipped => (EventKind::CallSkipped, call.skipped.map_or("", <&str>::from).into()),
    };
    tx.audit(call.id, kind, None, detail);
    if call.state == CallState::Running {
        return Ok(());
    }
    if let Some((user, notice)) = call.origin.reply_to.as_ref().zip(approval::notice_for_user(call, &config.wording)) {
        tx.send(user, Content::Plain(notice)).await?;
    }
    if call.state == CallState::Unknown {
        alert(tx, config, call).await?;
    }
    if call.state != CallState::Waiting {
        tx.announce_change(&call.origin.conversation);
        refresh_cards(tx, call).await?;
    }
    Ok(())
}

async fn refresh_cards(tx: &mut Tx, call: &Call) -> Result<()> {
    if call.approval.as_ref().is_some_and(|approval| approval.has_cards) {
        tx.refresh_cards(call.id).await?;
    }
    Ok(())
}

/// Goes wherever the cards went, or else to the admins. The dashboard shows the call either way.
async fn alert(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    let approval = call.approval.as_ref();
    let mut recipients =
        approval.map(|approval| config.recipients_for(&approval.review, &call.origin.requester)).unwrap_or_default();
    if recipients.is_empty() {
        recipients = admins(config).collect();
    }
    let url = config.server.link(&approval.map_or("/".into(), |approval| format!("/approvals/{}", approval.id)));
    let text = config.wording.phrase("alert_unknown", &[("tool", &call.frozen.tool), ("url", &url)]);
    tracing::error!("The outcome of {} ({}) is unknown. Check the target: {url}", call.frozen.tool, call.id);
    for recipient in &recipients {
        tx.send(recipient, Content::Plain(text.clone())).await?;
    }
    Ok(())
}

fn admins(config: &Config) -> impl Iterator<Item = Address> {
    let admins = config.people.keys().filter(|person| config.is_admin(person));
    admins.flat_map(|person| config.channels.keys().filter_map(|channel| config.address_of(person, channel)))
}
