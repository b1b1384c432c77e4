//! Turns a pressed button into a vote, and takes clicks that arrive by signed HTTP.

use super::Slack;
use crate::approval::Ballot;
use crate::domain::{Address, Channel, Outgoing};
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde::Deserialize;
use slack_morphism::signature_verifier::SlackEventSignatureVerifier as Verifier;
use std::sync::Arc;

/// The parts of a `block_actions` payload that a vote needs.
#[derive(Deserialize)]
pub(super) struct Click {
    user: Member,
    team: Option<Id>,
    channel: Option<Id>,
    actions: Vec<Action>,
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

impl Slack {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/interactions", post(interaction)).with_state(self.clone())
    }

    /// Returns once the vote is on disk, and only then is the click acknowledged. If that should ever take more
    /// than three seconds, Slack tells the reviewer that it failed, which is better than a vote lost in silence.
    /// `None` if the click was no vote, such as one on the link to the review page.
    pub(super) async fn on_click(&self, click: Click) -> Option<()> {
        let action = click.actions.first()?;
        let (approval, digest) = action.value.as_deref()?.split_once(' ')?;
        let voter = Address {
            channel: self.link.name.clone(),
            to: click.channel.as_ref().map_or(&click.user.id, |channel| &channel.id).clone(),
            only_for: Some(click.user.id.clone()),
            ..Address::default()
        };
        let ballot = Ballot {
            by: self.voter(&click),
            via: "slack",
            decision: action.action_id.parse().ok()?,
            reason: None,
            digest: Some(digest.into()),
            answer_to: Some(voter.clone()),
        };
        if let Err(error) = self.link.gate.vote(approval.parse().ok()?, ballot).await {
            tracing::error!("Could not record a vote from Slack: {error:#}");
            let text = self.link.gate.config.wording.phrase("refused_unrecorded", &[]);
            // Not through the outbox, which is in the database that has just failed.
            self.send(&voter, Outgoing::Plain(text), &mut None).await.ok()?;
        }
        Some(())
    }

    /// A channel can be shared with other workspaces. Their members count only if the config names the workspace.
    fn voter(&self, click: &Click) -> String {
        let Member { id, team_id } = &click.user;
        let home = self.team.get().or(click.team.as_ref().map(|team| &team.id));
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
    if let Some(click) = form.and_then(|form| serde_json::from_str(&form.payload).ok()) {
        slack.on_click(click).await;
    }
    Ok(())
}
