//! The agent: taking messages in, and the loop that answers them.

mod briefing;
mod chat_log;
mod inbox;
mod runner;
mod thinking;
mod watch;

pub use chat_log::{ChatLog, Speaker, chat_log};
pub use inbox::{Accepted, Inbox, Incoming, LONGEST_MESSAGE};
pub use runner::Runner;
pub use watch::RunWatch;
