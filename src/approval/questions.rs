//! A reviewer's question to the requester, and its answer. Neither decides anything.

use super::panel::may_be_requester;
use super::voting::{Refusal, may_vote};
use crate::config::Config;
use crate::domain::{Call, Question, Reply, Requester};
use jiff::Timestamp;

const MOST_QUESTIONS: usize = 5;

/// One at a time, because the requester's next message is taken as the answer.
pub fn may_ask(call: &Call, by: &str, via: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    may_vote(call, by, via, config, now)?;
    match () {
        () if may_be_requester(call, by, config) => Err(Refusal::OwnRequest),
        () if !takes_questions(call) => Err(Refusal::NoQuestions),
        () => Ok(()),
    }
}

pub(super) fn takes_questions(call: &Call) -> bool {
    let has_room = |questions: &[Question]| {
        questions.len() < MOST_QUESTIONS && questions.iter().all(|asked| asked.answer.is_some())
    };
    call.frozen.answer().is_none() && call.pending_approval().is_some_and(|approval| has_room(&approval.questions))
}

pub fn ask(call: &mut Call, by: &str, via: &str, text: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    may_ask(call, by, via, config, now)?;
    if text.trim().is_empty() {
        return Err(Refusal::EmptyQuestion);
    }
    let question = Question { by: by.into(), at: now, text: text.trim().replace("\r\n", "\n"), answer: None };
    call.approval.iter_mut().for_each(|approval| approval.questions.push(question.clone()));
    Ok(())
}

/// When the question was asked that a message answers, if it answers one. One sent before the question cannot.
pub fn question_answered_by(call: &Call, sender: &Requester, sent_at: Timestamp) -> Option<Timestamp> {
    let question = call.pending_approval()?.questions.last()?;
    (question.answer.is_none() && question.at < sent_at && sender.id == call.origin.requester.id).then_some(question.at)
}

/// Returns false if there is no such question any more.
pub fn answer(call: &mut Call, sender: &Requester, reply: Reply) -> bool {
    let is_awaited = question_answered_by(call, sender, reply.at).is_some();
    let question = call.approval.as_mut().and_then(|approval| approval.questions.last_mut());
    question.filter(|_| is_awaited).map(|question| question.answer = Some(reply)).is_some()
}
