//! `[agents]`.

use super::{
    Config, DEFAULT_REVIEW, InputConfig, Limits, Memory, NO_REVIEW, Output, Route, Rule, Tool, ToolKind, limits, values,
};
use crate::domain::{Effect, FINAL_ANSWER, Origin, Pausable, Pauses};
use crate::template::Template;
use indexmap::IndexSet;
use serde::Deserialize;
use std::num::NonZeroU32;
use std::time::Duration;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub model: String,
    pub fallback_model: Option<String>,
    /// How long `model` may fail or stay silent before the fallback is asked.
    #[serde(default = "five_seconds", deserialize_with = "values::duration")]
    pub fallback_after: Duration,
    #[serde(default)]
    pub system: Template,
    #[serde(default)]
    pub tools: Vec<String>,
    /// Those that only a route or a workflow's step can call.
    #[serde(skip)]
    pub indirect: Vec<String>,
    /// What they find is put in front of the model at the start of each turn.
    #[serde(default)]
    pub lookups: Vec<String>,
    #[serde(default)]
    pub memory: Memory,
    #[serde(default = "ten_steps")]
    pub max_steps: NonZeroU32,
    /// For the work of one run. Waiting for a review is no work.
    #[serde(default = "values::five_minutes", deserialize_with = "values::duration")]
    pub time_limit: Duration,
    #[serde(default)]
    pub one_tool_at_a_time: bool,
    pub input: Option<InputConfig>,
    pub output: Option<Output>,
    #[serde(default)]
    pub routes: Vec<Route>,
    /// `None` lifts them all.
    #[serde(default = "limits::usual", deserialize_with = "limits::word_or_table")]
    pub limits: Option<Limits>,
    /// Gates every tool of this agent.
    pub review: Option<String>,
    /// Holds each answer until it is approved.
    pub answer_review: Option<String>,
    /// How long after a rejection or time-out nothing that the same user asks for writes unreviewed.
    #[serde(default = "values::one_day", deserialize_with = "values::duration")]
    pub cooldown: Duration,
}

fn ten_steps() -> NonZeroU32 {
    const { NonZeroU32::new(10).unwrap() }
}

fn five_seconds() -> Duration {
    Duration::from_secs(5)
}

impl Agent {
    pub fn tool_names(&self) -> impl Iterator<Item = &String> {
        self.tools.iter().chain(&self.indirect)
    }

    pub fn models(&self) -> impl Iterator<Item = &String> {
        [&self.model].into_iter().chain(&self.fallback_model)
    }

    /// The review that this agent's calls of `tool` need, unless a rule says otherwise.
    pub fn review_of<'a>(&'a self, tool: &'a Tool) -> Option<&'a str> {
        match tool.kind {
            ToolKind::Answer => return self.answer_review.as_deref(),
            ToolKind::Handoff(_) => return None,
            _ => {}
        }
        let named = |review: &'a Option<String>| review.as_deref().filter(|&name| name != NO_REVIEW);
        let by_default = (tool.review.is_none() && tool.effect() == Effect::Write).then_some(DEFAULT_REVIEW);
        named(&tool.review).or(named(&self.review)).or(by_default)
    }

    /// The review that this agent's calls of `tool` need as well, whatever the tool and its rules say.
    pub fn review_for_all(&self, tool: &Tool) -> Option<&str> {
        self.review.as_deref().filter(|_| !matches!(tool.kind, ToolKind::Answer | ToolKind::Handoff(_)))
    }

    /// Whether `tool` can write without limit and without any review. A rule that allows some calls of a reviewed
    /// tool is policy, and does not count.
    pub fn writes_unreviewed(&self, tool: &Tool) -> bool {
        let has_no_review = self.review_of(tool).is_none();
        let opens_it = |rule: &Rule| {
            rule.then == Rule::ALLOW && rule.allowances.is_empty() && (has_no_review || rule.always_matches())
        };
        let falls_through = has_no_review && tool.all_rules().all(|rule| !rule.always_matches());
        tool.effect() == Effect::Write && self.review.is_none() && (falls_through || tool.all_rules().any(opens_it))
    }

    /// Every review that the config names for this agent's calls of `tool`.
    pub fn reviews_of<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = &'a str> {
        self.review_of(tool)
            .into_iter()
            .chain(self.review_for_all(tool))
            .chain(tool.all_rules().filter_map(|rule| rule.review()))
    }
}

impl Config {
    /// A tool is only reachable through an agent that lists it, and a follow-up through a call that has succeeded.
    pub fn tool_of(&self, agent: &str, tool: &str) -> Option<&Tool> {
        let agent = self.agents.get(agent)?;
        match tool {
            FINAL_ANSWER => agent.answer_review.as_ref().map(|_| Tool::final_answer()),
            _ => {
                let listed = self.tool_named(tool).filter(|(name, _)| agent.tool_names().any(|listed| listed == *name));
                listed.map(|(_, tool)| tool).or(self.follow_ups.get(tool))
            }
        }
    }

    /// Whether the agent's model may call it.
    pub fn offers(&self, agent: &Agent, tool: &str) -> bool {
        self.tool_named(tool).is_some_and(|(name, _)| agent.tools.contains(name))
    }

    /// Every name that has a pause switch. One that has left the config keeps it while it is paused.
    pub fn pausable<'a>(&'a self, kind: Pausable, pauses: &'a Pauses) -> Vec<&'a String> {
        let mut names: Vec<_> = match kind {
            Pausable::Tool => {
                let sets = self.sets.keys().filter(|&set| !self.tools.contains_key(set));
                sets.chain(self.tools.keys()).chain(self.follow_ups.keys()).collect()
            }
            Pausable::Agent => self.agents.keys().collect(),
        };
        let gone: Vec<_> =
            pauses.0.iter().filter(|pause| pause.kind == kind && !names.contains(&&pause.name)).collect();
        names.extend(gone.into_iter().map(|pause| &pause.name));
        names
    }

    /// Whether the model calls them, a route does or a workflow does.
    pub fn tools_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = (&'a str, &'a Tool)> {
        agent.tool_names().filter_map(|name| Some((name.as_str(), self.tools.get(name)?)))
    }

    /// The agent of a message, and those that it works for. The strictest of their limits hold.
    pub fn agents_on<'a>(&'a self, origin: &'a Origin) -> impl Iterator<Item = &'a Agent> {
        origin.path().filter_map(|name| self.agents.get(name))
    }

    /// The agents that are tools of this one.
    pub fn helpers_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a str> {
        self.tools_of(agent).filter_map(|(_, tool)| tool.kind.agent())
    }

    /// An agent, and its sub-agents at every depth.
    pub fn team_of(&self, agent: &str) -> Vec<(&String, &Agent)> {
        let (mut names, mut team) = (IndexSet::from([agent]), Vec::new());
        while let Some(name) = names.get_index(team.len()) {
            let Some(member) = self.agents.get_key_value(*name) else { break };
            names.extend(self.helpers_of(member.1).filter(|&helper| self.agents.contains_key(helper)));
            team.push(member);
        }
        team
    }

    /// Where a call goes that must be reviewed although its tool names no review: to `default`, or else to the
    /// first review of the agent's other tools that has more than the requester behind it.
    pub fn fallback_review<'a>(&'a self, agent: &'a Agent) -> Option<&'a str> {
        let of_tools = self.tools_of(agent).flat_map(|(_, tool)| agent.reviews_of(tool));
        let mut candidates = [DEFAULT_REVIEW].into_iter().chain(of_tools);
        candidates.find(|&name| self.reviews.get(name).is_some_and(|review| !review.names_requester()))
    }
}
