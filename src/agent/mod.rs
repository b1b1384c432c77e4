//! The agent: taking messages in, and the loop that answers them.

mod attempting;
mod briefing;
mod chat_log;
mod gathering;
mod inbox;
mod runner;
mod thinking;
mod watch;

pub use chat_log::{ChatLog, Speaker, chat_log};
pub use inbox::{Accepted, Inbox, Incoming, LONGEST_MESSAGE};
pub use runner::Runner;
pub use watch::RunWatch;
