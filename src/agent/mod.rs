//! The agent: taking messages in, and the loop that answers them.

mod attempting;
mod briefing;
mod budgets;
mod chat_log;
mod fetching;
mod gathering;
mod inbox;
mod input;
mod output;
mod preparing;
mod runner;
mod summarising;
mod thinking;
mod triggering;
mod watch;
mod workflow;

pub use chat_log::{ChatLog, Line, Speaker, chat_log};
pub use inbox::{Accepted, Inbox};
pub use input::Data;
pub use preparing::{Incoming, LONGEST_MESSAGE, Unfit, Upload, checked_text};
pub use runner::Runner;
pub use summarising::summarise;
pub use triggering::Event;
pub use watch::RunWatch;
