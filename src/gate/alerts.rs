//! Telling staff about what needs a person: a call that did not go as approved, cards that do not arrive, an agent
//! that fails, a budget that is spent, or MCP tools that have changed.

use super::{Gate, Spent};
use crate::approval;
use crate::config::Config;
use crate::domain::text::{day, shortened};
use crate::domain::{Address, Call, CallState, Content};
use crate::store::{Delivery, Tx};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

const BETWEEN_FAILURES: Duration = Duration::from_secs(3600);
/// In characters. The run has all of it.
const LONGEST_CAUSE: usize = 500;

/// For a call whose attempt has ended, or that could not start. The dashboard shows it either way.
pub(super) async fn of_call(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    let phrase = match call.state {
        CallState::Unknown => "alert_unknown",
        CallState::Failed if call.was_sanctioned() => "alert_failed",
        CallState::Skipped if call.was_sanctioned() => "alert_not_run",
        _ => return Ok(()),
    };
    let first = tx.first_of(call).await?;
    let url = config.server.link(&first.page());
    tracing::error!(
        "The call {} of {} has ended as {}. See {url}",
        call.id,
        call.frozen.tool,
        <&str>::from(call.state)
    );
    let text = config.wording.phrase(phrase, &[("tool", &call.frozen.tool), ("url", &url)]);
    for recipient in recipients(tx, config, Some(&first)).await? {
        tx.send_unordered(&recipient, Content::Plain(text.clone())).await?;
    }
    Ok(())
}

pub(super) async fn of_failure(tx: &mut Tx, config: &Config, agent: &str, cause: &str) -> Result<()> {
    let text =
        config.wording.phrase("alert_no_answer", &[("agent", agent), ("cause", &shortened(cause, LONGEST_CAUSE))]);
    let quiet_since = tx.now() - BETWEEN_FAILURES;
    raise(tx, config, &format!("failure of {agent}"), &text, quiet_since).await
}

pub(super) async fn of_held_tools(tx: &mut Tx, config: &Config, set: &str, tools: &str) -> Result<()> {
    let text = config.wording.phrase("alert_held_tools", &[("set", set), ("tools", tools)]);
    let quiet_since = tx.now() - BETWEEN_FAILURES;
    tracing::warn!("{text}");
    raise(tx, config, &format!("tools of {set}"), &text, quiet_since).await
}

/// Returns the alert's text, which is sent once a day.
pub(super) async fn of_budget(
    tx: &mut Tx,
    config: &Config,
    Spent { agent, account, setting }: &Spent,
) -> Result<String> {
    let (phrase, user) = account.as_deref().map_or(("alert_agent_budget", ""), |user| ("alert_user_budget", user));
    let text = config.wording.phrase(phrase, &[("agent", agent), ("user", user), ("setting", setting)]);
    let subject = format!("budget of {agent} on {} {user}", day(tx.now()));
    raise(tx, config, &subject, &text, Timestamp::UNIX_EPOCH).await.map(|()| text)
}

async fn raise(tx: &mut Tx, config: &Config, subject: &str, text: &str, quiet_since: Timestamp) -> Result<()> {
    if tx.insert_alert(subject, text, quiet_since).await? {
        for recipient in recipients(tx, config, None).await? {
            tx.send_unordered(&recipient, Content::Plain(text.into())).await?;
        }
    }
    Ok(())
}

impl Gate {
    /// For a message that could not even become a run.
    pub async fn alert_failure(&self, agent: String, cause: String) -> Result<()> {
        tracing::error!("The agent {agent} could not take a message: {cause}");
        let config = self.config.clone();
        self.store.write(async move |tx: &mut Tx| of_failure(tx, &config, &agent, &cause).await).await
    }

    /// Goes everywhere but to the place that cannot be reached.
    pub async fn alert_undeliverable(&self, card: Delivery) -> Result<()> {
        let config = self.config.clone();
        let alert = async move |tx: &mut Tx| {
            let call = match card.call_id {
                Some(id) => tx.call(id).await?,
                None => None,
            };
            let (place, cause, url) = (card.address.label(), card.error.unwrap_or_default(), config.server.link("/"));
            let text =
                config.wording.phrase("alert_undeliverable", &[("place", &place), ("cause", &cause), ("url", &url)]);
            for recipient in
                recipients(tx, &config, call.as_ref()).await?.iter().filter(|other| !other.is_same_place(&card.address))
            {
                tx.send_unordered(recipient, Content::Plain(text.clone())).await?;
            }
            Ok(())
        };
        self.store.write(alert).await
    }
}

/// Those under `[alerts]`. Without that, wherever reviewers got the call's cards, and the admins on every channel.
async fn recipients(tx: &mut Tx, config: &Config, call: Option<&Call>) -> Result<Vec<Address>> {
    if let Some(alerts) = &config.alerts {
        return Ok(config.addresses(&alerts.notify, &Vec::from_iter(config.admins())));
    }
    let mut recipients = Vec::new();
    if let Some(call) = call {
        let carded = tx.cards_of(call.id).await?.into_iter().map(|card| card.address);
        recipients.extend(carded.filter(|address| approval::is_reviewers(address, call, config, tx.now())));
    }
    recipients.extend(
        config
            .admins()
            .flat_map(|admin| config.channels.keys().filter_map(|channel| config.address_of(admin, channel))),
    );
    Ok(Address::each_place_once(recipients))
}
