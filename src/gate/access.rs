//! How people prove who they are on the web: sign-in links, sessions, and the links in review emails.

use super::Gate;
use crate::approval;
use crate::domain::{Approval, Content, EventKind, Secret};
use crate::store::{Grant, Purpose, Tx, Visibility};
use anyhow::Result;
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const SIGN_IN_LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const SESSION_LIFETIME: Duration = DAY.saturating_mul(14);
/// How long after the deadline a review link still shows how the approval ended.
const REVIEW_LINK_GRACE: Duration = DAY.saturating_mul(7);

impl Gate {
    pub async fn sign_in_link(&self, person: &str) -> Result<String> {
        let grant = Grant { person: person.into(), approval: None };
        self.link("login", Purpose::SignIn, grant, self.store.clock().now() + SIGN_IN_LIFETIME).await
    }

    /// A link with which one person can see and decide one approval.
    pub async fn review_link(&self, person: &str, approval: &Approval) -> Result<String> {
        let grant = Grant { person: person.into(), approval: Some(approval.id) };
        self.link("review", Purpose::Review, grant, approval.expires_at + REVIEW_LINK_GRACE).await
    }

    async fn link(&self, page: &str, purpose: Purpose, grant: Grant, expires_at: jiff::Timestamp) -> Result<String> {
        let token =
            self.store.write(async move |tx: &mut Tx| tx.issue_token(purpose, &grant, expires_at).await).await?;
        Ok(self.config.server.link(&format!("/{page}/{}", token.expose())))
    }

    /// What a token stands for, without spending it. It is void once its person has left the config.
    pub async fn grant(&self, token: &Secret, purpose: Purpose) -> Result<Option<Grant>> {
        let grant = self.store.read().await?.grant(token, purpose, self.store.clock().now()).await?;
        Ok(grant.filter(|grant| self.config.people.contains_key(&grant.person)))
    }

    /// Spends a sign-in link on a session.
    pub async fn sign_in(&self, link: Secret) -> Result<Option<Secret>> {
        let sign_in = async move |tx: &mut Tx| {
            let Some(grant) = tx.spend_token(&link, Purpose::SignIn).await? else { return Ok(None) };
            begin_session(tx, grant.person, "by a link").await.map(Some)
        };
        self.store.write(sign_in).await
    }

    /// For someone whom the OpenID provider has vouched for.
    pub async fn sign_in_vouched(&self, person: String) -> Result<Secret> {
        self.store.write(async move |tx: &mut Tx| begin_session(tx, person, "by OpenID Connect").await).await
    }

    /// Does nothing for an address that is nobody's.
    pub async fn mail_sign_in_link(&self, email: &str) -> Result<()> {
        let address = self.config.sign_in_address(email);
        let queue = async move |tx: &mut Tx| match &address {
            Some(address) => tx.send_unordered(address, Content::SignIn).await,
            None => Ok(()),
        };
        self.store.write(queue).await
    }

    pub async fn sign_out(&self, session: Secret) -> Result<()> {
        self.store.write(async move |tx: &mut Tx| tx.spend_token(&session, Purpose::Session).await.map(drop)).await
    }

    pub fn visibility_for(&self, person: &str) -> Visibility {
        let found = self.config.people.get(person);
        let own_reviews = || approval::reviews_open_to(person, &self.config, self.store.clock().now());
        Visibility {
            reviews: found.is_none_or(|found| !found.sees_all_reviews()).then(own_reviews),
            agents: found.and_then(|found| found.agents.clone()),
            source: None,
        }
    }
}

async fn begin_session(tx: &mut Tx, person: String, how: &str) -> Result<Secret> {
    tx.audit(format!("person:{person}"), EventKind::SignedIn, Some(&person), how);
    tx.issue_token(Purpose::Session, &Grant { person, approval: None }, tx.now() + SESSION_LIFETIME).await
}
