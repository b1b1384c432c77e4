//! `countersign tools`.

use crate::support::*;

#[tokio::test]
async fn a_call_by_hand_passes_the_gate_and_asks_no_model() {
    let story = Story::plan().start([]).await;
    let found = story.command(&["tools", "call", "find_order", "order_id=1042"]).await;
    assert_eq!((found.status, found.stdout.trim()), (0, r#"{"item":"Teapot","total":49.5}"#));
    assert_eq!(story.shop.requests.next().await.line, "GET /orders/1042?customer=terminal%3Alocal");
    story.shop.replies.push(Reply::With(404, "No such order".into()));
    assert_eq!(story.command(&["tools", "call", "find_order", "order_id=1"]).await.status, 1);
    story.shop.requests.next().await;
    let wrong = story.command(&["tools", "call", "refund", "order_id=1", "amount=all"]).await;
    assert_eq!(wrong.status, 2);
    assert_has(&wrong.stderr, "Nothing ran: `amount` must have the type number, but is a string");

    let parked =
        story.command(&["tools", "call", "refund", "order_id=1042", "amount=10.10", "--as", "dana"]).await.stdout;
    let id = between(&parked, "waiting for review as ", ".");
    story.shop.requests.assert_empty("it ran unreviewed");
    assert_eq!(story.api("dana").decide(id, "approve").await.status, 403);
    story.api("lee").decide(id, "approve").await.ok();
    assert_has(&story.shop.requests.next().await.body, r#""amount":10.10"#);
    story.finish().await;
}

#[tokio::test]
async fn the_listing_has_the_config_and_the_catalogue() {
    let story = Story::plan().start([]).await;
    insta::assert_snapshot!(story.command(&["tools"]).await.stdout + &story.command(&["tools", "show", "refund"]).await.stdout, @r#"
    In the config:
      find_order       read   Look up an order.
      refund           write  Refund an order.
    In the catalogue:
      google-sheets    Read, append and change the rows of one spreadsheet.
      google-calendar  See what is booked in one calendar, and create, change and cancel its events.
      gmail            Search and read one mailbox, send mail and replies, save drafts and change labels.
      bitrix24         Find customers and deals in Bitrix24's CRM, create leads, move deals and leave comments.
      amocrm           Find contacts and leads (deals) in amoCRM, create and move leads, and add notes and tasks.
      1c               Look up one catalog and one balance register of 1C:Enterprise, and find, create and post one kind of document.
    `countersign tools show NAME` says more about one.
    refund (write)
      Refund an order.
      For the agent support: needs the review finance
      - order_id (string) The order number
      - amount (number) Amount to refund
    "#);
    let empty = tempfile::tempdir().unwrap();
    assert_has(&countersign(empty.path(), &["tools", "show", "google-sheets"], "").await.stdout, "with.spreadsheet = ");
    story.finish().await;
}
