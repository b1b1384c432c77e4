//! Which customer each linked account belongs to.

use super::db::params;
use super::{Db, Tx};
use crate::domain::{StartLink, sha256};
use anyhow::Result;

impl Db {
    pub async fn accounts_of(&mut self, customer: &str) -> Result<Vec<String>> {
        let sql = "SELECT account FROM links WHERE customer = $1 ORDER BY account";
        self.all(sql, params![customer], |row| row.parsed("account")).await
    }

    pub async fn customer_of(&mut self, account: &str) -> Result<Option<String>> {
        self.one("SELECT customer FROM links WHERE account = $1", params![account], |row| row.parsed("customer")).await
    }
}

impl Tx {
    /// Returns false if another message has used the link. The same one may, because it can be delivered twice.
    pub async fn spend_link(&mut self, link: &StartLink, message: &str) -> Result<bool> {
        let sql = "INSERT INTO tokens (hash, purpose, person, expires_at) VALUES ($1, 'spent_link', $2, $3)
                   ON CONFLICT (hash) DO UPDATE SET person = $2 WHERE tokens.person = $2";
        Ok(self.execute(sql, params![sha256(link.to_string()), sha256(message), link.expires_at]).await? == 1)
    }

    pub async fn link(&mut self, account: &str, customer: &str) -> Result<()> {
        let sql =
            "INSERT INTO links (account, customer) VALUES ($1, $2) ON CONFLICT (account) DO UPDATE SET customer = $2";
        self.execute(sql, params![account, customer]).await.map(drop)
    }

    /// Removes one of a customer's links, or all of them. Returns the accounts.
    pub async fn unlink(&mut self, customer: &str, account: Option<&str>) -> Result<Vec<String>> {
        let sql = "DELETE FROM links WHERE customer = $1 AND account = COALESCE($2, account) RETURNING account";
        self.all(sql, params![customer, account], |row| row.parsed("account")).await
    }
}
