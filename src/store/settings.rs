//! The config generation: which config the gate is to decide by. The server that started last sets it.

use super::Tx;
use super::db::params;
use crate::domain::EventKind;
use anyhow::Result;

impl Tx {
    /// Makes this process's config the current one. Returns whether that was a change.
    pub async fn adopt_config(&mut self) -> Result<bool> {
        let sql = "INSERT INTO settings (name, value) VALUES ('config_generation', $1)
                   ON CONFLICT (name) DO UPDATE SET value = $1 WHERE settings.value <> $1";
        let generation = self.shared.generation.clone();
        let has_changed = self.execute(sql, params![generation.as_str()]).await? == 1;
        if has_changed {
            self.audit("service", EventKind::ConfigChanged, None, generation);
        }
        Ok(has_changed)
    }

    pub async fn has_current_config(&mut self) -> Result<bool> {
        if self.shared.lock.is_some() {
            return Ok(true);
        }
        let sql = "SELECT value FROM settings WHERE name = 'config_generation'";
        let current: Option<String> = self.one(sql, params![], |row| row.parsed("value")).await?;
        Ok(current.is_none_or(|current| current == self.shared.generation))
    }
}
