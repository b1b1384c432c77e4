//! `/v1`: the API for clients and reviewers.

pub(super) mod approvals;
pub(super) mod customers;
pub(super) mod memory;
pub(super) mod messages;
pub(super) mod operations;
pub(super) mod runs;
pub(super) mod users;

use super::Web;
use std::time::Duration;

/// After this, a request that waits for a run gets the run as it stands.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

const LARGEST_PAGE: u32 = 200;

/// Resolves when a request has waited long enough, or the server is stopping.
pub(super) async fn patience(web: &Web) {
    web.stopping.run_until_cancelled(tokio::time::sleep(LONGEST_WAIT)).await;
}
