//! Staff's replies in the thread of a handoff's card, which go to the user.

use super::{Posted, Slack};
use crate::domain::{Address, Channel, Outgoing};
use crate::gate::StaffMessage;
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

/// The parts of a `message` event that a reply needs. One without them is something else.
#[derive(Deserialize)]
struct Reply {
    channel: String,
    thread_ts: String,
    ts: String,
    user: String,
    /// Set for someone from another workspace.
    user_team: Option<String>,
    team: Option<String>,
    /// In Socket Mode the library keeps the workspace only here.
    #[serde(default)]
    user_profile: Value,
    text: String,
    subtype: Option<String>,
    bot_id: Option<String>,
}

impl Slack {
    /// `callback` is an `event_callback`. An error means that it was not stored, and Slack should send it again.
    pub(super) async fn on_event(&self, callback: &Value) -> Result<()> {
        let is_by_person = |reply: &Reply| {
            reply.bot_id.is_none() && matches!(reply.subtype.as_deref(), None | Some("thread_broadcast" | "file_share"))
        };
        let reply = Reply::deserialize(&callback["event"]).ok().filter(|_| callback["event"]["type"] == "message");
        // Colleagues talk to each other by mentions.
        let Some((text, reply)) = reply.filter(is_by_person).and_then(|reply| Some((as_typed(&reply.text)?, reply)))
        else {
            return Ok(());
        };

        let (gate, card) =
            (&self.link.gate, json!(Posted { channel: reply.channel.clone(), ts: reply.thread_ts.clone() }));
        let Some(handoff) = gate.store.read().await?.handoff_with_card(&self.link.name, &card.to_string()).await?
        else {
            return Ok(());
        };
        let team = reply.user_team.or(reply.team);
        let team = team.as_deref().or(reply.user_profile["team"].as_str());
        let by = self.person_with(&reply.user, team, callback["team_id"].as_str());
        let dedupe_key = Some(format!("slack {} {}", reply.channel, reply.ts));
        let objection = match reply.subtype.as_deref() {
            Some("file_share") => Some(gate.config.wording.phrase("handoff_no_files", &[])),
            _ if text.trim().is_empty() => None,
            _ => gate
                .answer_user(handoff, StaffMessage { by, via: "slack", text, dedupe_key })
                .await?
                .err()
                .map(|refused| refused.message),
        };
        if let Some(objection) = objection {
            let writer = Address {
                to: reply.channel,
                thread: Some(reply.thread_ts),
                only_for: Some(reply.user),
                ..Address::default()
            };
            let _ = self.send(&writer, Outgoing::Plain(objection), &mut None).await;
        }
        Ok(())
    }
}

/// Undoes Slack's escapes and link markup. `None` if the text mentions anyone.
fn as_typed(text: &str) -> Option<String> {
    let mut pieces = text.split('<');
    let mut typed = pieces.next()?.to_owned();
    for (markup, after) in pieces.filter_map(|piece| piece.split_once('>')) {
        if markup.starts_with(['@', '!']) {
            return None;
        }
        typed += &match markup.split_once('|') {
            Some((address, label)) if !address.ends_with(label) => format!("{label} ({address})"),
            Some((_, label)) => label.into(),
            None => markup.into(),
        };
        typed += after;
    }
    Some(typed.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_reads_as_it_was_typed() {
        let sent = "1 &lt; 2 &amp;amp; <https://a.example/?x=1&amp;y=2>, <mailto:a@b.example|a@b.example>, <https://a.example|here>";
        assert_eq!(
            as_typed(sent).unwrap(),
            "1 < 2 &amp; https://a.example/?x=1&y=2, a@b.example, here (https://a.example)"
        );
        assert_eq!(["<@U0LEE> is this fraud?", "see <!here>"].map(as_typed), [None, None]);
    }
}
