//! Looking at an MCP server's tools, and accepting what it has changed.

use super::{as_data, print_tool};
use crate::app;
use crate::cli::{WrongCall, admin, known, say};
use crate::config::{Config, Database};
use crate::domain::text::visible;
use crate::domain::{Definition, digest_of};
use crate::gate::Gate;
use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;

#[derive(Args)]
pub(super) struct Acceptance {
    /// The server's name under [tools]
    name: String,
    /// As `tools show` prints it, so that you accept only what you have read
    digest: String,
    /// The admin who does it [default: the only one]
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
}

/// `name` is the set's, or one member's.
pub(super) async fn show(config: Config, set: &str, name: &str, as_json: bool) -> Result<()> {
    if matches!(&config.database, Database::Sqlite(file) if !file.exists()) {
        bail!(WrongCall("An MCP server's tools are pinned in the database. Start the server once.".into()));
    }
    let gate = app::visit(config).await?;
    let shown = print_server(&gate, set, name, as_json).await;
    gate.tools.close().await;
    gate.store.close().await;
    shown
}

async fn print_server(gate: &Gate, set: &str, name: &str, as_json: bool) -> Result<()> {
    let problem = gate.look_at_server(set).await.unwrap_or_else(|error| Err(format!("{error:#}"))).err();
    let (known, held) = (gate.tools.mcp[set].known().await?, gate.held_tools(set).await?);
    let tools = known.members.tools.iter().filter(|(member, _)| name == set || *member == name);
    if as_json {
        let tools = Vec::from_iter(tools.map(|(name, tool)| as_data(name, tool)));
        let digest = (!held.is_empty()).then(|| digest_of(&held));
        return Ok(say!(
            "{:#}",
            json!({ "tools": tools, "held": held, "digest": digest, "remarks": known.members.remarks, "problem": problem })
        )?);
    }
    tools.clone().try_for_each(|(name, tool)| print_tool(&gate.config, name, tool))?;
    known.members.remarks.iter().try_for_each(|remark| say!("{}", visible(remark)))?;
    let whole = |definition: &Definition| visible(&format!("{:#}", json!(definition))).replace('\n', "\n  ");
    for (name, offered) in &held {
        match known.pins.as_ref().and_then(|pins| pins.accepted.get(name)) {
            Some(accepted) => {
                say!("Held: {} has changed from\n  {}\nto\n  {}\n", visible(name), whole(accepted), whole(offered))?
            }
            None => say!("Held: {} is new\n  {}\n", visible(name), whole(offered))?,
        }
    }
    if !held.is_empty() {
        say!("To offer these to the model: countersign tools accept {set} {}", digest_of(&held))?;
    }
    match problem {
        Some(cause) => bail!("The server could not be asked just now: {}", visible(&cause)),
        None if name != set && tools.count() == 0 => bail!(WrongCall(format!("The server {set} offers no `{name}`."))),
        None => Ok(()),
    }
}

pub(super) async fn accept(gate: &Gate, Acceptance { name, digest, person }: Acceptance) -> Result<()> {
    let (set, by) = (known("MCP server", name, gate.tools.mcp.keys())?, admin(&gate.config, person)?);
    ensure!(
        gate.accept_tools(set.clone(), digest, by).await?,
        "Nothing was accepted, because that is not the digest of the tools that are held now. See `countersign tools show {set}`."
    );
    Ok(say!("Accepted. The model is offered these tools from its next step on.")?)
}
