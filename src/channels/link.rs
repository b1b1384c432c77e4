//! A channel's ties to the rest of the service, and what is wrong with its connection.

use crate::agent::{Accepted, Inbox, Incoming};
use crate::domain::{Address, Canned, Channel, Input, Outgoing, SendError};
use crate::gate::{Gate, Press, Presser};
use crate::worker;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<String, String>>>);

impl Health {
    /// By channel.
    pub fn problems(&self) -> BTreeMap<String, String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub(super) struct Link {
    pub name: String,
    pub gate: Gate,
    pub inbox: Inbox,
    pub health: Health,
    pub stopping: CancellationToken,
}

impl Link {
    /// Where the service must send what it has for us.
    pub fn url(&self, path: &str) -> String {
        self.gate.config.server.link(&format!("/channels/{}{path}", self.name))
    }

    /// `service` is the key under `[people]`.
    pub fn presser(&self, service: &'static str, account: &str) -> Presser {
        let person = self.gate.config.person_with(service, account).map(Into::into);
        Presser { id: format!("{service}:{account}"), person, via: service }
    }

    /// For a service that never sends a click again. Returns what to tell the person, if it came to nothing.
    pub async fn press(&self, press: Press, presser: Presser) -> Option<String> {
        let wording = self.gate.config.wording_of(presser.name());
        match self.gate.press(press, presser).await {
            Ok(answer) => answer.err().map(|refused| refused.message),
            Err(error) => {
                tracing::error!("Could not record a click from the channel {}: {error:#}", self.name);
                Some(wording.phrase("refused_unrecorded", &[]))
            }
        }
    }

    /// Hands a chat's message to its agent, or tells the user why not. `second` is the service's time of it, by which a
    /// flood gets one answer a minute.
    pub async fn take_in(&self, message: Incoming, is_allowed: bool, second: i64) -> anyhow::Result<()> {
        let origin = message.origin.clone();
        let refusal = match if is_allowed { Some(self.inbox.accept(message).await?) } else { None } {
            None => Canned::NotAllowed,
            Some(Accepted::TooFast { .. }) => Canned::SlowDown,
            Some(Accepted::Unfit(unfit)) if let Some(chat) = origin.reply_to.clone() => {
                return self.gate.tell(chat, unfit.for_chat(&self.gate, &origin).await?.cause()).await;
            }
            Some(_) => return Ok(()),
        };
        let chat = origin.reply_to.as_ref().map(|chat| &chat.to);
        let dedupe_key = Some(format!("{chat:?}/{}/{refusal:?}/{}", origin.requester.id, second / 60));
        self.inbox.accept(Incoming { dedupe_key, ..Incoming::new(origin, Input::Canned(refusal)) }).await.map(drop)
    }

    /// Queues a text. If the database fails, which may be just what the text says, it is sent at once.
    pub async fn tell_or_send(&self, channel: &dyn Channel, to: Address, text: String) {
        if self.gate.tell(to.clone(), text.clone()).await.is_err() {
            let _ = channel.send(&to, Outgoing::Plain(text), &mut None).await;
        }
    }

    /// For whoever writes to a bot that has no agent. The config needs these ids, and services hide them well.
    pub fn introduction(&self, chat: &str, account: &str) -> String {
        self.gate.config.wording.phrase("cards_only", &[("chat", chat), ("account", account)])
    }

    /// Does `work` while this process has one of the `leads`.
    pub(super) async fn when_leading<W: Future<Output = ()>>(
        &self,
        leads: &[String],
        work: impl Fn(CancellationToken) -> W,
    ) {
        let work = |deposed| async {
            work(deposed).await;
            // Whatever was wrong is now another process's to report.
            self.health.lock().remove(&self.name);
        };
        worker::when_leading(&self.gate.store, leads, &self.stopping, work).await;
    }

    /// Tries until it works, with the latest failure on show meanwhile. `None` means that the service is stopping.
    pub(super) async fn keep_trying<T, F>(&self, attempt: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, SendError>>,
    {
        let (name, clock) = (&self.name, self.gate.store.clock());
        let mut pause = FIRST_PAUSE;
        loop {
            let error = match self.stopping.run_until_cancelled(attempt()).await? {
                Ok(value) => {
                    if self.health.lock().remove(name).is_some() {
                        tracing::info!("The channel {name} is working again.");
                    }
                    return Some(value);
                }
                Err(error) => error,
            };
            let (failed_at, cause) = (clock.now(), self.gate.config.scrubber.scrub(error.cause));
            if self.health.lock().insert(name.clone(), cause.clone()).is_none_or(|before| before != cause) {
                tracing::error!("The channel {name} is not working: {cause}");
            }
            let wait = pause.max(error.retry_after.unwrap_or_default());
            self.stopping.run_until_cancelled(clock.sleep(failed_at, wait)).await?;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
