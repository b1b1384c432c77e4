//! The pinned definitions of each MCP server's tools, by the name of its set.

use super::db::{json, params};
use super::{Db, Tx};
use crate::domain::Pins;
use anyhow::Result;

impl Db {
    /// With their revision, if that is later than `known`. The first is 1.
    pub async fn pins_after(&mut self, set: &str, known: i64) -> Result<Option<(i64, Pins)>> {
        let sql = "SELECT revision, record FROM pins WHERE name = $1 AND revision > $2";
        self.one(sql, params![set, known], |row| Ok((row.integer("revision")?, row.json("record")?))).await
    }
}

impl Tx {
    /// Nobody else can change them until the transaction ends.
    pub async fn hold_pins(&mut self, set: &str) -> Result<Option<Pins>> {
        self.lock_counts(vec![format!("pins of {set}")]).await?;
        Ok(self.pins_after(set, 0).await?.map(|(_, pins)| pins))
    }

    pub async fn save_pins(&mut self, set: &str, pins: &Pins) -> Result<()> {
        let sql = "INSERT INTO pins (name, revision, record) VALUES ($1, 1, $2)
                   ON CONFLICT (name) DO UPDATE SET revision = pins.revision + 1, record = $2";
        self.execute(sql, params![set, json(pins)]).await.map(drop)
    }
}
