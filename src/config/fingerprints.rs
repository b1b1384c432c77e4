//! Hashes that tell whether the part of a config that something was decided by has changed. Wording is in none.

use super::{Agent, Config, Rule, Tool};
use crate::domain::sha256;
use crate::template::Expression;
use std::fmt::Debug;

fn hash_of(settings: impl Debug) -> String {
    sha256(format!("{settings:?}"))
}

impl Agent {
    /// Identifies what sends this agent's calls of `tool` to a review.
    pub fn policy_of(&self, tool: &Tool) -> String {
        let meaning = |rule: &Rule| (rule.condition().to_owned(), rule.then.clone(), rule.allowances.clone());
        let rules = [&tool.shared_rules, &tool.rules].map(|rules| Vec::from_iter(rules.iter().map(meaning)));
        hash_of((self.review_of(tool), &self.review, rules, tool.require_verified))[..16].to_owned()
    }
}

impl Config {
    /// Identifies everything that the gate decides or erases by.
    pub(super) fn work_out_generation(&self) -> String {
        let people = self.people.iter().map(|(name, person)| {
            let role = (person.role, &person.agents);
            hash_of((name, &person.email, &person.accounts, &person.groups, role, &person.away))
        });
        let reviews = self.reviews.iter().map(|(name, review)| {
            let who = (&review.reviewers, review.quorum, &review.escalate, review.require_login, review.allow_edits);
            hash_of((
                name,
                who,
                &review.notify,
                review.remind_every,
                review.share_reason,
                &review.mask,
                review.hours.as_ref().map(|name| self.hours.get(name)),
            ))
        });
        let allowances = self.allowances.iter().map(|(name, allowance)| {
            let sources = [&allowance.per, &allowance.amount].map(|part| part.as_ref().map(Expression::source));
            hash_of((name, sources, allowance.within, allowance.calls, allowance.total))
        });
        let tools = self.tools.iter().map(|(name, tool)| {
            hash_of((name, &tool.definition, tool.idempotent, tool.untrusted, tool.unique_for, self.handoff(name)))
        });
        let agents = self.agents.iter().map(|(name, agent)| {
            let policies = Vec::from_iter(self.tools_of(agent).map(|(name, tool)| (name, agent.policy_of(tool))));
            hash_of((name, policies, &agent.answer_review, agent.cooldown))
        });
        sha256(
            people
                .chain(reviews)
                .chain(allowances)
                .chain(tools)
                .chain(agents)
                .chain([hash_of(&self.retention)])
                .collect::<String>(),
        )
    }
}
