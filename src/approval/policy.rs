//! What the config's rules say about one call.

use super::{Draw, lacks_identity};
use crate::config::{Agent, Config, Rule, Tool};
use crate::domain::{Ground, Json, Requester, SkipReason};
use crate::template::Expression;

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Allow,
    /// With what the model is told besides, such as a rule's `because`.
    Refuse(SkipReason, Option<String>),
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
    /// The conditions of the rules that allow it, for the audit log.
    pub allowed_by: Vec<String>,
    /// Identifies the rules.
    pub policy: String,
}

impl Routing {
    pub fn refusing(reason: SkipReason, detail: Option<String>) -> Self {
        let route = Route::Refuse(reason, detail);
        Self {
            usual: route.clone(),
            strict: route,
            draws: Ok(Vec::new()),
            allowed_by: Vec::new(),
            policy: String::new(),
        }
    }

    /// The reviews whose message the card could carry.
    pub fn first_reviews(&self) -> impl Iterator<Item = &String> {
        [&self.usual, &self.strict].into_iter().filter_map(|route| match route {
            Route::Review(reviews, _) => reviews.first(),
            Route::Allow | Route::Refuse(..) => None,
        })
    }
}

/// What one ordered list of rules says.
struct Verdict<'c> {
    /// The first match, if it is an `allow`.
    allow: Option<&'c Rule>,
    /// What the other rules say, if any of them matches or fails.
    otherwise: Option<Route>,
}

/// The shared rules and the tool's own are two lists. In each the first match decides, and of the two the
/// stricter wins, so that neither can open what the other shuts. An agent's own `review` holds whatever they say.
pub fn route(
    config: &Config,
    agent: &Agent,
    tool: &Tool,
    requester: &Requester,
    evaluate: impl Fn(&Expression) -> Result<Json, String>,
) -> Routing {
    if lacks_identity(tool, requester, config) {
        return Routing::refusing(SkipReason::Unverified, None);
    }
    let by_tool = || to_review(agent.review_of(tool), None);
    let by_agent = || to_review(agent.review_for_all(tool), None);
    // If there is no one but the requester to judge what a rule could not, the gate stays shut.
    let in_doubt = || {
        let usual = agent.review_of(tool).filter(|&review| !config.reviews[review].names_requester());
        usual
            .or_else(|| config.fallback_review(agent))
            .map_or(Route::Refuse(SkipReason::Denied, None), |review| to_review(Some(review), None))
    };
    let lists = [&tool.rules, &tool.shared_rules].map(|rules| verdict_of(rules, &evaluate, in_doubt));
    let allowing: Vec<_> = lists.iter().filter_map(|list| list.allow).collect();

    let first_matches = lists.iter().filter_map(|list| list.allow.map(|_| Route::Allow).or(list.otherwise.clone()));
    let usual = stricter(first_matches.reduce(stricter).unwrap_or_else(by_tool), by_agent());
    let without_allow = lists.iter().filter_map(|list| list.otherwise.clone()).reduce(stricter).unwrap_or_else(by_tool);

    let mut allowances: Vec<_> = allowing.iter().flat_map(|rule| &rule.allowances).collect();
    allowances.sort();
    allowances.dedup();
    Routing {
        strict: stricter(usual.clone(), without_allow),
        draws: (allowances.into_iter().filter(|_| usual == Route::Allow))
            .map(|name| Draw::new(name, &config.allowances[name], requester, &evaluate))
            .collect(),
        allowed_by: allowing.iter().map(|rule| rule.condition().into()).collect(),
        usual,
        policy: agent.policy_of(tool),
    }
}

/// A rule that cannot be judged may or may not hold. So the call needs what that rule would ask for, and what
/// the rules after it ask for, and a person.
fn verdict_of<'c>(
    rules: &'c [Rule],
    evaluate: impl Fn(&Expression) -> Result<Json, String>,
    in_doubt: impl Fn() -> Route,
) -> Verdict<'c> {
    let (mut allow, mut routes) = (None, Vec::new());
    for rule in rules {
        let is_allow = rule.then == Rule::ALLOW;
        if is_allow && (allow.is_some() || !routes.is_empty()) {
            continue;
        }
        match rule.when.as_ref().map_or(Ok(true), |when| when.as_condition(evaluate(when)?)) {
            Ok(false) => {}
            Ok(true) if is_allow => allow = Some(rule),
            Ok(true) => {
                let ground = Ground::Rule { rule: rule.because.as_deref().unwrap_or(rule.condition()).into() };
                routes.push(rule.review().map_or(Route::Refuse(SkipReason::Denied, rule.because.clone()), |name| {
                    to_review(Some(name), Some(ground))
                }));
                break;
            }
            Err(cause) => {
                let failed =
                    Route::Review(Vec::from_iter(rule.review().map(Into::into)), vec![Ground::RuleFailed { cause }]);
                routes.push(stricter(in_doubt(), failed));
            }
        }
    }
    Verdict { allow, otherwise: routes.into_iter().reduce(stricter) }
}

fn to_review(review: Option<&str>, ground: Option<Ground>) -> Route {
    review.map_or(Route::Allow, |review| Route::Review(vec![review.into()], Vec::from_iter(ground)))
}

fn stricter(one: Route, other: Route) -> Route {
    match (one, other) {
        (Route::Review(mut reviews, mut grounds), Route::Review(more_reviews, more_grounds)) => {
            add_missing(&mut reviews, more_reviews);
            add_missing(&mut grounds, more_grounds);
            Route::Review(reviews, grounds)
        }
        (denial @ Route::Refuse(..), _) | (_, denial @ Route::Refuse(..)) => denial,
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
