//! The rules of the gate. Nothing here does I/O or reads a clock: records and `now` go in, changed records come out.

mod card;
mod ending;
mod permit;
mod policy;
mod telling;
mod voting;

pub use card::{card, requester_of, status_of};
pub use ending::{cancel, is_outdated, lapse, skip};
pub use permit::{Permit, Start, conclude, retry, start};
pub use policy::{Route, route};
pub use telling::{fill_in_results, notice_for_user, result_for_model};
pub use voting::{Ballot, Refusal, may_vote, vote};

#[cfg(test)]
mod tests;
