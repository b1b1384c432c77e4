//! What every process must agree on before it starts a call: which config is the current one, and what is paused.

use super::db::{Param, Row, json, params};
use super::{Db, Tx};
use crate::domain::{EventKind, Pausable, Pause, Pauses};
use anyhow::{Result, ensure};

const GENERATION: &str = "config_generation";
const APPLIED: &str = "config_applied";
const TAKEN_OVER: &str = "taken over ";
pub(super) const MOVED: &str = "moved";
pub(super) const BACKUP: &str = "backup";

#[derive(Default)]
pub struct Settings {
    /// Of the config that was started or reloaded last.
    generation: Option<String>,
    /// The generation that all pending approvals have been held to.
    applied: Option<String>,
    pub pauses: Pauses,
    /// The agents that an admin has ever taken a conversation from.
    taken_over: Vec<String>,
    /// All that the database holds has gone to another, so serving it would do things a second time.
    pub is_moved: bool,
    /// It was written by `countersign backup`, and has not been served since.
    pub is_backup: bool,
}

impl Settings {
    pub fn refuse_if_moved(&self) -> Result<()> {
        ensure!(
            !self.is_moved,
            "This database has been moved to another with `countersign move`. Point `database.url` at that one."
        );
        Ok(())
    }
}

pub(super) fn pause_name(kind: Pausable, name: &str) -> String {
    format!("paused {} {name}", <&str>::from(kind))
}

impl Db {
    pub async fn settings(&mut self) -> Result<Settings> {
        let read = |row: &Row| Ok((row.parsed::<String>("name")?, row.parsed::<String>("value")?));
        let mut settings = Settings::default();
        for (name, value) in self.all("SELECT * FROM settings", params![], read).await? {
            match name.as_str() {
                GENERATION => settings.generation = Some(value),
                APPLIED => settings.applied = Some(value),
                MOVED => settings.is_moved = true,
                BACKUP => settings.is_backup = true,
                name if name.starts_with(TAKEN_OVER) => settings.taken_over.push(value),
                _ => settings.pauses.0.push(serde_json::from_str(&value)?),
            }
        }
        Ok(settings)
    }
}

impl Tx {
    /// Read once a transaction.
    async fn known_settings(&mut self) -> Result<&Settings> {
        let settings = match self.settings.take() {
            Some(settings) => settings,
            None => self.db.settings().await?,
        };
        Ok(self.settings.insert(settings))
    }

    pub async fn pauses(&mut self) -> Result<Pauses> {
        Ok(self.known_settings().await?.pauses.clone())
    }

    pub async fn was_ever_taken_over(&mut self, agent: &String) -> Result<bool> {
        Ok(self.known_settings().await?.taken_over.contains(agent))
    }

    pub async fn mark_taken_over(&mut self, agent: &str) -> Result<()> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        self.change_setting(sql, params![format!("{TAKEN_OVER}{agent}"), agent]).await.map(drop)
    }

    pub async fn has_current_config(&mut self) -> Result<bool> {
        let shift = self.shift.clone();
        Ok(self.known_settings().await?.generation.as_ref().is_none_or(|current| *current == shift.generation))
    }

    /// Makes this process's config the current one. Returns whether it has yet to be applied to what is pending.
    pub async fn adopt_config(&mut self, summary: &serde_json::Value) -> Result<bool> {
        self.known_settings().await?.refuse_if_moved()?;
        self.change_setting("DELETE FROM settings WHERE name = $1", params![BACKUP]).await?;
        if self.set_to_own_generation(GENERATION).await? {
            self.audit("service", EventKind::ConfigChanged, None, self.shift.generation.clone())
                .with_values("service", summary);
            self.change_setting("DELETE FROM settings WHERE name = $1", params![APPLIED]).await?;
        }
        let settings = self.known_settings().await?;
        Ok(settings.applied != settings.generation)
    }

    pub async fn mark_moved(&mut self) -> Result<()> {
        self.set_to_own_generation(MOVED).await.map(drop)
    }

    pub async fn mark_config_applied(&mut self) -> Result<()> {
        self.set_to_own_generation(APPLIED).await.map(drop)
    }

    /// Returns whether that was a change.
    async fn set_to_own_generation(&mut self, name: &str) -> Result<bool> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value <> $2";
        self.change_setting(sql, params![name, self.shift.generation.as_str()]).await
    }

    /// Returns false if it was paused already.
    pub async fn pause(&mut self, pause: &Pause) -> Result<bool> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        self.change_setting(sql, params![pause_name(pause.kind, &pause.name), json(pause)]).await
    }

    /// Returns false if it was not paused.
    pub async fn resume(&mut self, kind: Pausable, name: &str) -> Result<bool> {
        self.change_setting("DELETE FROM settings WHERE name = $1", params![pause_name(kind, name)]).await
    }

    async fn change_setting(&mut self, sql: &'static str, params: Vec<Param>) -> Result<bool> {
        self.settings = None;
        Ok(self.execute(sql, params).await? == 1)
    }
}
