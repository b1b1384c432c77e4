//! What operators watch: logs, metrics and traces. Metrics and traces hold names from the config and ids, and nothing
//! that a user, a model or a tool wrote.

mod logs;
pub mod metrics;
mod milestones;
mod traces;

pub use logs::start_logging;
pub use milestones::Milestone;
pub use traces::run_span;
