//! What the config's rules say about one call.

use super::Draw;
use crate::config::{Agent, Config, Rule, Tool};
use crate::domain::{Ground, Json, Requester};
use crate::template::Expression;

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Allow,
    /// With the rule's `because`.
    Deny(Option<String>),
    /// It needs every one of these reviews.
    Review(Vec<String>, Vec<Ground>),
}

#[derive(Clone, Debug)]
pub struct Routing {
    pub usual: Route,
    /// The route without any `allow` rule.
    pub strict: Route,
    /// What the call takes from the allowances of the rules that allow it, or why that cannot be worked out.
    pub draws: Result<Vec<Draw>, String>,
    /// Identifies the rules.
    pub policy: String,
}

impl Routing {
    /// The review whose message the card would carry.
    pub fn first_reviews(&self) -> impl Iterator<Item = &String> {
        [&self.usual, &self.strict].into_iter().filter_map(|route| match route {
            Route::Review(reviews, _) => reviews.first(),
            Route::Allow | Route::Deny(_) => None,
        })
    }
}

/// What one ordered list of rules says.
#[derive(Default)]
struct Matches<'c> {
    /// The first match, if it is an `allow`.
    allow: Option<&'c Rule>,
    /// The first other rule that matches, or that fails with this cause.
    other: Option<(&'c Rule, Option<String>)>,
}

/// The shared rules and the tool's own are two lists. In each the first match decides, and of the two the
/// stricter wins, so that neither can open what the other shuts.
pub fn route(
    config: &Config,
    agent: &Agent,
    tool: &Tool,
    requester: &Requester,
    evaluate: impl Fn(&Expression) -> Result<Json, String>,
) -> Routing {
    let lists = [&tool.rules, &tool.shared_rules].map(|rules| first_matches(rules, &evaluate));
    let to_review = |name: &str| Route::Review(vec![name.to_owned()], Vec::new());
    let by_tool = || agent.review_of(tool).map_or(Route::Allow, to_review);
    let strictest = |matched: Vec<&(&Rule, Option<String>)>| {
        matched.into_iter().map(|(rule, failure)| route_of(rule, failure, config, agent, tool)).reduce(stricter)
    };
    let allowing: Vec<_> = lists.iter().filter_map(|list| list.allow).collect();
    let first_in_list = lists.iter().filter(|list| list.allow.is_none()).filter_map(|list| list.other.as_ref());
    let usual = strictest(first_in_list.collect()).unwrap_or_else(|| match allowing.is_empty() {
        true => by_tool(),
        // An agent's own `review` gates every call, whatever the rules allow.
        false => agent.review.as_deref().map_or(Route::Allow, to_review),
    });
    let mut allowances: Vec<_> = allowing.iter().flat_map(|rule| &rule.allowances).collect();
    allowances.sort();
    allowances.dedup();
    let without_allow =
        strictest(lists.iter().filter_map(|list| list.other.as_ref()).collect()).unwrap_or_else(by_tool);
    Routing {
        strict: stricter(usual.clone(), without_allow),
        draws: (allowances.into_iter().filter(|_| usual == Route::Allow))
            .map(|name| Draw::new(name, &config.allowances[name], requester, &evaluate))
            .collect(),
        usual,
        policy: agent.policy_of(tool),
    }
}

fn first_matches<'c>(rules: &'c [Rule], evaluate: impl Fn(&Expression) -> Result<Json, String>) -> Matches<'c> {
    let mut matches = Matches::default();
    for rule in rules {
        let is_allow = rule.then == Rule::ALLOW;
        if is_allow && matches.allow.is_some() {
            continue;
        }
        match rule.when.as_ref().map_or(Ok(true), |when| when.as_condition(evaluate(when)?)) {
            Ok(false) => {}
            Ok(true) if is_allow => matches.allow = Some(rule),
            holds => return Matches { other: Some((rule, holds.err())), ..matches },
        }
    }
    matches
}

fn route_of(rule: &Rule, failure: &Option<String>, config: &Config, agent: &Agent, tool: &Tool) -> Route {
    let (review, ground) = match failure.clone() {
        None if rule.then == Rule::DENY => return Route::Deny(rule.because.clone()),
        None => (rule.review(), Ground::Rule { rule: rule.because.as_deref().unwrap_or(rule.condition()).into() }),
        // The rule cannot be judged, so a person judges. If there is no one to ask, the gate stays shut.
        Some(cause) => {
            let review = rule.review().or(agent.review_of(tool)).or_else(|| config.fallback_review(agent));
            (review, Ground::RuleFailed { cause })
        }
    };
    review.map_or(Route::Deny(None), |review| Route::Review(vec![review.into()], vec![ground]))
}

fn stricter(one: Route, other: Route) -> Route {
    match (one, other) {
        (Route::Review(mut reviews, mut grounds), Route::Review(more_reviews, more_grounds)) => {
            add_missing(&mut reviews, more_reviews);
            add_missing(&mut grounds, more_grounds);
            Route::Review(reviews, grounds)
        }
        (denial @ Route::Deny(_), _) | (_, denial @ Route::Deny(_)) => denial,
        (Route::Allow, route) | (route, Route::Allow) => route,
    }
}

pub(super) fn add_missing<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
