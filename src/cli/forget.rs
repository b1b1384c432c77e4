//! `countersign forget`.

use super::{admin, say};
use crate::dossier;
use crate::gate::Gate;
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::io::{IsTerminal, stdin};

#[derive(Args)]
pub(super) struct Arguments {
    /// Their $user.id, such as telegram:1234567. customer:ID and person:NAME stand for them on every channel
    user: String,
    /// Print all that is stored about them as JSON, and erase nothing
    #[arg(long)]
    export: bool,
    /// Do not ask before erasing
    #[arg(long, short, conflicts_with = "export")]
    yes: bool,
    /// The admin who does it [default: the only one]
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
}

pub(super) async fn run(gate: &Gate, Arguments { user, export, yes, person }: Arguments) -> Result<()> {
    let by = admin(&gate.config, person)?;
    let unknown = || {
        format!(
            "Nothing is stored about `{user}`. Name them as an approval's `requester.id` does, such as telegram:1234567."
        )
    };
    if export {
        return Ok(say!("{}", dossier::export(gate, &user, by).await?.with_context(unknown)?)?);
    }
    if !yes && stdin().is_terminal() {
        eprint!("Erase all that is stored about {user}? This cannot be undone. [y/N] ");
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "Nothing was erased.");
    }
    let conversations = gate.forget(&user, by).await??.with_context(unknown)?;
    say!("Erased {user}. Conversations: {conversations}.")?;
    eprintln!(
        "A running server rewrites their cards and clears their external memories, or else the next one to start."
    );
    Ok(())
}
