//! What a reviewer fills in to give the reason for a rejection, or to ask the requester a question.

use super::Link;
use crate::approval::{self, Ballot};
use crate::domain::Action;
use crate::domain::text::shortened;
use crate::gate::{Press, Presser};
use crate::template::Wording;

pub(super) struct Form {
    pub title: String,
    pub label: String,
    pub hint: String,
    pub submit: String,
    pub is_required: bool,
}

impl Form {
    /// `None` for a button that needs none.
    pub fn of(action: Action, reason_hint: &str, wording: &Wording) -> Option<Self> {
        let (phrases, hint) = match action {
            Action::Ask => (["ask_title", "ask_question", "ask_send"], wording.phrase("ask_hint", &[])),
            Action::Reject => (["reject_title", "reject_reason", "card_reject"], reason_hint.into()),
            _ => return None,
        };
        let [title, label, submit] = phrases.map(|name| wording.phrase(name, &[]));
        Some(Self { title, label, hint, submit, is_required: action == Action::Ask })
    }

    /// Not every service lets a field have a limit.
    pub fn typed(text: Option<&str>) -> Option<String> {
        text.filter(|text| !text.trim().is_empty()).map(|text| shortened(text, Ballot::LONGEST_REASON))
    }
}

impl Link {
    /// For a service that opens it after the press. Neither the requester nor someone who would be refused is made to write.
    pub async fn form_for(&self, press: &Press, presser: &Presser) -> Option<Form> {
        let (config, store, by) = (&self.gate.config, &self.gate.store, presser.name());
        let may = match press.action {
            Action::Reject => approval::may_vote,
            Action::Ask => approval::may_ask,
            _ => return None,
        };
        let call = store.read().await.ok()?.approval(press.approval).await.ok()??;
        let is_current = press.digest.as_ref().is_some_and(|digest| call.digest.starts_with(digest));
        may(&call, by, presser.via, config, store.clock().now())
            .ok()
            .filter(|()| is_current && call.origin.requester.id != presser.id)?;
        let wording = config.wording_of(by);
        Form::of(press.action, &approval::reason_hint(&call, wording, config), wording)
    }
}
