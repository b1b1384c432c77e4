//! Messages that people write on Slack.

use super::Slack;
use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

/// The parts of a `message` or `app_mention` event that we need. One without them is something else.
#[derive(Deserialize)]
pub(super) struct Written {
    #[serde(rename = "type")]
    kind: String,
    pub channel: String,
    channel_type: Option<String>,
    pub thread_ts: Option<String>,
    pub ts: String,
    pub user: String,
    /// Set for someone from another workspace.
    user_team: Option<String>,
    team: Option<String>,
    /// In Socket Mode the library keeps the workspace only here.
    #[serde(default)]
    user_profile: Value,
    #[serde(default)]
    pub text: String,
    pub files: Option<Vec<Value>>,
    pub subtype: Option<String>,
    bot_id: Option<String>,
}

impl Written {
    pub fn is_direct(&self) -> bool {
        self.channel_type.as_deref() == Some("im")
    }

    pub fn mentions_anyone(&self) -> bool {
        self.text.contains("<@") || self.text.contains("<!")
    }

    fn is_by_person(&self) -> bool {
        self.bot_id.is_none() && matches!(self.subtype.as_deref(), None | Some("thread_broadcast" | "file_share"))
    }
}

impl Slack {
    /// `callback` is an `event_callback`. An error means that it was not stored, and Slack should send it again.
    pub(super) async fn on_event(&self, callback: &Value) -> Result<()> {
        let Some(written) = Written::deserialize(&callback["event"]).ok().filter(Written::is_by_person) else {
            return Ok(());
        };
        let team = written.user_team.as_deref().or(written.team.as_deref()).or(written.user_profile["team"].as_str());
        let writer = self.presser(&written.user, team, callback["team_id"].as_str());
        match written.kind.as_str() {
            "app_mention" => self.on_chat(&written, writer).await,
            "message" if self.on_reply(&written, &writer).await? => Ok(()),
            "message" if written.is_direct() => self.on_chat(&written, writer).await,
            _ => Ok(()),
        }
    }
}

/// Undoes Slack's escapes and link markup.
pub(super) fn as_typed(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut typed = pieces.next().unwrap_or_default().to_owned();
    for (markup, after) in pieces.filter_map(|piece| piece.split_once('>')) {
        typed += &match markup.split_once('|') {
            Some((address, label)) if !address.ends_with(label) => format!("{label} ({address})"),
            Some((_, label)) => label.into(),
            None => markup.into(),
        };
        typed += after;
    }
    typed.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_reads_as_it_was_typed() {
        let sent = "1 &lt; 2 &amp;amp; <https://a.example/?x=1&amp;y=2>, <mailto:a@b.example|a@b.example>, <https://a.example|here>";
        assert_eq!(as_typed(sent), "1 < 2 &amp; https://a.example/?x=1&y=2, a@b.example, here (https://a.example)");
        assert_eq!(as_typed("<@U0LEE> is this fraud?"), "@U0LEE is this fraud?");
    }
}
