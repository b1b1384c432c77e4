//! Turns a pressed button or a submitted form into a vote, a question or the like.

use super::{Slack, blocks};
use crate::approval::{self, Ballot};
use crate::domain::{Action, Address, ApprovalId, Channel, Decision, Outgoing};
use crate::gate::Refused;
use anyhow::Result;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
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

/// What was pressed, and where. It travels through a form as its `private_metadata`.
#[derive(Serialize, Deserialize)]
struct Press {
    action: Action,
    approval: ApprovalId,
    digest: String,
    channel: String,
}

impl Slack {
    /// Returns once the result is on disk, and only then is the click acknowledged. If that should ever take more
    /// than three seconds, Slack tells the reviewer that it failed, which is better than a vote lost in silence.
    /// `None` if there was nothing to do, as for a click on the link to the review page.
    pub(super) async fn on_interaction(&self, interaction: Interaction) -> Option<Result<()>> {
        let Member { id, team_id } = &interaction.user;
        let by = self.person_with(id, team_id.as_deref(), interaction.team.as_ref().map(|team| team.id.as_str()));
        if interaction.kind == "view_submission" {
            let press: Press = serde_json::from_str(interaction.view["private_metadata"].as_str()?).ok()?;
            return Some(
                self.report(self.act(&press, by, blocks::typed_in(&interaction.view)).await, &press.channel, id).await,
            );
        }
        let (click, channel) =
            (interaction.actions.first()?, interaction.channel.as_ref().map_or(id, |channel| &channel.id));
        if click.action_id == blocks::HAND_BACK {
            let handed_back = self.link.gate.hand_back(click.value.as_deref()?.parse().ok()?, by).await;
            return Some(self.report(handed_back.map(Result::err), channel, id).await);
        }
        let (approval, digest) = click.value.as_deref()?.split_once(' ')?;
        let press = Press {
            action: click.action_id.parse().ok()?,
            approval: approval.parse().ok()?,
            digest: digest.into(),
            channel: channel.clone(),
        };
        // If the form cannot be opened, a rejection counts without a reason.
        match self.open_form(&press, &by, &interaction.trigger_id).await {
            Some(()) => None,
            None => Some(self.report(self.act(&press, by, None).await, channel, id).await),
        }
    }

    /// Someone who would be refused is not made to write first.
    async fn open_form(&self, press: &Press, by: &str, trigger: &Option<String>) -> Option<()> {
        let (config, store) = (&self.link.gate.config, &self.link.gate.store);
        let may = match press.action {
            Action::Reject => approval::may_vote,
            Action::Ask => approval::may_ask,
            _ => return None,
        };
        let call =
            store.read().await.ok()?.approval(press.approval).await.ok()?.filter(|call| call.digest == press.digest)?;
        may(&call, by, "slack", config, store.clock().now()).ok()?;
        let form = blocks::form(
            press.action,
            json!(press).to_string(),
            &approval::reason_hint(&call, config.wording_of(by), config),
            config.wording_of(by),
        );
        let request = json!({ "trigger_id": trigger, "view": form });
        let opened =
            tokio::time::timeout(FORM_TIMEOUT, self.call::<IgnoredAny>(&self.bot_token, "views.open", request));
        let warn =
            |error: &_| tracing::warn!("Could not open a form on Slack: {}", config.scrubber.scrub(format!("{error}")));
        opened.await.ok()?.inspect_err(warn).ok().map(drop)
    }

    async fn act(&self, press: &Press, by: String, typed: Option<String>) -> Result<Option<Refused>> {
        let (gate, id) = (&self.link.gate, press.approval);
        let vote = |by, decision, reason| {
            gate.vote(id, Ballot { reason, digest: Some(press.digest.clone()), ..Ballot::new(by, "slack", decision) })
        };
        let answer = match press.action {
            Action::Approve => vote(by, Decision::Approve, None).await?,
            Action::Reject => vote(by, Decision::Reject, typed).await?,
            Action::Ask => gate.ask(id, by, "slack", typed.unwrap_or_default()).await?,
            Action::RaiseAgain => gate.raise_again(id, by, "slack").await?,
            Action::Withdraw => return Ok(None),
        };
        Ok(answer.err())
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
