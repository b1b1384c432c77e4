//! `[agents]` and their `[tools]`.

use super::Checks;
use crate::config::{DEFAULT_REVIEW, NO_REVIEW};

impl Checks<'_, '_> {
    pub(super) fn tools(&mut self) {
        for (name, tool) in &self.config.tools {
            if let Some(review) = &tool.review {
                self.review_exists(&["tools", name, "review"], review, &[NO_REVIEW]);
            }
            for other in &tool.overlaps {
                self.refers(&["tools", name, "overlaps"], "tool", other, self.config.tools.keys());
            }
            self.names_read(&["tools", name], tool.kind.expressions(), &Vec::from_iter(&tool.parameters));
            self.no_secret(&["tools", name, "description"], &tool.descriptions().join("\n"));
            tool.kind.agent().iter().for_each(|helper| self.helper(name, helper));
        }
    }

    fn helper(&mut self, tool: &str, helper: &str) {
        let (config, path) = (self.config, ["tools", tool, "agent"]);
        self.refers(&path, "agent", helper, config.agents.keys());
        let Some(agent) = config.agents.get(helper) else { return };
        let team = config.team_of(helper);
        if let Some((caller, _)) = team.iter().find(|(_, member)| member.tool_names().any(|listed| listed == tool)) {
            let advice =
                format!("{helper} would call itself, because {caller} has this tool. Take it out of the cycle.");
            self.require(false, &path, &advice);
        }
        if let Some((handoff, _)) = config.handoffs_of(agent).next() {
            let advice =
                format!("a sub-agent cannot hand over. Give `{handoff}` to the agent that talks with the user.");
            self.require(false, &path, &advice);
        }
        let advice =
            format!("a sub-agent is given a task in words, so the `input` of {helper} would not apply. Remove it.");
        self.require(agent.input.is_none(), &path, &advice);
    }

    /// For a secret that was pasted in, and not named as a variable.
    fn no_secret(&mut self, path: &[&str], text: &str) {
        let advice = "this holds one of the config's own secrets, and is sent to the model. Remove it.";
        self.require(self.config.scrubber.scrub(text.to_owned()) == text, path, advice);
    }

    pub(super) fn agents(&mut self) {
        let config = self.config;
        self.require(
            !config.agents.is_empty(),
            &["agents"],
            "there is no agent. Add a section such as [agents.support].",
        );
        for (name, agent) in &config.agents {
            self.models_of(name, agent);
            self.no_arguments(&["agents", name, "system"], agent.system.expressions());
            let without_arguments = agent.system.expressions().filter(|expression| expression.parameters().is_empty());
            self.reads_only(
                &["agents", name, "system"],
                without_arguments,
                &["$user", "$session", "$context", "$agent", "$now"],
            );
            if let Some(review) = &agent.review {
                self.review_exists(&["agents", name, "review"], review, &[]);
            }
            self.no_secret(&["agents", name, "system"], &agent.system.source());
            if let Some(review) = &agent.answer_review {
                let path = ["agents", name, "answer_review"];
                self.review_exists(&path, review, &[]);
                let is_held = config.reviews.get(review).is_none_or(|review| !review.names_requester());
                self.require(is_held, &path, "the requester would read the draft. Name a review without `requester`.");
            }
            self.each_once(&["agents", name, "tools"], "tool", &agent.tools, config.tools.keys());
            for (tool_name, tool) in config.tools_of(agent).filter(|(_, tool)| tool.review.is_none()) {
                self.require(
                    agent.review.is_some()
                        || agent.review_of(tool).is_none()
                        || config.reviews.contains_key(DEFAULT_REVIEW),
                    &["tools", tool_name],
                    "this tool writes, so it needs a review. Set `review = \"NAME\"`, or add [reviews.default]. \
                     If it only reads, set `effect = \"read\"`; to let it write unreviewed, `review = \"none\"`.",
                );
            }
        }
    }
}
