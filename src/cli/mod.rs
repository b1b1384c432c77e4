//! The command line. Exit status 0 is success, 1 a failed check or action, 2 a wrong call or a bad config.

mod approvals;
mod audit;
mod chat;
mod check;
mod copies;
mod doctor;
mod forget;
mod import;
mod index;
mod init;
mod operations;
mod outlook;
mod serve;
mod signals;
mod tools;
mod usage;

use crate::config::{Config, ConfigError, Database, Telemetry};
use crate::domain::text::suggestion;
use crate::gate::{Gate, SIGN_IN_LIFETIME};
use crate::telemetry::start_logging;
use crate::tools::{QUERIER, serve_one_query};
use crate::{app, files};
use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use strum::VariantNames;
use tracing::Level;

/// Like `println!`, but a closed pipe is an error to return, not a panic.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($argument)*)
    }};
}
use say;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    /// The config file
    #[arg(long, short, global = true, value_name = "FILE", default_value = "config.toml")]
    config: PathBuf,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server (the default)
    Serve,
    /// Write a starter config with a sample shop
    Init {
        /// Where to write it [default: where --config points]
        folder: Option<PathBuf>,
    },
    /// Check the config, show how each agent's tools are gated, and look for ways round the gate
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Try each channel's credentials against its service, and say how to fix what fails
    Doctor(doctor::Arguments),
    /// Make a config from another tool's export
    #[command(subcommand)]
    Import(import::Source),
    /// Talk to an agent in the terminal
    Chat(chat::Arguments),
    /// List the tools and the catalogue, call one by hand, or accept what an MCP server has changed
    Tools(tools::Arguments),
    /// Bring the indexes of the knowledge tools up to date, and name the files that cannot be read
    Index(index::Arguments),
    /// List, show and decide approvals
    Approvals(approvals::Arguments),
    /// List the calls whose outcome is unknown, say what became of one, or retry one that failed
    Resolve(operations::Resolve),
    /// Stop a tool or an agent at once
    Pause(operations::Switch),
    /// Undo a pause
    Resume(operations::Switch),
    /// Verify and export the audit log
    #[command(subcommand)]
    Audit(audit::Action),
    /// Erase one user everywhere, or export all that is stored about them
    Forget(forget::Arguments),
    /// Copy the database to a new SQLite file, while it is being served or not, and print the file's name
    Backup {
        /// A new file, or a folder [default: a name with the time, in this folder]
        file: Option<PathBuf>,
    },
    /// Copy a backup into the config's database, which must be unused
    Restore { file: PathBuf },
    /// Move a SQLite database, whose server has stopped, into the config's database, which must be unused
    Move { file: PathBuf },
    /// Show tokens, cost and latency by day, agent and model
    Usage(usage::Arguments),
    #[command(name = files::READER, hide = true)]
    ReadDocument,
    #[command(name = QUERIER.command, hide = true)]
    RunQuery,
    /// Print a one-time sign-in link for the dashboard
    Login {
        /// A name under [people] [default: the first admin]
        person: Option<String>,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

pub async fn main() -> ExitCode {
    let Arguments { config, command } = Arguments::parse();
    let command = command.unwrap_or(Command::Serve);
    let Err(error) = run(config, command).await else { return ExitCode::SUCCESS };
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("{error:#}");
    ExitCode::from(if error.is::<ConfigError>() || error.is::<WrongCall>() { 2 } else { 1 })
}

async fn run(file: PathBuf, command: Command) -> Result<()> {
    if !matches!(command, Command::Serve) {
        start_logging(&Telemetry::default(), Level::WARN)?;
    }
    let config = || Config::load(&file);
    match command {
        Command::Serve => serve::run(&file).await,
        Command::Init { folder } => init::run(&folder.map_or(file.clone(), |folder| folder.join("config.toml"))),
        Command::Check { json } => check::run(config()?, json).await,
        // It is mostly run before the first start. A refresh token that it is given must still be stored.
        Command::Doctor(arguments) => on_database(config()?, async |gate| doctor::run(gate, arguments).await).await,
        Command::Import(source) => import::run(source),
        Command::Chat(arguments) => chat::run(&file, arguments).await,
        Command::Tools(arguments) => tools::run(&file, arguments).await,
        Command::Index(arguments) => index::run(config()?, arguments).await,
        Command::Approvals(arguments) => visiting(config()?, async |gate| approvals::run(gate, arguments).await).await,
        Command::Resolve(arguments) => {
            visiting(config()?, async |gate| operations::resolve(gate, arguments).await).await
        }
        Command::Pause(switch) => visiting(config()?, async |gate| operations::switch(gate, switch, true).await).await,
        Command::Resume(switch) => {
            visiting(config()?, async |gate| operations::switch(gate, switch, false).await).await
        }
        Command::Audit(action) => visiting(config()?, async |gate| audit::run(gate, action).await).await,
        Command::Usage(arguments) => visiting(config()?, async |gate| usage::run(gate, arguments).await).await,
        Command::Forget(arguments) => visiting(config()?, async |gate| forget::run(gate, arguments).await).await,
        Command::Backup { file } => visiting(config()?, async |gate| copies::back_up(gate, file).await).await,
        Command::Restore { file } => copies::restore(config()?, &file).await,
        Command::Move { file } => copies::move_from(config()?, &file).await,
        Command::ReadDocument => files::serve_one_document().await,
        Command::RunQuery => serve_one_query().await,
        Command::Login { person } => visiting(config()?, async |gate| login(gate, person).await).await,
    }
}

/// Runs a command on the database, beside a server or without one.
async fn visiting(config: Config, command: impl AsyncFnOnce(&Gate) -> Result<()>) -> Result<()> {
    // A new, empty one would say that all is well, or take a pause that no server will see.
    if let Database::Sqlite(file) = &config.database
        && !file.exists()
    {
        bail!(WrongCall(format!(
            "There is no database at {}. Start the server once, or name its config with --config.",
            file.display()
        )));
    }
    on_database(config, command).await
}

async fn on_database(config: Config, command: impl AsyncFnOnce(&Gate) -> Result<()>) -> Result<()> {
    let gate = app::visit(config).await?;
    let done = command(&gate).await;
    gate.store.close().await;
    done
}

async fn login(gate: &Gate, person: Option<String>) -> Result<()> {
    let config = &gate.config;
    let person = match person {
        Some(person) => known("person", person, config.people.keys())?,
        None => first_to_sign_in(config)
            .ok_or(WrongCall("Nobody can sign in yet. Add a section such as [people.dana].".into()))?
            .into(),
    };
    say!("{}", gate.sign_in_link(&person).await?)?;
    eprintln!("This link signs in as {person}. It works once, within {} minutes.", SIGN_IN_LIFETIME.as_secs() / 60);
    Ok(())
}

fn first_to_sign_in(config: &Config) -> Option<&str> {
    let mut people = config.people.keys().map(String::as_str);
    people.clone().find(|person| config.is_admin(person)).or(people.next())
}

/// The admin that `--as` names. It can be left out if there is only one.
fn admin(config: &Config, person: Option<String>) -> Result<String, WrongCall> {
    let admins = config.people.keys().filter(|person| config.is_admin(person));
    match (person, &Vec::from_iter(admins.clone())[..]) {
        (_, []) => Err(WrongCall("This needs an admin. Add `role = \"admin\"` to a person in the config.".into())),
        (Some(person), _) => known("admin", person, admins),
        (None, [only]) => Ok(only.to_string()),
        (None, _) => Err(WrongCall("The audit log records who does this. Name an admin with --as.".into())),
    }
}

/// Takes `-` for `_`, and any letter case.
fn one_of<T: FromStr + VariantNames>(word: &str) -> Result<T, String> {
    word.to_lowercase().replace('-', "_").parse().map_err(|_| suggestion(word, T::VARIANTS.iter().copied()))
}

/// Checks a name that was given on the command line.
fn known<'a>(what: &str, name: String, names: impl Iterator<Item = &'a String> + Clone) -> Result<String, WrongCall> {
    match names.clone().any(|known| *known == name) {
        true => Ok(name),
        false => {
            Err(WrongCall(format!("There is no {what} `{name}`. {}", suggestion(&name, names.map(String::as_str)))))
        }
    }
}
