//! The calls that were frozen and approved with another, and run once it has succeeded.

use crate::config::Config;
use crate::domain::{Call, CallState, FrozenCall, Run};
use jiff::Timestamp;

/// Each is a call of its own in `run`, with its own attempts and outcome.
pub fn follow_ups(first: &Call, run: &Run, config: &Config, now: Timestamp) -> Vec<Call> {
    let frozen = first.frozen.follow_ups.iter().filter(|_| first.state == CallState::Succeeded);
    let policy_of = |name: &str| Some(config.agents.get(&first.origin.agent)?.policy_of(config.follow_ups.get(name)?));
    let call = |frozen: &FrozenCall| Call {
        leader: Some(first.id),
        policy: policy_of(&frozen.tool).unwrap_or_default(),
        ..Call::new(run, frozen.clone(), now)
    };
    frozen.map(call).collect()
}
