//! Tying a chat account to one of the shop's customers, and undoing that.

use super::{Gate, handoffs, withdrawals};
use crate::config::Config;
use crate::domain::{Canned, EventKind, REQUESTER, Requester, StartLink};
use crate::store::Tx;
use anyhow::Result;
use serde_json::json;

impl Gate {
    pub async fn customer_of(&self, account: &str) -> Result<Option<String>> {
        match self.config.customers {
            Some(_) => self.store.read().await?.customer_of(account).await,
            None => Ok(None),
        }
    }

    /// `message` identifies the one that held the link. Returns what its sender is to be told.
    pub async fn link_customer(&self, account: String, link: StartLink, message: String) -> Result<Canned> {
        if !self.config.customers.as_ref().is_some_and(|customers| link.is_signed_with(&customers.link_secret)) {
            return Ok(Canned::LinkInvalid);
        }
        let config = self.config.clone();
        let link_up = async move |tx: &mut Tx| {
            if tx.now() >= link.expires_at || !tx.spend_link(&link, &message).await? {
                return Ok(Canned::LinkSpent);
            }
            let before = tx.customer_of(&account).await?;
            tx.link(&account, &link.customer).await?;
            leave_behind(tx, &config, &account, before.as_deref(), Some(&link.customer)).await?;
            tx.audit("service", EventKind::Linked, None, "")
                .with_values(&account, json!({ "account": account, "customer": link.customer }));
            Ok(Canned::Linked)
        };
        self.store.write(link_up).await
    }

    /// Removes one of a customer's links, or all of them, and returns how many there were.
    pub async fn unlink(&self, customer: String, account: Option<String>, by: String) -> Result<usize> {
        let config = self.config.clone();
        let unlink = async move |tx: &mut Tx| {
            let accounts = tx.unlink(&customer, account.as_deref()).await?;
            for account in &accounts {
                leave_behind(tx, &config, account, Some(&customer), None).await?;
                tx.audit("service", EventKind::Unlinked, Some(&by), "")
                    .with_values(account, json!({ "account": account, "customer": customer }));
            }
            Ok(accounts.len())
        };
        self.store.write(unlink).await
    }
}

/// Whether the requester's account has been linked or unlinked since they wrote.
pub(super) async fn has_changed(tx: &mut Tx, config: &Config, requester: &Requester) -> Result<bool> {
    if config.customers.is_none() || requester.channel != "telegram" {
        return Ok(false);
    }
    lock_link(tx, &requester.id).await?;
    Ok(tx.customer_of(&requester.id).await? != requester.customer)
}

/// So that a new request either sees a change of the link, or is seen by it.
async fn lock_link(tx: &mut Tx, account: &str) -> Result<()> {
    tx.lock_counts(vec![format!("link of {account}")]).await
}

/// The account's next messages go to other conversations, so nothing may stay open in those that it had. Only a
/// stranger who turns out to be a customer stays with the staff they were talking to.
async fn leave_behind(tx: &mut Tx, config: &Config, account: &str, was: Option<&str>, is: Option<&str>) -> Result<()> {
    if was == is {
        return Ok(());
    }
    lock_link(tx, account).await?;
    let people = config.people.keys().map(|name| Some(name.clone())).chain([None]);
    let known_as =
        |person| Requester { id: account.into(), person, customer: was.map(Into::into), ..Requester::default() };
    for call in tx.pending_of(people.map(|person| known_as(person).account()).collect()).await? {
        if call.origin.requester.id == account {
            tx.lock(&call.origin.conversation).await?;
            withdrawals::withdraw_from(tx, config, call.run_id, REQUESTER, &|other| other.id == call.id).await?;
        }
    }
    for conversation in tx.handed_over_by(account).await? {
        tx.lock(&conversation).await?;
        match is.filter(|_| was.is_none()) {
            Some(customer) => handoffs::follow_link(tx, config, &conversation, customer).await?,
            None => handoffs::cancel_in(tx, config, &conversation).await?,
        }
    }
    Ok(())
}
