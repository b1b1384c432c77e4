//! Turns a pressed button or a submitted form into a vote, a question or the like.

use super::{Slack, blocks};
use crate::domain::{Address, Channel, Outgoing};
use crate::gate::{Press, Presser, Refused};
use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::time::Duration;

/// Slack gives three seconds for the whole click, and a vote may have to follow.
const FORM_TIMEOUT: Duration = Duration::from_secs(2);

/// The parts of a `block_actions` or `view_submission` payload that we need.
#[derive(Deserialize)]
pub(super) struct Interaction {
    #[serde(rename = "type")]
    kind: String,
    user: Member,
    team: Option<Id>,
    channel: Option<Id>,
    trigger_id: Option<String>,
    #[serde(default)]
    actions: Vec<Click>,
    #[serde(default)]
    view: Value,
}

#[derive(Deserialize)]
struct Member {
    id: String,
    team_id: Option<String>,
}

#[derive(Deserialize)]
struct Id {
    id: String,
}

#[derive(Deserialize)]
struct Click {
    action_id: String,
    value: Option<String>,
}

impl Slack {
    /// Returns once the result is on disk, and only then is the click acknowledged. If that should ever take more
    /// than three seconds, Slack tells the reviewer that it failed, which is better than a vote lost in silence.
    /// `None` if there was nothing to do, as for a click on the link to the review page.
    pub(super) async fn on_interaction(&self, interaction: Interaction) -> Option<Result<()>> {
        let Member { id, team_id } = &interaction.user;
        let presser = self.presser(id, team_id.as_deref(), interaction.team.as_ref().map(|team| team.id.as_str()));
        let (press, channel) = if interaction.kind == "view_submission" {
            let (channel, code) = interaction.view["private_metadata"].as_str()?.split_once(' ')?;
            (Press { text: blocks::typed_in(&interaction.view), ..Press::from_code(code)? }, channel)
        } else {
            let (click, channel) =
                (interaction.actions.first()?, interaction.channel.as_ref().map_or(id, |channel| &channel.id));
            if click.action_id == blocks::HAND_BACK {
                let handed_back =
                    self.link.gate.hand_back(click.value.as_deref()?.parse().ok()?, presser.name().clone()).await;
                return Some(self.report(handed_back.map(Result::err), channel, id).await);
            }
            let press = Press::from_code(click.value.as_deref()?)?;
            // If the form cannot be opened, a rejection counts without a reason.
            if self.open_form(&press, &presser, channel, &interaction.trigger_id).await.is_some() {
                return None;
            }
            (press, channel.as_str())
        };
        Some(self.report(self.link.gate.press(press, presser).await.map(Result::err), channel, id).await)
    }

    async fn open_form(&self, press: &Press, presser: &Presser, channel: &str, trigger: &Option<String>) -> Option<()> {
        let modal = blocks::modal(self.link.form_for(press, presser).await?, format!("{channel} {}", press.code()));
        let request = json!({ "trigger_id": trigger, "view": modal });
        let opened =
            tokio::time::timeout(FORM_TIMEOUT, self.call::<IgnoredAny>(&self.bot_token, "views.open", request));
        let warn = |error: &_| {
            tracing::warn!(
                "Could not open a form on Slack: {}",
                self.link.gate.config.scrubber.scrub(format!("{error}"))
            )
        };
        opened.await.ok()?.inspect_err(warn).ok().map(drop)
    }

    /// Tells the member alone if it came to nothing. A refusal is queued, so that the click is answered in time.
    async fn report(&self, outcome: Result<Option<Refused>>, channel: &str, member: &str) -> Result<()> {
        let (gate, only_for) = (&self.link.gate, Some(member.to_owned()));
        let member = Address { channel: self.link.name.clone(), to: channel.into(), only_for, ..Address::default() };
        let error = match outcome {
            Ok(None) => return Ok(()),
            Ok(Some(refused)) => return gate.tell(member, refused.message).await,
            Err(error) => error,
        };
        tracing::error!("Could not record a click from Slack: {error:#}");
        // Not through the outbox, which is in the database that has just failed.
        let _ =
            self.send(&member, Outgoing::Plain(gate.config.wording.phrase("refused_unrecorded", &[])), &mut None).await;
        Err(error)
    }
}
