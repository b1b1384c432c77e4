//! Socket Mode: clicks and replies arrive over a connection that we open, so the server needs no public address.

use super::Slack;

use slack_morphism::prelude::*;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// Slack allows an app ten connections, and each process opens two.
const PROCESSES_THAT_LISTEN: usize = 3;

impl Slack {
    /// Returns when the service stops, or at once without an `app_token`.
    pub(super) async fn listen_on_socket(self: Arc<Self>) {
        let Some(token) = &self.app_token else { return };
        let leads = Vec::from_iter((1..=PROCESSES_THAT_LISTEN).map(|seat| format!("Slack {} {seat}", self.link.name)));
        self.link.when_leading(&leads, |deposed| self.keep_connected(token, deposed)).await;
    }

    async fn keep_connected(self: &Arc<Self>, token: &SlackApiToken, deposed: CancellationToken) {
        let environment = SlackClientEventsListenerEnvironment::new(self.client.clone()).with_user_state(self.clone());
        let callbacks =
            SlackSocketModeListenerCallbacks::new().with_interaction_events(on_interaction).with_push_events(on_event);
        // Two connections, so that a click has one to arrive on while Slack replaces the other.
        let config =
            SlackClientSocketModeConfig::new().with_initial_backoff_in_seconds(1).with_reconnect_timeout_in_seconds(3);
        let listener = SlackClientSocketModeListener::new(&config, Arc::new(environment), callbacks);
        if let Err(error) = listener.listen_for(token).await {
            return tracing::error!("The channel {} cannot use Socket Mode: {error}", self.link.name);
        }
        deposed.run_until_cancelled(listener.start()).await;
        deposed.cancelled().await;
        listener.shutdown().await;
    }
}

/// The library acknowledges the click when this returns without an error.
async fn on_interaction(
    event: SlackInteractionEvent,
    _: Arc<SlackHyperClient>,
    state: SlackClientEventsUserState,
) -> UserCallbackResult<()> {
    let slack = state.read().await.get_user_state::<Arc<Slack>>().cloned();
    if let (Some(slack), Ok(interaction)) = (slack, serde_json::from_value(serde_json::to_value(event)?)) {
        slack.on_interaction(interaction).await.transpose()?;
    }
    Ok(())
}

/// After an error the library does not acknowledge the event, and Slack sends it again.
async fn on_event(
    callback: SlackPushEventCallback,
    _: Arc<SlackHyperClient>,
    state: SlackClientEventsUserState,
) -> UserCallbackResult<()> {
    let slack = state.read().await.get_user_state::<Arc<Slack>>().cloned();
    match slack {
        Some(slack) => Ok(slack.on_event(&serde_json::to_value(callback)?).await?),
        None => Ok(()),
    }
}
