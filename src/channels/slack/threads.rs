//! Staff's replies in the thread of a handoff's card, which go to the user.

use super::events::{Written, as_typed};
use super::{Posted, Slack};
use crate::domain::{Address, Channel, Outgoing};
use crate::gate::{Presser, StaffMessage};
use anyhow::Result;
use serde_json::json;

impl Slack {
    /// Returns whether it is in such a thread.
    pub(super) async fn on_reply(&self, reply: &Written, writer: &Presser) -> Result<bool> {
        let (gate, Some(thread)) = (&self.link.gate, &reply.thread_ts) else { return Ok(false) };
        let card = json!(Posted { channel: reply.channel.clone(), ts: thread.clone() });
        let Some(handoff) = gate.store.read().await?.handoff_with_card(&self.link.name, &card.to_string()).await?
        else {
            return Ok(false);
        };
        let (text, dedupe_key) = (as_typed(&reply.text), Some(format!("slack {} {}", reply.channel, reply.ts)));
        let objection = match reply.subtype.as_deref() {
            // Colleagues talk to each other by mentions.
            _ if reply.mentions_anyone() => None,
            Some("file_share") => Some(gate.config.wording.phrase("handoff_no_files", &[])),
            _ if text.trim().is_empty() => None,
            _ => {
                let message = StaffMessage { by: writer.name().clone(), via: "slack", text, dedupe_key };
                gate.answer_user(handoff, message).await?.err().map(|refused| refused.message)
            }
        };
        if let Some(objection) = objection {
            let (to, only_for) = (reply.channel.clone(), Some(reply.user.clone()));
            let writer = Address { to, thread: Some(thread.clone()), only_for, ..Address::default() };
            let _ = self.send(&writer, Outgoing::Plain(objection), &mut None).await;
        }
        Ok(true)
    }
}
