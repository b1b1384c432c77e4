//! Several quick Telegram messages are one turn.

use crate::support::*;

#[tokio::test]
async fn messages_that_arrive_while_the_model_thinks_are_answered_together() {
    let thinking = Hold::default();
    let story = Story::plan().telegram().start([refunds("104").held(&thinking), says("Looking at 1042.")]).await;
    story.telegram.says(ROBIN, "refund 104").await;
    thinking.reached().await;
    story.telegram.says(ROBIN, "sorry, 1042").await;

    assert_eq!(story.telegram.next_text().await, "Looking at 1042.");
    assert_eq!(story.model.last_request().transcript(), "user: refund 104\nsorry, 1042");
    thinking.release();
    assert!(story.approvals().await.is_empty());
    story.finish().await;
}

#[tokio::test]
async fn once_something_has_been_written_the_next_message_is_its_own_turn() {
    let thinking = Hold::default();
    let plan = Story::plan().telegram().edit("review = \"finance\"", "review = \"none\"");
    let story = plan.start([refunds("1042"), says("Refunded.").held(&thinking), says("Welcome.")]).await;
    story.telegram.says(ROBIN, "refund 1042").await;
    thinking.reached().await;
    story.telegram.says(ROBIN, "thanks").await;
    thinking.release();
    story.settle().await;
    let told = Vec::from_iter(story.telegram.messages.take_all().iter().map(|message| text(&message["text"])));
    assert_eq!(told, ["“refund” has been carried out.", "Refunded.", "Welcome."]);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn killed_after_gathering_no_message_is_lost_or_answered_twice() {
    let (first, second) = (Hold::default(), Hold::default());
    let script = [says("Lost.").held(&first), says("Lost too.").held(&second), says("Both.")];
    let mut story = Story::plan().telegram().killable().start(script).await;
    story.telegram.says(ROBIN, "one").await;
    first.reached().await;
    story.telegram.says(ROBIN, "two").await;
    second.reached().await;

    story.crash().await;
    assert_eq!(story.telegram.next_text().await, "Both.");
    assert_eq!(story.model.last_request().transcript(), "user: one\ntwo");
    story.finish().await;
}
