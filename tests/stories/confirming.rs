//! `reviewers = ["requester"]`: the one who asked confirms in their chat.

use crate::support::*;
use insta::assert_snapshot;

fn plan() -> Plan {
    Story::plan()
        .edit(r#"reviewers = ["finance"]"#, "reviewers = ['requester']")
        .edit("The AI wants to use", "Shall I use")
}

#[tokio::test]
async fn on_telegram_only_the_requesters_own_press_confirms() {
    let story = plan().telegram().start([refunds("1042"), says("It is still waiting."), says("Done.")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let card = story.telegram.messages.next().await;
    let shown = text(&card["text"]);
    assert_snapshot!(shown.replace(between(&shown, "confirm by ", " UTC"), "…"), @r#"
    Please confirm “refund”
    Shall I use refund with the following parameters:
    {
      "order_id": "1042",
      "amount": 49.5
    }
    Details
    order_id: 1042
    amount: 49.5
    customer: telegram:1001
    currency: EUR
    Nothing happens unless you confirm by … UTC.
    "#);

    story.telegram.says(ROBIN, "yes, confirmed").await;
    assert_eq!(story.telegram.next_text().await, "It is still waiting.");
    for other in [ROBIN + 1, 7] {
        assert_eq!(story.telegram.presses(other, &card, "Confirm").await, "You are not a reviewer for this request.");
    }
    assert_eq!(story.telegram.presses(ROBIN, &card, "Confirm").await, "");
    story.shop.requests.next().await;
    assert_eq!(story.telegram.next_text().await, CARRIED_OUT);
    assert_eq!(story.telegram.next_text().await, "Done.");
    assert!(buttons(&story.telegram.edited(&card, "It was approved.").await).is_empty());
    assert_eq!(
        story.telegram.presses(ROBIN, &card, "Confirm").await,
        "This request has already ended. It was approved."
    );
    assert_eq!(story.approvals().await[0]["votes"][0]["by"], "requester");
    story.finish().await;
}

#[tokio::test]
async fn a_long_call_is_shown_whole_over_several_messages() {
    let order = "é👍 ".repeat(2000) + "END";
    let story = plan().telegram().start([refunds(&order)]).await;
    story.telegram.says(ROBIN, "refund it").await;
    story.settle().await;
    let parts = story.telegram.messages.take_all();
    assert_eq!(parts.iter().map(|part| text(&part["text"]).matches('👍').count()).sum::<usize>(), 2 * 2000);
    assert_eq!(parts.iter().map(buttons).position(|buttons| buttons == ["Confirm", "Decline"]), Some(parts.len() - 1));
    story.finish().await;
}

#[tokio::test]
async fn in_the_web_chat_a_no_can_be_followed_by_a_yes() {
    let story = plan().start([refunds("1042"), says("As you wish."), refunds("1042"), says("Done.")]).await;
    let mut customer = story.visitor();
    customer.says("please refund order 1042").await;
    assert_lacks(&customer.sees("Please confirm").await, "/shop/refunds");

    let approval = story.approvals().await.remove(0);
    let press = json!({ "button": "approve", "digest": approval["digest"] });
    assert_eq!(story.visitor().presses_for(&text(&approval["id"]), press).await.status, 403);
    assert_eq!(customer.presses("reject").await.status, 204);
    assert_has(&customer.sees("As you wish.").await, "You declined “refund”.");
    assert_has(&story.model.last_result(), "the user was asked to confirm, and said no");

    customer.says("I have changed my mind").await;
    assert_eq!(customer.presses("approve").await.status, 204);
    assert_lacks(&customer.sees("Done.").await, "<button");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_confirmation_can_be_one_of_two_votes() {
    let plan = plan().telegram().slack().edit("['requester']", "['requester', 'lee']\nquorum = 2");
    let story = plan.start([refunds("1042"), says("Sorry.")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let (own, card) = (story.telegram.messages.next().await, story.slack.posts.next().await);
    assert_has(&card.text(), "Waiting for the requester, lee until");

    story.telegram.presses(ROBIN, &own, "Confirm").await;
    story.telegram.edited(&own, "It is now waiting for a reviewer").await;
    story.reject_on_slack(&card, "U0LEE", "").await;
    assert_lacks(&text(&story.telegram.edited(&own, "It was not approved.").await["text"]), "lee");
    story.settle().await;
    assert_eq!(story.telegram.messages.take_all().len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn a_client_cannot_confirm_so_its_request_is_refused_at_once() {
    let story = plan().start([]).await;
    let run = story.attempt("robin", refunds("1042")).await;
    assert_has(&text(&run["notices"][0]), "there is nobody else to ask");
    story.finish().await;
}

#[tokio::test]
async fn the_terminal_has_commands_for_buttons() {
    let story = plan().start([refunds("1042"), says("Done.")]).await;
    let chat = countersign(story.folder.path(), &["chat"], "refund it\n/confirm\n").await;
    assert_has(&chat.stdout, "amount: 49.5");
    assert_has(&chat.stdout, "support: Done.");
    story.shop.requests.next().await;
    story.finish().await;
}
