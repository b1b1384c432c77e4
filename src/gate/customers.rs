//! Tying a chat account to one of the shop's customers, and undoing that.

use super::Gate;
use crate::domain::{Canned, EventKind, StartLink};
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
        let link_up = async move |tx: &mut Tx| {
            if tx.now() >= link.expires_at || !tx.spend_link(&link, &message).await? {
                return Ok(Canned::LinkSpent);
            }
            tx.link(&account, &link.customer).await?;
            tx.audit("service", EventKind::Linked, None, "")
                .with_values(&account, json!({ "account": account, "customer": link.customer }));
            Ok(Canned::Linked)
        };
        self.store.write(link_up).await
    }

    /// Removes one of a customer's links, or all of them, and returns how many there were.
    pub async fn unlink(&self, customer: String, account: Option<String>, by: String) -> Result<usize> {
        let unlink = async move |tx: &mut Tx| {
            let accounts = tx.unlink(&customer, account.as_deref()).await?;
            for account in &accounts {
                tx.audit("service", EventKind::Unlinked, Some(&by), "")
                    .with_values(account, json!({ "account": account, "customer": customer }));
            }
            Ok(accounts.len())
        };
        self.store.write(unlink).await
    }
}
