//! Finding all that is stored about one user, and erasing it.

use super::erasing::Obstacle;
use super::{Gate, Refused};
use crate::approval::Refusal;
use crate::domain::{Event, EventKind, Origin, Requester};
use crate::store::{Trace, Tx};
use anyhow::Result;
use indexmap::IndexSet;
use jiff::Timestamp;

#[derive(Clone)]
pub struct User {
    /// A `$user.id`, or `customer:` or `person:` and a name, which stand for that user on every channel.
    name: String,
    /// The chat accounts that are or were theirs.
    pub accounts: IndexSet<String>,
}

/// All that leads to one user.
pub struct Findings {
    pub user: User,
    /// Oldest first.
    pub traces: Vec<Trace>,
    /// Those about them that are about none of their calls: their links, and their clicks on others' cards.
    pub events: Vec<Event>,
}

impl User {
    fn customer(&self) -> Option<&str> {
        self.name.strip_prefix("customer:")
    }

    fn person(&self) -> Option<&str> {
        self.name.strip_prefix("person:")
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.accounts)
    }

    /// An account may have been another customer's before or since.
    fn is_not_anothers(&self, customer: Option<&str>) -> bool {
        self.customer().zip(customer).is_none_or(|(own, other)| own == other)
    }

    pub fn has_sent(&self, Origin { requester: Requester { id, customer, person, .. }, .. }: &Origin) -> bool {
        let is_named = |own: Option<&str>, theirs: &Option<String>| own.is_some() && own == theirs.as_deref();
        (self.names().any(|name| name == id) && self.is_not_anothers(customer.as_deref()))
            || is_named(self.customer(), customer)
            || is_named(self.person(), person)
    }
}

impl Gate {
    pub async fn find_user(&self, name: &str) -> Result<Findings> {
        let (mut db, mut user) = (self.store.read().await?, User { name: name.into(), accounts: IndexSet::new() });
        // Every user's has one. The audit log's own values, and what has been erased, are filed under plain words.
        let Some(kind_and_name) = name.split_once(':') else {
            return Ok(Findings { user, traces: Vec::new(), events: Vec::new() });
        };
        if let ("customer", customer) = kind_and_name {
            user.accounts.extend(db.accounts_of(customer).await?);
            user.accounts.extend(db.link_events_of(customer).await?.iter().filter_map(|event| event.value("account")));
        }
        let person = user.person().and_then(|person| self.config.people.get(person));
        let accounts = person.iter().flat_map(|person| &person.accounts);
        user.accounts.extend(accounts.map(|(service, account)| format!("{service}:{account}")));

        let on_every_channel = user.customer().or(user.person()).map(|_| kind_and_name);
        let fields = Vec::from_iter(user.names().map(|name| ("id", name.as_str())).chain(on_every_channel));
        let (mut traces, mut events) = (db.traces_with(&fields).await?, Vec::new());
        traces.retain(|trace| user.has_sent(&trace.origin));
        for name in user.names() {
            events.extend(db.events_about(name).await?);
        }
        events.retain(|event| event.subject == "service" || event.is(EventKind::VoteRefused));
        events.retain(|event| user.is_not_anothers(event.value("customer").as_deref()));
        Ok(Findings { user, traces, events })
    }

    /// Returns in how many conversations they were, or `None` if nothing was known of them. If one conversation is
    /// refused, the others are erased all the same, and asking again does the rest.
    pub async fn forget(&self, name: &str, by: String) -> Result<Result<Option<usize>, Refused>> {
        let Findings { user, traces, events } = self.find_user(name).await?;
        let conversations = IndexSet::<_>::from_iter(traces.into_iter().map(|trace| trace.origin.conversation));
        let mut obstacles = Vec::new();
        for key in &conversations {
            let user = user.clone();
            obstacles.extend(self.erase_in(key.clone(), by.clone(), move |origin| user.has_sent(origin)).await?.err());
        }
        // Their links are how the next try finds the same accounts.
        let had_more = obstacles.is_empty() && self.erase_accounts(user, events, by).await?;
        self.store.empty_journal().await?;
        let advice = match obstacles.first() {
            None => return Ok(Ok((had_more || !conversations.is_empty()).then_some(conversations.len()))),
            Some(Obstacle::Unknown(call)) => {
                format!("The outcome of {call} is unknown. Resolve it, and then ask again.")
            }
            Some(Obstacle::Work) => {
                "The agent has work to do there. Ask again once a running server has done it.".into()
            }
        };
        let message =
            format!("{} of their {} conversations could not be erased. {advice}", obstacles.len(), conversations.len());
        Ok(Err(Refused { refusal: Refusal::Busy, message }))
    }

    /// Returns whether there was anything.
    async fn erase_accounts(&self, user: User, events: Vec<Event>, by: String) -> Result<bool> {
        let erase = async move |tx: &mut Tx| {
            let count = tx.erase_values_of(&events).await?;
            let mut has_erased = count > 0;
            for name in user.names() {
                has_erased |= tx.erase_account(name, user.customer()).await?;
            }
            if has_erased {
                tx.audit(
                    "service",
                    EventKind::Erased,
                    Some(&by),
                    format!("{count} events lost their values, with a user"),
                );
            }
            Ok(has_erased)
        };
        self.store.write(erase).await
    }

    /// Erases from the audit log who was linked to whom before `cutoff`. The links themselves stay while they last.
    pub async fn expire_links(&self, cutoff: Timestamp) -> Result<()> {
        let events = self.store.read().await?.link_events_before(cutoff).await?;
        for events in events.chunks(500).map(Vec::from) {
            let erase = async move |tx: &mut Tx| {
                let count = tx.erase_values_of(&events).await?;
                tx.audit(
                    "service",
                    EventKind::Erased,
                    None,
                    format!("{count} events lost their values, about old links"),
                );
                Ok(())
            };
            self.store.write(erase).await?;
        }
        Ok(())
    }
}
