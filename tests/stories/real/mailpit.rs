//! Reading what Mailpit has received.

use super::setting;
use crate::support::*;

/// A mailbox that no other story uses.
pub struct Mailbox {
    pub address: String,
}

impl Mailbox {
    pub fn new() -> Self {
        Self { address: format!("reviewer-{:x}@example.com", rand::random::<u64>()) }
    }

    pub async fn get(path: &str) -> Value {
        Answer::to(client().get(format!("{}/api/v1/{path}", setting("COUNTERSIGN_TEST_MAILPIT")))).await.ok()
    }

    /// Waits for the mailbox's message of this number, counting from 1.
    pub async fn message(&self, number: usize) -> Value {
        let look = async || {
            let found = Self::get(&format!("search?query=to:{}", self.address)).await;
            items(&found["messages"]).iter().rev().nth(number - 1).map(|summary| text(&summary["ID"]))
        };
        Self::get(&format!("message/{}", eventually("the email arrives", look).await)).await
    }

    /// Where Mailpit shows the message's HTML.
    pub fn page_of(message: &Value) -> String {
        format!("{}/view/{}.html", setting("COUNTERSIGN_TEST_MAILPIT"), text(&message["ID"]))
    }
}
