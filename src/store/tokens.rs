//! Sign-in links, sessions and review links.

use super::db::{Row, params};
use super::{Db, Tx};
use crate::domain::{ApprovalId, Secret};
use anyhow::Result;
use jiff::Timestamp;
use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    SignIn,
    Session,
    Review,
    /// Not a credential: a group's album that is meant for a bot.
    Album,
}

/// What a token stands for.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub person: String,
    /// The one approval that a review link opens.
    pub approval: Option<ApprovalId>,
}

fn read(row: &Row) -> Result<Grant> {
    Ok(Grant { person: row.parsed("person")?, approval: row.maybe_parsed("approval_id")? })
}

impl Db {
    pub async fn grant(&mut self, token: &Secret, purpose: Purpose, now: Timestamp) -> Result<Option<Grant>> {
        let sql = "SELECT * FROM tokens WHERE hash = $1 AND purpose = $2 AND expires_at > $3";
        self.one(sql, params![token.hash(), <&str>::from(purpose), now], read).await
    }

    pub async fn has_sessions(&mut self, now: Timestamp) -> Result<bool> {
        let sql = "SELECT * FROM tokens WHERE purpose = 'session' AND expires_at > $1 LIMIT 1";
        Ok(self.one(sql, params![now], read).await?.is_some())
    }
}

impl Tx {
    pub async fn issue_token(&mut self, purpose: Purpose, grant: &Grant, expires_at: Timestamp) -> Result<Secret> {
        let token = Secret::random();
        self.keep_token(&token, purpose, grant, expires_at).await.map(|()| token)
    }

    pub async fn keep_token(
        &mut self,
        token: &Secret,
        purpose: Purpose,
        grant: &Grant,
        expires_at: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO tokens (hash, purpose, person, approval_id, expires_at) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (hash) DO UPDATE SET expires_at = $5";
        let params = params![token.hash(), <&str>::from(purpose), grant.person.as_str(), grant.approval, expires_at];
        self.execute(sql, params).await.map(drop)
    }

    /// Deletes a token, and returns what it stood for if it was valid.
    pub async fn spend_token(&mut self, token: &Secret, purpose: Purpose) -> Result<Option<Grant>> {
        let now = self.now();
        let sql = "DELETE FROM tokens WHERE hash = $1 AND purpose = $2 AND expires_at > $3 RETURNING *";
        self.one(sql, params![token.hash(), <&str>::from(purpose), now], read).await
    }
}
