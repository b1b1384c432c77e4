//! The images that users have sent to a model.

use super::db::params;
use super::{Db, Tx};
use crate::domain::{ConversationKey, File, Origin};
use anyhow::Result;
use jiff::Timestamp;

impl Db {
    /// Its media type, and its content in base64.
    pub async fn image(&mut self, id: &str) -> Result<Option<(String, String)>> {
        let sql = "SELECT media_type, base64 FROM images WHERE id = $1";
        self.one(sql, params![id], |row| Ok((row.parsed("media_type")?, row.parsed("base64")?))).await
    }

    pub async fn has_image(&mut self, conversation: &ConversationKey, id: &str) -> Result<bool> {
        let sql = "SELECT id FROM images WHERE id = $1 AND conversation = $2";
        Ok(self.one(sql, params![id, conversation], |_| Ok(())).await?.is_some())
    }

    pub async fn image_bytes_since(&mut self, agent: &str, since: Timestamp) -> Result<i64> {
        let sql = "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) AS bytes FROM images WHERE agent = $1 AND at > $2";
        Ok(self.one(sql, params![agent, since], |row| row.integer("bytes")).await?.unwrap_or_default())
    }
}

impl Tx {
    /// Stores those that come with their content.
    pub async fn insert_images(&mut self, origin: &Origin, files: &[File]) -> Result<()> {
        let sql = "INSERT INTO images (id, conversation, agent, at, size, media_type, base64)
                   VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        for image in files.iter().filter_map(File::image) {
            let Some(base64) = image.base64.as_deref() else { continue };
            let (id, agent, media_type) = (image.id.as_str(), origin.agent.as_str(), image.media_type.as_str());
            let params = params![id, &origin.conversation, agent, self.now(), image.size as i64, media_type, base64];
            self.execute(sql, params).await?;
        }
        Ok(())
    }
}
