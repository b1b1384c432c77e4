mod property;
mod routing;
mod voting;

use super::*;
use crate::config::Config;
use crate::domain::*;
use crate::template::{Engine, Scope};
use jiff::Timestamp;
use serde_json::json;
use std::cell::LazyCell;
use std::time::Duration;

const START: Timestamp = Timestamp::UNIX_EPOCH;
const HOUR: Duration = Duration::from_secs(3600);
const NO_PAUSES: Pauses = Pauses(Vec::new());

fn config(edits: &[(&str, &str)]) -> Config {
    Config::example(edits).unwrap()
}

fn customer() -> Requester {
    Requester {
        id: "telegram:1".into(),
        channel: "telegram".into(),
        external_id: Some("1".into()),
        ..Requester::default()
    }
}

/// A refund of this amount, frozen and routed.
fn revision(config: &Config, requester: &Requester, amount: f64, of: &str) -> Revision {
    let tool = &config.tools["refund"];
    let parameters = crate::tools::read_arguments(tool, &json!({ "amount": amount }).to_string()).unwrap();
    let scope = Scope::default().with("$tool", &json!({ "parameters": parameters })).with("$user", requester);
    let engine = LazyCell::new(|| Engine::new(&scope).unwrap());
    let routing = route(config, &config.agents["support"], tool, requester, |expression| engine.evaluate(expression));
    let frozen = crate::tools::freeze("refund", tool, parameters, Object::new()).unwrap();
    Revision { of: of.into(), frozen, routing, facts: Object::new(), message: String::new() }
}

fn admitted(config: &Config, requester: Requester, amount: f64, circumstances: &Circumstances) -> Call {
    let Revision { frozen, routing, .. } = revision(config, &requester, amount, "");
    let run =
        Run::new(Origin::new("support", "terminal".into(), "", requester), Input::Cancel, Given::default(), START);
    let mut call = Call::new(&run, frozen, START);
    admit(&mut call, &routing, circumstances, config);
    call
}

fn parked(config: &Config, requester: Requester) -> Call {
    admitted(config, requester, 5.0, &Circumstances::default())
}

fn cast(call: &mut Call, by: &str, decision: Decision, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    let ballot = Ballot { digest: Some(call.digest.clone()), ..Ballot::new(by.into(), "test", decision) };
    vote(call, &ballot, None, config, &NO_PAUSES, now)
}

fn approve(call: &mut Call, by: &str, config: &Config) -> Result<(), Refusal> {
    cast(call, by, Decision::Approve, config, START)
}

fn state(call: &Call) -> ApprovalState {
    call.approval.as_ref().unwrap().state
}
