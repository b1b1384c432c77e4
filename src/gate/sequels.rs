//! What the end of one call means for others: its follow-ups, the call that it follows, and those that joined it.

use super::consequences;
use super::runs::append;
use crate::approval;
use crate::config::Config;
use crate::domain::{Call, CallState, Content, Given, Input, Run};
use crate::store::Tx;
use anyhow::Result;

pub(super) async fn of_ended(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    if call.state == CallState::Succeeded && !call.frozen.follow_ups.is_empty() {
        queue_follow_ups(tx, config, call).await?;
    }
    if call.is_follow_up() {
        let mut first = tx.first_of(call).await?;
        first.sequels.insert(call.frozen.tool.clone(), call.state);
        tx.update_aftermath(&first).await?;
        consequences::refresh(tx, &first).await?;
    }
    if call.frozen.action.is_some() && (call.approval.is_some() || call.attempts > 0) {
        tell_those_who_joined(tx, config, call).await?;
    }
    Ok(())
}

/// They get a run of their own, because the first call's may have ended: a person can resolve it days later.
async fn queue_follow_ups(tx: &mut Tx, config: &Config, first: &Call) -> Result<()> {
    let run = Run::new(first.origin.clone(), Input::FollowUp, Given::default(), tx.now());
    append(tx, &run, None).await?;
    for call in approval::follow_ups(first, &run, config, tx.now()) {
        tx.insert_call(&call, None).await?;
        consequences::of_follow_up(tx, &call);
    }
    Ok(())
}

/// Their conversations need no lock: nothing else writes to a call that has been skipped.
async fn tell_those_who_joined(tx: &mut Tx, config: &Config, first: &Call) -> Result<()> {
    let Some(notice) = approval::notice_for_user(first, config) else { return Ok(()) };
    for joined in tx.set_result_of_joined(first.id, &notice).await? {
        tx.announce_change(&joined.conversation);
        if let Some(chat) = &joined.reply_to {
            tx.send(chat, Content::Plain(notice.clone())).await?;
        }
    }
    Ok(())
}
