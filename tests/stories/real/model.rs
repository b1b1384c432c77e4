//! The main story with a real model.

use super::{setting, starter};
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/real-model"]
async fn a_real_model_asks_for_the_refund_and_reports_it() {
    let model = format!(
        "provider = 'openai-compatible'\nbase_url = '{}'\nmodel = 'local'\ntemperature = 0",
        setting("COUNTERSIGN_TEST_MODEL")
    );
    let answer = starter::refund_by_email(Some(&model), Duration::from_secs(300)).await;
    assert_has(&answer.to_lowercase(), "refund");
}
