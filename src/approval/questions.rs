//! A reviewer's question to the requester, and its answer. Neither decides anything.

use super::panel::may_be_requester;
use super::voting::{Refusal, may_vote};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, Input, Question, Reply, Run};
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
    let has_room = call.pending_approval().is_some_and(|approval| approval.questions.len() < MOST_QUESTIONS);
    has_room && call.frozen.answer().is_none() && !awaits_answer(call)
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

/// Whether a call has a question that the requester's next message would answer.
pub fn awaits_answer(call: &Call) -> bool {
    open_question(call).is_some()
}

fn open_question(call: &Call) -> Option<&Question> {
    call.pending_approval()?.questions.last().filter(|question| question.answer.is_none())
}

/// The approval whose question a new message answers. One that was sent before the question cannot.
pub fn answered_by(waiting: &[Call], run: &Run) -> Option<ApprovalId> {
    let is_answered = |call: &&Call| {
        let is_in_time = open_question(call).is_some_and(|question| question.at < run.created_at);
        is_in_time && run.origin.requester.id == call.origin.requester.id
    };
    let call = waiting.iter().find(is_answered).filter(|_| run.steps.is_empty() && matches!(run.input, Input::Text(_)));
    Some(call?.approval.as_ref()?.id)
}

/// Returns false if there is no such question any more.
pub fn answer(call: &mut Call, run: &Run) -> bool {
    let is_awaited = answered_by(std::slice::from_ref(call), run).is_some();
    let reply = Reply { at: run.created_at, text: run.input.text().unwrap_or_default().into() };
    let question = call.approval.as_mut().and_then(|approval| approval.questions.last_mut());
    question.filter(|_| is_awaited).map(|question| question.answer = Some(reply)).is_some()
}
