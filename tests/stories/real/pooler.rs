//! Behind PgBouncer.

use super::setting;
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn two_servers_work_through_a_pooler_without_notify() {
    let (server, pooler) = (setting("COUNTERSIGN_TEST_POSTGRES"), setting("COUNTERSIGN_TEST_POOLER"));
    let thinking = Hold::default();
    let mut story = Story::plan().start([says("First.").held(&thinking), refunds("1"), says("Done.")]).await;
    story.stop().await;
    story.database = Database::create(story.folder.path()).await;
    let pooled = story.database.url.replace(&server, &pooler);
    story.edit_config("\"${STORY_DATABASE}\"", &format!("'{pooled}'\nnotify = false"));
    story.start_again().await;
    let other = story.another_server().await;

    // The second message waits its turn, and so is worked on by the process that has the first.
    let (here, there) = (story.api("shop"), Api { url: other.gate.config.server.link(""), ..story.api("shop") });
    let second = async {
        thinking.reached().await;
        let release = async {
            eventually("it is stored", async || (story.database.count("runs").await == 2).then_some(())).await;
            thinking.release();
        };
        tokio::join!(there.send("robin", "refund"), release).0
    };
    let (_, run) = tokio::join!(here.send("robin", "hi"), second);
    assert_eq!(story.api("dana").decide(&approval_of(&run), "approve").await.ok()["run"]["output"], "Done.");
    story.shop.requests.next().await;
    other.stop().await;
    story.finish().await;
}
