//! Telling staff about what needs a person: a call that did not go as approved, cards that do not arrive, an agent
//! that fails, a budget that is spent, or MCP tools that have changed.

use super::{Gate, Spent};
use crate::approval;
use crate::config::Config;
use crate::domain::text::{day, shortened};
use crate::domain::{Address, Call, CallState, Content, Origin, Pace};
use crate::store::{Delivery, Tx};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

const BETWEEN_FAILURES: Duration = Duration::from_secs(3600);
/// In characters. The run has all of it.
const LONGEST_CAUSE: usize = 500;

struct Alert<'a> {
    phrase: &'a str,
    values: &'a [(&'a str, &'a str)],
    /// Its own admins are told too.
    agent: Option<&'a str>,
}

impl Alert<'_> {
    /// Sends it unless its subject has had one after `quiet_since`. Returns its text.
    async fn raise(
        &self,
        tx: &mut Tx,
        config: &Config,
        subject: &str,
        origin: Option<&Origin>,
        quiet_since: Timestamp,
    ) -> Result<String> {
        let text = config.wording.phrase(self.phrase, self.values);
        if tx.insert_alert(subject, self.agent, origin.map(|origin| &origin.conversation), &text, quiet_since).await? {
            let recipients = self.recipients(tx, config, None).await?;
            self.send(tx, config, recipients).await?;
        }
        Ok(text)
    }

    async fn send(&self, tx: &mut Tx, config: &Config, recipients: Vec<Address>) -> Result<()> {
        for recipient in recipients {
            let text = config.wording_at(&recipient).phrase(self.phrase, self.values);
            tx.send_unordered(&recipient, Content::Plain(text)).await?;
        }
        Ok(())
    }

    /// Those under `[alerts]`. Without that, wherever reviewers got the call's cards, and the admins on every channel.
    async fn recipients(&self, tx: &mut Tx, config: &Config, call: Option<&Call>) -> Result<Vec<Address>> {
        let is_admin = |person: &&str| {
            config.is_admin(person) || self.agent.is_some_and(|agent| config.is_admin_of(person, agent))
        };
        let admins = Vec::from_iter(config.people.keys().map(String::as_str).filter(is_admin));
        if let Some(alerts) = &config.alerts {
            return Ok(config.addresses(&alerts.notify, &admins));
        }
        let mut recipients = Vec::new();
        if let Some(call) = call {
            let carded = tx.cards_of(call.id).await?.into_iter().map(|card| card.address);
            recipients.extend(carded.filter(|address| approval::is_reviewers(address, call, config, tx.now())));
        }
        let addresses_of = |admin| config.channels.keys().filter_map(move |channel| config.address_of(admin, channel));
        Ok(Address::each_place_once(recipients.into_iter().chain(admins.into_iter().flat_map(addresses_of))))
    }
}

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
    run_id = %call.run_id,
          "The call {} of {} has ended as {}. See {url}",
           call.id,
           call.frozen.tool,
           <&str>::from(call.state)
       );
    let values = &[("tool", call.frozen.tool.as_str()), ("url", &url)];
    let alert = Alert { phrase, values, agent: Some(call.origin.first_agent()) };
    let recipients = alert.recipients(tx, config, Some(&first)).await?;
    alert.send(tx, config, recipients).await
}

/// A sub-agent's is for the admins of the agent that the user talks to.
pub(super) async fn of_failure(
    tx: &mut Tx,
    config: &Config,
    agent: &str,
    origin: Option<&Origin>,
    cause: &str,
) -> Result<()> {
    let first = origin.map_or(agent, |origin| origin.first_agent());
    let (cause, quiet_since) = (shortened(cause, LONGEST_CAUSE), tx.now() - BETWEEN_FAILURES);
    let alert = Alert { phrase: "alert_no_answer", values: &[("agent", agent), ("cause", &cause)], agent: Some(first) };
    alert.raise(tx, config, &format!("failure of {agent} for {first}"), origin, quiet_since).await.map(drop)
}

pub(super) async fn of_held_tools(tx: &mut Tx, config: &Config, set: &str, tools: &str) -> Result<()> {
    let alert = Alert { phrase: "alert_held_tools", values: &[("set", set), ("tools", tools)], agent: None };
    let quiet_since = tx.now() - BETWEEN_FAILURES;
    let text = alert.raise(tx, config, &format!("tools of {set}"), None, quiet_since).await?;
    tracing::warn!("{text}");
    Ok(())
}

/// Returns the alert's text, which is sent once a day.
pub(super) async fn of_budget(
    tx: &mut Tx,
    config: &Config,
    origin: &Origin,
    Spent { agent, account, setting }: &Spent,
) -> Result<String> {
    let (phrase, user) = account.as_deref().map_or(("alert_agent_budget", ""), |user| ("alert_user_budget", user));
    let first = origin.first_agent();
    let alert = Alert { phrase, values: &[("agent", agent), ("user", user), ("setting", setting)], agent: Some(first) };
    let subject = format!("budget of {agent} for {first} on {} {user}", day(tx.now()));
    alert.raise(tx, config, &subject, Some(origin), Timestamp::UNIX_EPOCH).await
}

impl Gate {
    /// For a message that could not even become a run.
    pub async fn alert_failure(&self, agent: String, cause: String) -> Result<()> {
        tracing::error!("The agent {agent} could not take a message: {cause}");
        let config = self.config.clone();
        self.store.write(async move |tx: &mut Tx| of_failure(tx, &config, &agent, None, &cause).await).await
    }

    /// Goes everywhere but to the place that cannot be reached, and only now and then, however many cards are held up.
    pub async fn alert_undeliverable(&self, card: Delivery) -> Result<()> {
        let config = self.config.clone();
        let alert = async move |tx: &mut Tx| {
            // Each history has an address of its own.
            let place =
                if let Content::Memory(_) = card.content { card.address.channel.clone() } else { card.address.label() };
            if !tx.take_turn(&Pace::once_in(BETWEEN_FAILURES, format!("alerts about {place}"))).await? {
                return Ok(());
            }
            let call = match card.call_id {
                Some(id) => tx.call(id).await?,
                None => None,
            };
            let (place, cause, url) =
                (card.address.label(), card.error.unwrap_or_default(), config.server.link("/attention"));
            let agent = call.as_ref().map(|call| call.origin.first_agent().as_str());
            let alert = Alert {
                phrase: "alert_undeliverable",
                values: &[("place", &place), ("cause", &cause), ("url", &url)],
                agent,
            };
            let mut recipients = alert.recipients(tx, &config, call.as_ref()).await?;
            recipients.retain(|other| !other.is_same_place(&card.address));
            alert.send(tx, &config, recipients).await
        };
        self.store.write(alert).await
    }
}
