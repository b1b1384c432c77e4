//! Where a message came from, and who sent it. The server fills in all of it.

use super::{Address, ConversationKey, FrozenCall, Json};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub agent: String,
    /// The agents through which the message reached this one, starting with the one that the user talks to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Caller>,
    /// `channel:NAME`, `client:NAME`, `trigger:NAME`, `dashboard` or `terminal`.
    pub source: String,
    /// `$session`: the chat, as its source knows it.
    pub session: String,
    /// Sub-agents work in the conversation of their caller.
    pub conversation: ConversationKey,
    pub requester: Requester,
    /// The memory of each agent that the message can reach, unless it has the usual one.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub memories: IndexMap<String, MemoryKey>,
    /// Where answers are pushed. Without it they are read from the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Address>,
    /// Where the result goes once the run has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub report_to: Vec<Address>,
    /// Its id in a batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Json>,
    /// Messages that follow each other quickly are one turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gathers: bool,
    /// What it costs is counted for its user, and not only for the agents.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_metered: bool,
}

/// An agent, and the tool of its own with which it has asked the next or begun a workflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub agent: String,
    pub tool: String,
    /// The tool's definition, if it is a workflow. Its steps are then calls of the same agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
}

impl Origin {
    /// The source and the requester of whatever has been erased.
    pub const ERASED: &str = "erased";

    pub fn new(agent: &str, source: String, chat: &str, requester: Requester) -> Self {
        Self {
            agent: agent.to_owned(),
            callers: Vec::new(),
            conversation: ConversationKey::new(agent, &source, chat),
            source,
            session: chat.to_owned(),
            requester,
            memories: IndexMap::new(),
            reply_to: None,
            report_to: Vec::new(),
            item: None,
            gathers: false,
            is_metered: false,
        }
    }

    /// With nothing left but its agents. Each erasure has its own `mark`, so that no two conversations become one.
    pub fn erased(&self, mark: &str) -> Self {
        let nobody = Requester::anonymous(Self::ERASED.into(), Self::ERASED);
        let erased = Self::new(self.first_agent(), Self::ERASED.into(), mark, nobody);
        Self { agent: self.agent.clone(), callers: self.callers.clone(), ..erased }
    }

    pub fn is_erased(&self) -> bool {
        self.source == Self::ERASED
    }

    /// For a chat whose account is linked. A history holds what tools returned for one customer, so each has their own.
    pub fn linked_to(self, customer: &str) -> Self {
        let requester = Requester { customer: Some(customer.into()), verified: true, ..self.requester };
        let session = format!("{}:{customer}", self.session);
        Self { conversation: self.conversation.of_customer(customer), session, requester, ..self }
    }

    /// For the run that carries out the call of a sub-agent or a workflow.
    pub fn delegated_by(&self, call: &FrozenCall) -> Self {
        let mut origin =
            Self { agent: call.agent.as_ref().unwrap_or(&self.agent).clone(), gathers: false, ..self.clone() };
        let workflow = call.is_workflow.then(|| call.definition.clone());
        origin.callers.push(Caller { agent: self.agent.clone(), tool: call.tool.clone(), workflow });
        origin
    }

    /// The call that began the workflow whose steps are being taken.
    pub fn workflow(&self) -> Option<&Caller> {
        self.callers.last().filter(|caller| caller.workflow.is_some())
    }

    /// Each caller, with the agent that works for it.
    pub fn links(&self) -> impl Iterator<Item = (&Caller, &String)> {
        self.callers.iter().zip(self.callers.iter().skip(1).map(|caller| &caller.agent).chain([&self.agent]))
    }

    /// The callers, and then the agent itself.
    pub fn path(&self) -> impl Iterator<Item = &String> + Clone {
        self.callers.iter().filter(|caller| caller.workflow.is_none()).map(|caller| &caller.agent).chain([&self.agent])
    }

    /// Such as `gatekeeper → billing`, with the workflows on the way.
    pub fn path_text(&self) -> String {
        let further = self.links().map(|(caller, agent)| if caller.workflow.is_some() { &caller.tool } else { agent });
        Vec::from_iter([self.first_agent()].into_iter().chain(further).map(String::as_str)).join(" → ")
    }

