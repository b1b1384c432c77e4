//! `countersign serve`.

use super::signals::Signals;
use super::{first_to_sign_in, say};
use crate::app::{self, App};
use crate::config::Database;
use crate::config::{Config, Provider};
use crate::domain::Clock;
use crate::gate::{Gate, SIGN_IN_LIFETIME};
use crate::store::AlreadyServed;
use crate::telemetry::start_logging;
use anyhow::Result;
use std::path::Path;
use tracing::Level;

pub(super) async fn run(file: &Path) -> Result<()> {
    let (mut signals, mut reloads, config) = (Signals::to_stop()?, Signals::to_reload()?, Config::load(file)?);
    let _traces = start_logging(&config.telemetry, Level::INFO)?;
    let mut app = App::start(config, Clock::default()).await?;
    // A server whose terminal has gone still serves.
    let _ = say!("{}", welcome(&app.gate).await?);

    loop {
        tokio::select! {
            () = signals.next() => break,
            () = reloads.next() => reload(&mut app, file).await,
        }
    }
    tracing::info!("Stopping once the calls in flight have finished. Press Ctrl-C again to stop at once.");
    tokio::select! {
        () = app.stop() => Ok(()),
        () = signals.next() => std::process::exit(1),
    }
}

async fn reload(app: &mut App, file: &Path) {
    match async { app.reload(Config::load(file)?).await }.await {
        Ok(()) => tracing::info!("Reloaded {}.", file.display()),
        Err(error) => {
            tracing::error!("The config was not reloaded, and the one from before goes on serving. {error:#}")
        }
    }
}

pub(super) async fn welcome(gate: &Gate) -> Result<String> {
    let config = &gate.config;
    let mut lines = vec![format!("Countersign is listening on {}", config.server.listen), String::new()];
    for (_, chat) in config.web_chats() {
        lines.push(format!("  Chat       {}", config.server.link(&format!("/chat/{}", chat.agent))));
    }
    lines.push(format!("  Dashboard  {}", config.server.link("/")));
    // Output often ends up in a log, so a link is only printed while nobody is signed in.
    let has_sessions = gate.store.read().await?.has_sessions(gate.store.clock().now()).await?;
    if let Some(person) = first_to_sign_in(config).filter(|_| !has_sessions) {
        lines.push(format!("  Sign in    {}", gate.sign_in_link(person).await?));
        let minutes = SIGN_IN_LIFETIME.as_secs() / 60;
        lines.push(format!(
            "             as {person}, once, within {minutes} minutes; `countersign login` prints another"
        ));
    }
    lines.extend(config.agents.keys().filter_map(|agent| scripted_note(config, agent)).map(|note| format!("\n{note}")));
    // With its last line ended, it reaches a pipe in one piece.
    Ok(lines.join("\n") + "\n")
}

pub(super) fn scripted_note(config: &Config, agent: &str) -> Option<String> {
    let model = &config.agents[agent].model;
    (config.models[model].provider == Provider::Scripted).then(|| {
        format!("The agent {agent} is scripted: it follows rules in a file. To use a real model, edit [models.{model}] in the config.")
    })
}

/// For a command whose work a server does. If none is running, one runs for as long as the command does.
pub(super) struct Served {
    pub gate: Gate,
    pub own_server: Option<App>,
}

impl Served {
    pub async fn join(file: &Path, config: Config) -> Result<Self> {
        match config.database {
            Database::Sqlite(_) => match App::start(Config::load(file)?, Clock::default()).await {
                Err(error) if error.is::<AlreadyServed>() => {}
                started => return started.map(|app| Self { gate: app.gate.clone(), own_server: Some(app) }),
            },
            // Starting a server here would make this config the current one for all the others.
            Database::Postgres(_) => {
                eprintln!("On PostgreSQL, answers come only while `countersign serve` is running.")
            }
        }
        Ok(Self { gate: app::visit(config).await?, own_server: None })
    }

    pub async fn leave(self) {
        match self.own_server {
            Some(app) => app.stop().await,
            None => self.gate.store.close().await,
        }
    }
}
