//! The latest tokens of each OAuth grant, sealed. A refresh token may work only once, so one process has it at a time.

use super::Tx;
use super::db::params;
use anyhow::Result;
use jiff::Timestamp;

impl Tx {
    /// `None` while another has it. The text is empty if nothing has been saved yet.
    pub async fn claim_grant(&mut self, id: &str, until: Timestamp) -> Result<Option<String>> {
        let sql = "INSERT INTO grants (id, sealed, claimed_until) VALUES ($1, '', $2)
                   ON CONFLICT (id) DO UPDATE SET claimed_until = $2 WHERE grants.claimed_until <= $3
                   RETURNING sealed";
        let now = self.now();
        self.one(sql, params![id, until, now], |row| row.parsed("sealed")).await
    }

    /// New tokens are saved even if the claim has run out, because the old ones are spent.
    pub async fn release_grant(&mut self, id: &str, claimed_until: Timestamp, sealed: Option<&str>) -> Result<()> {
        let sql = "UPDATE grants SET sealed = COALESCE($3, sealed),
                                     claimed_until = CASE claimed_until WHEN $2 THEN 0 ELSE claimed_until END
                   WHERE id = $1";
        self.execute(sql, params![id, claimed_until, sealed]).await.map(drop)
    }
}
