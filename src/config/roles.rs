//! What each role may do, and with which agents. A sub-agent's work belongs to the agent that the user talks to.

use super::{Config, Person};
use crate::domain::{Origin, Pausable};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sees the approvals of the reviews that name them.
    #[default]
    Reviewer,
    /// Sees everything, but decides only where a review names them.
    Admin,
    /// Sees everything, and changes nothing.
    Auditor,
}

impl Person {
    pub fn works_with(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|own| own.iter().any(|own| own == agent))
    }

    pub fn sees_all_reviews(&self) -> bool {
        self.role != Role::Reviewer
    }

    pub fn reads_transcripts(&self) -> bool {
        self.transcripts || self.sees_all_reviews()
    }
}

impl Config {
    /// Those of the whole service, who are not limited to some agents.
    pub fn admins(&self) -> impl Iterator<Item = &str> {
        self.people.keys().map(String::as_str).filter(|person| self.is_admin(person))
    }

    pub fn is_admin(&self, person: &str) -> bool {
        self.people.get(person).is_some_and(|person| person.role == Role::Admin && person.agents.is_none())
    }

    pub fn is_admin_of(&self, person: &str, agent: &str) -> bool {
        self.people.get(person).is_some_and(|person| person.role == Role::Admin && person.works_with(agent))
    }

    /// Whether a person's role reaches what came from `origin`.
    pub fn is_in_reach(&self, person: &str, origin: &Origin) -> bool {
        self.people.get(person).is_some_and(|person| person.works_with(origin.first_agent()))
    }

    /// The agents whose work a pause would stop.
    pub fn stopped_by(&self, kind: Pausable, name: &str) -> impl Iterator<Item = &String> {
        let is_stopped = move |agent: &&String| {
            self.team_of(agent).into_iter().any(|(member, settings)| match kind {
                Pausable::Agent => member == name,
                Pausable::Tool => self.tools_of(settings).any(|(listed, tool)| {
                    listed == name || tool.set.iter().chain(&tool.follow_ups).any(|other| other == name)
                }),
            })
        };
        self.entry_agents().filter(is_stopped)
    }

    /// An admin of some agents may stop only what no other agent needs.
    pub fn may_pause(&self, person: &str, kind: Pausable, name: &str) -> bool {
        if self.people.get(person).is_none_or(|found| found.role != Role::Admin || found.agents.is_none()) {
            return self.is_admin(person);
        }
        let mut stopped = self.stopped_by(kind, name).peekable();
        stopped.peek().is_some() && stopped.all(|agent| self.is_admin_of(person, agent))
    }

    /// Those that users can talk to: all but the ones that only other agents call.
    pub fn entry_agents(&self) -> impl Iterator<Item = &String> {
        self.agents.keys().filter(|&agent| {
            self.sources_of(agent).next().is_some() || self.tools.values().all(|tool| tool.kind.agent() != Some(agent))
        })
    }

    /// The channels, clients and triggers that name an agent, as an [`Origin`] has them.
    pub fn sources_of(&self, agent: &str) -> impl Iterator<Item = String> {
        let channels =
            self.channels.iter().filter(move |(_, channel)| channel.agent().map(String::as_str) == Some(agent));
        let clients = self.clients.iter().filter(move |(_, client)| client.agents.iter().any(|own| own == agent));
        let triggers = self.triggers.iter().filter(move |(_, trigger)| trigger.agent == agent);
        (channels.map(|(name, _)| format!("channel:{name}")))
            .chain(clients.map(|(name, _)| format!("client:{name}")))
            .chain(triggers.map(|(name, _)| format!("trigger:{name}")))
    }
}