    /// The agent that the user talks to.
    pub fn first_agent(&self) -> &String {
        self.callers.first().map_or(&self.agent, |caller| &caller.agent)
    }

    /// The agent and the way in, which its conversations' keys start with. One that is slow or flooded gets only a part of a process.
    pub fn entrance(&self) -> String {
        ConversationKey::new(self.first_agent(), &self.source, "").as_str().into()
    }

    /// As it was before any delegation.
    pub fn at_first_agent(&self) -> Self {
        Self { agent: self.first_agent().clone(), callers: Vec::new(), ..self.clone() }
    }

    pub fn memory(&self) -> MemoryKey {
        self.memory_of(&self.agent)
    }

    pub fn memory_of(&self, agent: &str) -> MemoryKey {
        self.memories.get(agent).cloned().unwrap_or_else(|| MemoryKey { store: None, key: self.usual_key(agent) })
    }

    /// One for each agent and conversation.
    pub fn usual_key(&self, agent: &str) -> String {
        match agent == self.first_agent() {
            true => self.conversation.as_str().into(),
            false => format!("{agent}@{}", self.conversation.as_str()),
        }
    }
}

/// Names one history.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemoryKey {
    /// A name under `[memories]`. Without it, the history is built in.
    pub store: Option<String>,
    pub key: String,
}

impl MemoryKey {
    /// No conversation's key starts with `=`, so a key from a template can never be one.
    pub fn chosen(store: Option<String>, key: String) -> Self {
        Self { key: if store.is_some() { key } else { format!("={key}") }, store }
    }

    /// By several conversations.
    pub fn may_be_shared(&self) -> bool {
        self.store.is_some() || self.key.starts_with('=')
    }

    /// What the runs of this history are filed under.
    pub fn history(&self) -> String {
        self.store.as_ref().map_or_else(|| self.key.clone(), |store| format!("{store}:{}", self.key))
    }

    /// Where the outbox sends changes, for a history that is not built in.
    pub fn address(&self) -> Option<Address> {
        Some(Address { channel: Self::channel_of(self.store.as_ref()?), to: self.key.clone(), ..Address::default() })
    }

    /// No name under `[channels]` has a space.
    pub fn channel_of(store: &str) -> String {
        format!("memory {store}")
    }
}

/// `$user`: the one who asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Requester {
    /// Unique across channels.
    pub id: String,
    pub channel: String,
    /// A client vouched for them, they are a linked customer, or they are one of the config's people.
    pub verified: bool,
    /// Their id as the channel or client knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// Their id at the shop, on whichever channel they write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub customer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

impl Requester {
    pub const FIELDS: [&str; 8] =
        ["id", "channel", "verified", "external_id", "person", "customer", "name", "language"];

    /// One of the config's people, under the id that they have in every chat that knows them by name.
    pub fn person(name: String, channel: &str) -> Self {
        Self {
            id: format!("person:{name}"),
            channel: channel.into(),
            verified: true,
            person: Some(name),
            ..Self::default()
        }
    }

    /// What their limits and cooldown are kept under. A person or a customer has one on every channel.
    pub fn account(&self) -> String {
        match (&self.person, &self.customer) {
            (Some(name), _) => format!("person:{name}"),
            (None, Some(id)) => format!("customer:{id}"),
            (None, None) => self.id.clone(),
        }
    }

    /// Whether they are in a chat that can ask them to confirm. A client cannot decide, for them or anyone.
    pub fn can_confirm(&self) -> bool {
        !["api", "trigger"].contains(&self.channel.as_str())
    }

    /// Whether they can get a new id at will, by clearing a cookie or opening a session.
    pub fn is_disposable(&self) -> bool {
        !self.verified && self.external_id.is_none()
    }

    /// Someone whom a client or a trigger named `sender` speaks for. The two kinds of id differ in form, so that no
    /// session can pose as a user.
    pub fn vouched_for(sender: &str, channel: &str, session: &str, user: Option<String>) -> Self {
        Self {
            id: user.as_ref().map_or_else(|| format!("{sender}/session:{session}"), |user| format!("{sender}:{user}")),
            channel: channel.into(),
            verified: user.is_some(),
            external_id: user,
            ..Self::default()
        }
    }

    pub fn anonymous(id: String, channel: &str) -> Self {
        Self { id, channel: channel.into(), ..Self::default() }
    }
}
