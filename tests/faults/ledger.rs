//! What each cycle is meant to do, and all that the world around the servers has seen of it.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// One order: a message that asks for something, its review, its call and its answer.
#[derive(Clone, Copy)]
pub struct Plan {
    pub is_on_telegram: bool,
    pub review: Review,
    /// How long the reviewer takes.
    pub delay: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Review {
    Click,
    EmailLink,
    Approve,
    Edit,
    Reject,
    /// One reviewer approves while another rejects.
    Race,
    /// An approval arrives at about the deadline.
    LastMoment,
    Silence,
}

impl Plan {
    pub fn of(order: u64, seed: u64) -> Self {
        use Review::*;
        let mut dice = StdRng::seed_from_u64(seed.rotate_left(32) ^ order);
        let reviews = [Click, Click, Click, EmailLink, Approve, Approve, Edit, Reject, Race, LastMoment, Silence];
        let review = reviews[dice.random_range(0..reviews.len())];
        let milliseconds = match review {
            LastMoment => 9000..10_500,
            // So that some runs are still waiting when a frozen worker wakes.
            _ if dice.random_ratio(1, 5) => 2000..8000,
            _ => 0..20,
        };
        Self {
            is_on_telegram: dice.random_ratio(1, 4),
            review,
            delay: Duration::from_millis(dice.random_range(milliseconds)),
        }
    }

    pub fn tool(self) -> &'static str {
        match self.review {
            Review::EmailLink => "credit",
            Review::LastMoment | Review::Silence => "discount",
            _ => "refund",
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    pub orders: BTreeMap<u64, Order>,
    /// The runs of a conversation whose messages were acknowledged one after another.
    pub chats: Vec<Vec<String>>,
}

#[derive(Default)]
pub struct Order {
    /// By the API's answer, or by a poll that confirms the update.
    pub is_acknowledged: bool,
    pub run: Option<String>,
    /// What Telegram was sent for its user.
    pub texts: BTreeSet<String>,
    /// The approvals whose cards have come.
    pub cards: BTreeSet<String>,
    pub has_ended_card: bool,
    /// The amounts that a reviewer has begun to approve.
    pub approved: BTreeSet<i64>,
    /// Those that a server has acknowledged: the approval, who voted, and how.
    pub votes: Vec<(String, &'static str, &'static str)>,
    pub requests: Vec<TargetRequest>,
}

#[derive(Debug)]
pub struct TargetRequest {
    pub amount: i64,
    /// At the moment when it came.
    pub was_approved: bool,
    pub key: String,
    /// It came while the servers were only being stopped and reloaded in good order.
    pub is_before_storm: bool,
}
