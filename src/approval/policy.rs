//! Whether a call runs, is refused or needs a review.

use crate::config::{Agent, Config, Rule, Tool};
use crate::template::Expression;

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Allow,
    Deny,
    Review(String),
}

/// The first rule that matches decides. `evaluate` says whether a rule's `when` holds, if it can.
pub fn route(config: &Config, agent: &Agent, tool: &Tool, evaluate: impl Fn(&Expression) -> Option<bool>) -> Route {
    let usual = agent.review_of(tool);
    let to_review = |name: &str| Route::Review(name.to_owned());
    for rule in &tool.rules {
        let named = rule.review();
        return match evaluate(&rule.when) {
            Some(false) => continue,
            // An agent's own `review` gates every call, whatever a tool's rules allow.
            Some(true) if rule.then == Rule::ALLOW => agent.review.as_deref().map_or(Route::Allow, to_review),
            Some(true) => named.map_or(Route::Deny, to_review),
            // The rule cannot be judged, so a person judges. If there is no one to ask, the gate stays shut.
            None => named.or(usual).or(config.default_review()).map_or(Route::Deny, to_review),
        };
    }
    usual.map_or(Route::Allow, to_review)
}
