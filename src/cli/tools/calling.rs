//! `countersign tools call`. The call is a run of its own, so it is gated, recorded and sent like the model's.

use crate::agent::{Accepted, Inbox, Incoming, RunWatch};
use crate::cli::serve::Served;
use crate::cli::{WrongCall, chat, say};
use crate::config::Config;
use crate::domain::text::{suggestion, visible};
use crate::domain::{CallState, Input, Json, Object, Origin};
use crate::gate::Gate;
use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use std::path::Path;

#[derive(Args)]
pub(super) struct Arguments {
    name: String,
    /// A text as it is, and anything else as JSON
    #[arg(value_name = "ARGUMENT=VALUE")]
    arguments: Vec<String>,
    /// The agent whose gate it passes, if several have the tool
    #[arg(long)]
    agent: Option<String>,
    /// Call as this person, who then cannot approve the call
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
}

pub(super) async fn run(
    file: &Path,
    Arguments { name, arguments, agent, person }: Arguments,
    as_json: bool,
) -> Result<()> {
    let config = Config::load(file)?;
    let origin = chat::origin(&config, Some(agent_with(&config, &name, agent)?), person)?;
    let served = Served::join(file, config).await?;
    // Apart from any chat, whose history and pending requests it must not join.
    let origin = Origin::new(&origin.agent, origin.source, &format!("{} by hand", origin.session), origin.requester);
    let done = call(&served.gate, origin, name, arguments, as_json).await;
    served.leave().await;
    done
}

fn agent_with(config: &Config, tool: &str, named: Option<String>) -> Result<String, WrongCall> {
    if config.tool_named(tool).is_none() || config.sets.contains_key(tool) {
        let known = config.tools.keys().filter(|&name| !config.sets.contains_key(name));
        return Err(WrongCall(format!(
            "There is no single tool `{tool}`. {}",
            suggestion(tool, known.map(String::as_str))
        )));
    }
    let agents = config
        .agents
        .keys()
        .filter(|&agent| config.tool_of(agent, tool).is_some() && named.as_ref().is_none_or(|named| named == agent));
    match &Vec::from_iter(agents.map(String::as_str))[..] {
        [only] => Ok(only.to_string()),
        [] => Err(WrongCall(format!(
            "A call passes the gate of an agent that has the tool. Add {tool} to that agent's `tools`."
        ))),
        several => Err(WrongCall(format!("Name the agent whose gate it passes with --agent: {}.", several.join(", ")))),
    }
}

async fn call(gate: &Gate, origin: Origin, name: String, typed: Vec<String>, as_json: bool) -> Result<()> {
    let tool =
        gate.tool_of(&origin.agent, &name).await.map_err(|cause| WrongCall(format!("Cannot call {name}: {cause}.")))?;
    let argument = |typed: &String| {
        let (key, text) = typed.split_once('=').ok_or(format!("write `{typed}` as ARGUMENT=VALUE"))?;
        Ok((key.to_owned(), tools::typed_argument(Some(&tool), key, text.into())?))
    };
    let arguments =
        typed.iter().map(argument).collect::<Result<Object, String>>().map(|given| Json::Object(given).to_string());
    let arguments = arguments.and_then(|given| tools::read_arguments(&tool, &given).map(|_| given));
    let arguments =
        arguments.map_err(|fault| WrongCall(format!("Nothing ran: {fault}. See `countersign tools show {name}`.")))?;
    let accepted =
        Inbox::new(gate.clone()).accept(Incoming::new(origin, Input::ByHand { tool: name, arguments })).await?;
    let Accepted::New(id) = accepted else { bail!("The call was not taken. Try again in a minute.") };
    let record = RunWatch::at_rest(&gate.store, id, std::future::pending::<()>()).await?;
    let (call, pending) =
        (record.calls.first(), record.all_calls().into_iter().find_map(|call| call.pending_approval()));
    let told = record.run.steps.first().and_then(|step| step.tool_uses.first()?.result.as_ref());
    match pending {
        _ if as_json => say!(
            "{:#}",
            json!({ "run_id": id, "state": call.map(|call| call.state), "result": told, "approval": pending.map(|approval| approval.id) })
        )?,
        Some(approval) => say!(
            "It is waiting for review as {0}. `countersign approvals show {0}` will have its result.",
            approval.id
        )?,
        None => say!("{}", visible(told.context("Nothing ran, because staff have taken this conversation over.")?))?,
    }
    ensure!(
        pending.is_some() || call.is_some_and(|call| call.state == CallState::Succeeded),
        "The call did not succeed."
    );
    Ok(())
}
