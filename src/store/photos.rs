//! The photos that users have sent. The pictures are with their channel, or among the images.

use super::db::{json, params};
use super::{Db, Tx};
use crate::domain::{ConversationKey, Photo};
use anyhow::Result;
use jiff::Timestamp;

impl Db {
    /// The latest, oldest first.
    pub async fn photos_since(
        &mut self,
        conversation: &ConversationKey,
        since: Timestamp,
        limit: i64,
    ) -> Result<Vec<Photo>> {
        let sql = "SELECT photo FROM photos WHERE conversation = $1 AND at > $2 ORDER BY at DESC LIMIT $3";
        Ok(self
            .all(sql, params![conversation, since, limit], |row| row.json("photo"))
            .await?
            .into_iter()
            .rev()
            .collect())
    }
}

impl Tx {
    pub async fn insert_photo(&mut self, conversation: &ConversationKey, photo: &Photo) -> Result<()> {
        let params = params![conversation, self.now(), json(photo)];
        self.execute("INSERT INTO photos (conversation, at, photo) VALUES ($1, $2, $3)", params).await.map(drop)
    }

    pub async fn forget_photos(&mut self, conversation: &ConversationKey, before: Timestamp) -> Result<()> {
        self.execute("DELETE FROM photos WHERE conversation = $1 AND at < $2", params![conversation, before])
            .await
            .map(drop)
    }
}
