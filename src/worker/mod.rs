//! Doing the work that is due: runs, deadlines, deliveries, schedules, summaries, erasures and looks at what tools depend on.

mod compose;
mod housekeeping;
mod knowledge;
mod leading;
mod mcp;
mod outbox;
mod runs;
mod schedules;
mod summaries;
mod sweep;

pub use housekeeping::{collect_metrics, keep_house};
pub use knowledge::keep_index;
pub use leading::when_leading;
pub use mcp::watch_server;
pub use outbox::deliver;
pub use runs::work_on_runs;
pub use schedules::keep_schedule;
pub use summaries::keep_summaries;
pub use sweep::{apply_config, sweep};

use std::time::Duration;

/// How often to look for work that nothing announced.
const POLL: Duration = Duration::from_secs(1);

/// Does `work`, with `companion` running for as long as it lasts.
async fn alongside<T>(work: impl Future<Output = T>, companion: impl Future<Output = ()>) -> T {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        biased;
        output = &mut work => output,
        () = companion => work.await,
    }
}
