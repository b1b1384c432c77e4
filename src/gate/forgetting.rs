//! Finding all that is stored about one user, and erasing it.

use super::{Gate, Refused};
use crate::domain::{Event, EventKind, Origin, Requester};
use crate::store::{Trace, Tx};
use anyhow::Result;
use indexmap::IndexSet;

/// A `$user.id`, or `customer:` or `person:` and a name, which stand for that user on every channel.
#[derive(Clone)]
pub struct User {
    /// The one that was given, and then the chat accounts that are known to be theirs.
    pub names: Vec<String>,
}

impl User {
    pub fn has_sent(&self, Origin { requester, .. }: &Origin) -> bool {
        let (name, Requester { id, customer, person, .. }) = (&self.names[0], requester);
        let is_named = |kind, known: &Option<String>| known.is_some() && name.strip_prefix(kind) == known.as_deref();
        // An account may have been another customer's before.
        let is_their_account = self.names.contains(id) && (customer.is_none() || !name.starts_with("customer:"));
        is_their_account || is_named("customer:", customer) || is_named("person:", person)
    }
}

impl Gate {
    /// With their runs, oldest first.
    pub async fn find_user(&self, name: &str) -> Result<(User, Vec<Trace>)> {
        let (mut db, mut names) = (self.store.read().await?, vec![name.to_owned()]);
        let known_as = name.split_once(':').filter(|(kind, _)| ["customer", "person"].contains(kind));
        match known_as {
            Some(("customer", id)) => names.extend(db.accounts_of(id).await?),
            Some((_, person)) => {
                let account = self.config.people.get(person).and_then(|person| person.telegram.as_ref());
                names.extend(account.map(|account| format!("telegram:{account}")));
            }
            None => {}
        }
        let fields = Vec::from_iter(names.iter().map(|name| ("id", name.as_str())).chain(known_as));
        let (mut traces, user) = (db.traces_with(&fields).await?, User { names });
        traces.retain(|trace| user.has_sent(&trace.origin) && !trace.origin.is_erased());
        Ok((user, traces))
    }

    /// Returns in how many conversations they were, or `None` if nothing was known of them. If one conversation is
    /// refused, the others are erased all the same, and asking again does the rest.
    pub async fn forget(&self, name: &str, by: String) -> Result<Result<Option<usize>, Refused>> {
        let (user, traces) = self.find_user(name).await?;
        let conversations = IndexSet::<_>::from_iter(traces.into_iter().map(|trace| trace.origin.conversation));
        let mut refusal = None;
        for key in &conversations {
            let user = user.clone();
            refusal =
                self.erase_in(key.clone(), by.clone(), move |origin| user.has_sent(origin)).await?.err().or(refusal);
        }
        // Their links are how the next try finds the same accounts.
        let had_more = refusal.is_none() && self.erase_accounts(user, by).await?;
        self.store.empty_journal().await?;
        Ok(refusal.map_or(Ok((had_more || !conversations.is_empty()).then_some(conversations.len())), Err))
    }

    /// Returns whether there was anything.
    async fn erase_accounts(&self, User { names }: User, by: String) -> Result<bool> {
        let mut events = Vec::new();
        for name in &names {
            events.extend(self.store.read().await?.events_about(name).await?);
        }
        events.retain(Event::is_outside_own_calls);
        let erase = async move |tx: &mut Tx| {
            let count = tx.erase_values_of(&events).await?;
            let mut has_erased = count > 0;
            for name in &names {
                has_erased |= tx.erase_account(name).await?;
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
}
