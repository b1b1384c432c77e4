//! Two servers on one PostgreSQL database.

use super::setting;
use crate::support::*;
use countersign::domain::ConversationKey;
use futures_util::future::join_all;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/test-full"]
async fn votes_that_race_through_two_servers_run_each_call_once() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().slack().start([]).await;
    let other = story.another_server().await;
    let urls = [story.url.clone(), other.gate.config.server.link("")];

    for order in 0..5 {
        let id = story.park(refunds(&order.to_string())).await;
        story.model.will([says("Done.")]);
        let vote = async |number: usize| {
            Api { url: urls[number % 2].clone(), ..story.api("dana") }.decide(&id, "approve").await.status
        };
        let statuses = join_all((0..20).map(vote)).await;
        assert_eq!(statuses.iter().filter(|&&status| status != 409).collect::<Vec<_>>(), [&200]);
        story.settle().await;
        assert_eq!((story.shop.requests.take_all().len(), story.slack.posts.take_all().len()), (1, 1));
    }
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn in_a_rolling_deploy_the_older_server_takes_messages_but_decides_nothing() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.edit_config("[people.sam]", "[people.sam]\ngroups = ['finance']");
    let newer = story.another_server().await;

    assert_has(&story.api("dana").decide(&id, "approve").await.problem(503), "another config");
    story.api("dana").get("/readyz").await.problem(503);
    story.model.will([says("From the newer one."), says("Done.")]);
    assert_eq!(story.api("shop").send("alex", "hello").await["output"], "From the newer one.");
    Api { url: newer.gate.config.server.link(""), ..story.api("sam") }.decide(&id, "approve").await.ok();
    story.shop.requests.next().await;
    newer.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_server_that_freezes_in_a_transaction_does_not_keep_its_conversation_locked() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let (id, other) = (story.park_refund().await, story.another_server().await);
    let (frozen, conversation) = (Hold::default(), ConversationKey::new("support", "client:shop", "robin"));
    let freezing = frozen.clone();
    let freeze = other.gate.store.write(async move |tx| {
        tx.lock(&conversation).await?;
        freezing.pause_here().await;
        Ok(())
    });
    let vote = async {
        frozen.reached().await;
        story.model.will([says("Sorry.")]);
        story.api("dana").decide(&id, "reject").await.ok();
        frozen.release();
    };
    assert!(tokio::join!(freeze, vote).0.is_err());
    other.stop().await;
    story.finish().await;
}
