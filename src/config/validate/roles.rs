//! Roles: an auditor must be asked for nothing, and a limit to some agents must leave each review enough people.

use super::Checks;
use crate::config::Role;
use indexmap::IndexSet;

impl Checks<'_, '_> {
    pub(super) fn roles(&mut self) {
        let config = self.config;
        let entry_agents = Vec::from_iter(config.entry_agents());
        for (name, person) in &config.people {
            let path = ["people", name, "agents"];
            self.require(person.agents != Some(Vec::new()), &path, "this is empty. Name an agent, or remove the line.");
            for agent in person.agents.iter().flatten() {
                self.refers(&path, "agent that users talk to, named", agent, entry_agents.iter().copied());
            }
            if let Some(duty) = self.duty_of(name).filter(|_| person.role == Role::Auditor) {
                let advice = format!("an auditor only reads, but {name} is {duty}. Change one or the other.");
                self.require(false, &["people", name, "role"], &advice);
            }
        }
        if config.people.values().any(|person| person.agents.is_some()) {
            entry_agents.into_iter().for_each(|agent| self.staff_of(agent));
        }
    }

    fn duty_of(&self, person: &str) -> Option<String> {
        let config = self.config;
        let review = config.reviews.iter().find(|(_, review)| config.people_of(review).any(|named| named == person));
        let is_owner =
            |tool: &&String| config.handoff(tool).is_some_and(|tool| config.names_include(&tool.owner, person));
        let stands_in = config
            .people
            .values()
            .any(|other| other.away.as_ref().is_some_and(|away| away.stand_in.as_deref() == Some(person)));
        (review.map(|(name, _)| format!("a reviewer of {name}")))
            .or(config.tools.keys().find(is_owner).map(|tool| format!("an owner of {tool}")))
            .or(stands_in.then(|| "a stand-in".into()))
    }

    fn staff_of(&mut self, agent: &str) {
        let config = self.config;
        let count = |names| config.people_named(names).filter(|&name| config.people[name].works_with(agent)).count();
        let advice = format!("too few of these have {agent} among their `agents`. Add it to one of them.");
        let reviews = config.team_of(agent).into_iter().flat_map(|(_, member)| {
            let of_tools = config.tools_of(member).flat_map(|(_, tool)| member.reviews_of(tool));
            of_tools.chain(member.answer_review.as_deref())
        });
        for (name, review) in
            IndexSet::<_>::from_iter(reviews).into_iter().filter_map(|name| config.reviews.get_key_value(name))
        {
            let seats = count(&review.reviewers) + usize::from(review.names_requester());
            self.require(seats >= review.quorum.get(), &["reviews", name, "reviewers"], &advice);
        }
        for (name, tool) in config.handoffs_of(&config.agents[agent]) {
            self.require(count(&tool.owner) > 0, &["tools", name, "owner"], &advice);
        }
    }
}
