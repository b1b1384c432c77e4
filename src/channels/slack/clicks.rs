//! Turns a pressed button or a submitted form into a vote, and takes those that arrive by signed HTTP.

use super::{Slack, blocks};
use crate::approval::{self, Ballot};
use crate::domain::{Address, ApprovalId, Channel, Decision, Outgoing};
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slack_morphism::signature_verifier::SlackEventSignatureVerifier as Verifier;
use std::sync::Arc;
use std::time::Duration;

/// Slack gives three seconds for the whole click, and a vote may have to follow.
const FORM_TIMEOUT: Duration = Duration::from_secs(2);

/// The parts of a `block_actions` or `view_submission` payload that a vote needs.
#[derive(Deserialize)]
pub(super) struct Interaction {
    #[serde(rename = "type")]
    kind: String,
    user: Member,
    team: Option<Id>,
    channel: Option<Id>,
    trigger_id: Option<String>,
    #[serde(default)]
    actions: Vec<Action>,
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
struct Action {
    action_id: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Form {
    payload: String,
}

/// What a vote is on, and where its card is. It travels through the form as `private_metadata`.
#[derive(Serialize, Deserialize)]
struct Subject {
    approval: ApprovalId,
    digest: String,
    channel: String,
}

impl Slack {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/interactions", post(interaction)).with_state(self.clone())
    }

    /// Returns once the vote is on disk, and only then is the click acknowledged. If that should ever take more
    /// than three seconds, Slack tells the reviewer that it failed, which is better than a vote lost in silence.
    /// `None` if it was no vote, such as a click on the link to the review page.
    pub(super) async fn on_interaction(&self, interaction: Interaction) -> Option<()> {
        if interaction.kind == "view_submission" {
            let subject = serde_json::from_str(interaction.view["private_metadata"].as_str()?).ok()?;
            let reason = blocks::reason_in(&interaction.view);
            return self.vote(&interaction, subject, Decision::Reject, reason).await;
        }
        let action = interaction.actions.first()?;
        let (decision, (approval, digest)) =
            (action.action_id.parse().ok()?, action.value.as_deref()?.split_once(' ')?);
        let channel = interaction.channel.as_ref().map_or(&interaction.user.id, |channel| &channel.id).clone();
        let subject = Subject { approval: approval.parse().ok()?, digest: digest.into(), channel };
        // If the form cannot be opened, the rejection counts without a reason.
        if decision == Decision::Reject && self.ask_for_reason(&interaction, &subject).await.is_some() {
            return Some(());
        }
        self.vote(&interaction, subject, decision, None).await
    }

    /// Someone whose vote would be refused is not made to write a reason first.
    async fn ask_for_reason(&self, interaction: &Interaction, subject: &Subject) -> Option<()> {
        let (config, store) = (&self.link.gate.config, &self.link.gate.store);
        let call = store
            .read()
            .await
            .ok()?
            .approval(subject.approval)
            .await
            .ok()?
            .filter(|call| call.digest == subject.digest)?;
        approval::may_vote(&call, &self.voter(interaction), "slack", config, store.clock().now()).ok()?;
        let form =
            blocks::reason_form(json!(subject).to_string(), &approval::reason_hint(&call, config), &config.wording);
        let request = json!({ "trigger_id": interaction.trigger_id, "view": form });
        let opened =
            tokio::time::timeout(FORM_TIMEOUT, self.call::<IgnoredAny>(&self.bot_token, "views.open", request));
        let warn = |error: &_| {
            tracing::warn!("Could not ask for a reason on Slack: {}", config.scrubber.scrub(format!("{error}")))
        };
        opened.await.ok()?.inspect_err(warn).ok().map(drop)
    }

    async fn vote(
        &self,
        interaction: &Interaction,
        on: Subject,
        decision: Decision,
        reason: Option<String>,
    ) -> Option<()> {
        let only_for = Some(interaction.user.id.clone());
        let voter = Address { channel: self.link.name.clone(), to: on.channel, only_for, ..Address::default() };
        let ballot = Ballot::new(self.voter(interaction), "slack", decision);
        let ballot = Ballot { reason, digest: Some(on.digest), answer_to: Some(voter.clone()), ..ballot };
        if let Err(error) = self.link.gate.vote(on.approval, ballot).await {
            tracing::error!("Could not record a vote from Slack: {error:#}");
            let text = self.link.gate.config.wording.phrase("refused_unrecorded", &[]);
            // Not through the outbox, which is in the database that has just failed.
            self.send(&voter, Outgoing::Plain(text), &mut None).await.ok()?;
        }
        Some(())
    }

    /// A channel can be shared with other workspaces. Their members count only if the config names the workspace.
    fn voter(&self, interaction: &Interaction) -> String {
        let Member { id, team_id } = &interaction.user;
        let home = self.team.get().or(interaction.team.as_ref().map(|team| &team.id));
        let full_id = team_id.as_ref().or(home).map_or(id.clone(), |team| format!("{team}/{id}"));
        let is_at_home = team_id.is_none() || team_id.as_ref() == home;
        let is_them = |known: &String| *known == full_id || (is_at_home && known == id);
        let person = self.link.gate.config.find_person(|person| person.slack.as_ref().is_some_and(is_them));
        person.map_or(format!("slack:{full_id}"), Into::into)
    }
}

async fn interaction(
    State(slack): State<Arc<Slack>>,
    headers: HeaderMap,
    body: String,
) -> Result<(), (StatusCode, &'static str)> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (signature, timestamp) = (header(Verifier::SLACK_SIGNED_HASH_HEADER), header(Verifier::SLACK_SIGNED_TIMESTAMP));
    if slack.verifier.as_ref().is_none_or(|verifier| verifier.verify(signature, &body, timestamp).is_err()) {
        return Err((
            StatusCode::UNAUTHORIZED,
            "The signature is wrong or more than five minutes old. Check `signing_secret`.",
        ));
    }
    let form = serde_urlencoded::from_str::<Form>(&body).ok();
    if let Some(interaction) = form.and_then(|form| serde_json::from_str(&form.payload).ok()) {
        slack.on_interaction(interaction).await;
    }
    Ok(())
}
