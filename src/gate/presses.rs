//! What each button does, on whichever channel or page it is pressed.

use super::{Gate, Refused};
use crate::approval::Ballot;
use crate::domain::{Action, ApprovalId, Call, Decision, Object};
use anyhow::Result;

#[derive(Clone)]
pub struct Press {
    pub action: Action,
    pub approval: ApprovalId,
    /// That of the call which was shown, or its start. A button under a notice has none.
    pub digest: Option<String>,
    /// A reason or a question.
    pub text: Option<String>,
    /// The arguments that a reviewer has changed.
    pub parameters: Option<Object>,
}

/// Someone whom a channel has verified.
#[derive(Clone)]
pub struct Presser {
    /// Their id there, which is `$user.id` if they chat there.
    pub id: String,
    /// A name under `[people]`.
    pub person: Option<String>,
    pub via: &'static str,
}

const LETTERS: [(&str, Action); 5] = [
    ("a", Action::Approve),
    ("r", Action::Reject),
    ("q", Action::Ask),
    ("t", Action::RaiseAgain),
    ("w", Action::Withdraw),
];

impl Press {
    pub fn new(action: Action, approval: ApprovalId, digest: &str) -> Self {
        Self { action, approval, digest: (!digest.is_empty()).then(|| digest.into()), text: None, parameters: None }
    }

    /// What a button carries. Telegram keeps 64 bytes, and this takes 63. Anyone can make one up, so it proves nothing.
    pub fn code(&self) -> String {
        let letter = LETTERS.iter().find(|(_, action)| *action == self.action).map_or("", |(letter, _)| letter);
        let (digest, length) = (self.digest.as_deref().unwrap_or_default(), Ballot::SHORTEST_DIGEST);
        format!("{letter} {} {digest:.length$}", self.approval).trim_end().into()
    }

    pub fn from_code(code: &str) -> Option<Self> {
        let mut parts = code.split(' ');
        let letter = parts.next()?;
        let (_, action) = *LETTERS.iter().find(|(known, _)| *known == letter)?;
        Some(Self::new(action, parts.next()?.parse().ok()?, parts.next().unwrap_or_default()))
    }
}

impl Presser {
    pub fn name(&self) -> &String {
        self.person.as_ref().unwrap_or(&self.id)
    }
}

impl Gate {
    pub async fn press(&self, press: Press, presser: Presser) -> Result<Result<Call, Refused>> {
        let (Press { action, approval, digest, text, parameters }, by, via) =
            (press, presser.name().clone(), presser.via);
        let decision = match action {
            Action::Approve => Decision::Approve,
            Action::Reject => Decision::Reject,
            Action::Ask => return self.ask(approval, by, via, text.unwrap_or_default()).await,
            Action::RaiseAgain => return self.raise_again(approval, by, via).await,
            Action::Withdraw => return self.withdraw(approval, move |origin| origin.requester.id == presser.id).await,
        };
        self.vote(approval, Ballot { reason: text, digest, parameters, ..Ballot::new(by, via, decision) }).await
    }
}
