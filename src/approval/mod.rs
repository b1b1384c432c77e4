//! The rules of the gate. Nothing here does I/O or reads a clock: records and `now` go in, changed records come out.

mod admission;
mod allowance;
mod card;
mod editing;
mod ending;
mod follow_ups;
pub mod handoff;
mod masking;
mod panel;
mod permit;
mod policy;
mod questions;
mod recipients;
mod resolving;
mod schedule;
mod sections;
mod status;
mod telling;
mod uniqueness;
mod voting;

pub use admission::{Circumstances, admit, bars_requester, lacks_identity, untrusted_source};
pub use allowance::{Draw, Spent};
pub use card::{Audience, card};
pub use editing::{Revision, has_old_policy, is_as_shown, may_edit, reroute, still_holds};
pub use ending::{is_outdated, lapse, what_outdates, withdraw};
pub use follow_ups::follow_ups;
pub use panel::{Awaited, awaits_requester, reviews_open_to, votes_missing, waiting_for};
pub use permit::{Permit, Start, conclude, is_ready, must_wait_for, retry, send_again, start};
pub use policy::{Routing, route};
pub use questions::{answer, answered_by, ask, awaits_answer, may_ask};
pub use recipients::{is_reviewers, recipients};
pub use resolving::{may_raise_again, may_resolve, resolve};
pub use schedule::{due_at, next_reminder, tend};
pub use sections::{grounds_of, requester_of};
pub use status::{reminder, status_of};
pub use telling::{
    canned_answer, fill_in_result, fill_in_results, notice_for_user, offer_for_user, questions_for_user,
    result_for_caller, without_private_reasons,
};
pub use uniqueness::{action_of, is_overtaken};
pub use voting::{Ballot, Refusal, may_approve, may_vote, reason_hint, vote, voter_name, wording_of_voter};

#[cfg(test)]
mod tests;
