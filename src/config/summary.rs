//! The policy as data, for `check --json` and the audit log. It holds no secret and no address.

use super::{Agent, Config, Review, Rule};
use crate::domain::text::duration;
use crate::template::Expression;
use serde_json::{Map, Value, json};

impl Config {
    pub fn summary(&self) -> Value {
        let agents = self.agents.iter().map(|(name, agent)| self.agent_summary(name, agent));
        let reviews: Map<_, _> =
            self.reviews.iter().map(|(name, review)| (name.clone(), self.review_summary(review))).collect();
        let allowances: Map<_, _> =
            self.allowances.iter().map(|(name, allowance)| (name.clone(), allowance.summary().into())).collect();
        let stand_ins: Map<_, _> = (self.people.iter())
            .filter_map(|(name, person)| Some((name.clone(), person.away.as_ref()?.stand_in.clone()?.into())))
            .collect();
        let admins = Vec::from_iter(self.admins());
        json!({ "agents": Vec::from_iter(agents), "reviews": reviews, "allowances": allowances, "stand_ins": stand_ins, "admins": admins })
    }

    fn agent_summary(&self, name: &str, agent: &Agent) -> Value {
        let rule = |rule: &Rule| json!({ "when": rule.condition(), "then": rule.then, "allowances": rule.allowances, "shared": !rule.tools.is_empty() });
        let tools = self.tools_of(agent).map(|(name, tool)| {
            let (review, rules) = (agent.review_of(tool), Vec::from_iter(tool.all_rules().map(rule)));
            json!({ "name": name, "effect": tool.effect(), "untrusted": tool.is_untrusted(), "review": review, "rules": rules,
 "require_verified": tool.require_verified, "lookups": tool.lookups, "follow_ups": tool.follow_ups, "unique_by": tool.unique_by, "agent": tool.kind.agent(),
 "set": tool.set, "steps": tool.kind.workflow().map(|workflow| Vec::from_iter(workflow.calls())) })
        });
        let Agent { model, fallback_model, review, answer_review, .. } = agent;
        let routes = agent
            .routes
            .iter()
            .map(|route| json!({ "when": route.when.as_ref().map(Expression::source), "call": route.call }));
        json!({ "name": name, "model": model, "fallback_model": fallback_model, "routes": Vec::from_iter(routes),
            "review": review, "answer_review": answer_review, "tools": Vec::from_iter(tools) })
    }

    fn review_summary(&self, review: &Review) -> Value {
        let people = |names| Vec::from_iter(self.people_named(names));
        json!({
            "people": people(&review.reviewers), "requester": review.names_requester(), "quorum": review.quorum,
            "escalates_to": people(review.escalates_to()), "timeout": duration(review.timeout), "require_login": review.require_login,
        })
    }
}
