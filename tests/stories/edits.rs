//! A reviewer changes the model's arguments, and then approves.

use crate::support::*;
use futures_util::future::join_all;

const RULES: &str = r#"rules = [
  { when = "$tool.parameters.amount > 5000", then = "deny", because = "Accounting handles these." },
  { when = "$tool.parameters.amount > 500", then = "large" },
  { when = "$tool.parameters.amount <= 5", then = "allow" },
]"#;

fn plan() -> Plan {
    Story::plan().set("tools.refund", RULES).section("[reviews.large]\nreviewers = ['sam']")
}

#[tokio::test]
async fn what_a_reviewer_typed_runs_and_everyone_is_told() {
    let story =
        plan().telegram().slack().email().start([refunds(" 1042\r\n\u{202e}"), says("I could refund 20.")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let (card, link) = (story.slack.posts.next().await, story.smtp.next_for("dana").await.link());
    let page = story.visitor().open(&link).await;
    // As a browser sends it back.
    let untouched =
        between(between(&page, r#"name="argument.order_id""#, "</textarea>"), ">\n", "\0").replace('\n', "\r\n");
    let form = |amount| {
        [
            ("decision", "approve"),
            ("digest", between(&page, r#"name="digest" value=""#, "\"")),
            ("argument.order_id", &untouched),
            ("argument.amount", amount),
        ]
    };

    let refused = story.visitor().submit(&link, &form("20 EUR")).await;
    assert_eq!(refused.status, 422);
    assert_has(&refused.body, "<code>amount</code> must have the type number");
    assert_has(&refused.body, "20 EUR</textarea>");
    for unclear in ["1.000", "1,000"] {
        assert_has(
            &story.visitor().submit(&link, &form(unclear)).await.body,
            "could be read in two ways. Write 1000, or 1.0000.",
        );
    }
    assert_eq!(story.visitor().submit(&link, &form("20,10")).await.status, 303);

    assert_has(&story.shop.requests.next().await.body, "{\"order_id\":\" 1042\\r\\n\u{202e}\",\"amount\":20.10,");
    let shown = story.slack.updated(&card, "Approved with changes by dana (email). The call succeeded.").await.text();
    assert_has(&shown, "\"amount\": 20.1\n");
    assert_has(&shown, "amount: 20.10\nChanged by a reviewer\namount: was 49.5, changed by dana\n");
    story.settle().await;
    assert_eq!(
        story.telegram.messages.take_all()[1]["text"],
        "“refund” was approved with changes and has been carried out."
    );
    assert_has(&story.model.last_result(), "EDITED: a reviewer changed your arguments, and the call was made with");
    assert_has(&story.model.last_result(), "\"amount\":20.10}");

    let log = story.command(&["audit", "export"]).await.stdout;
    let edit: Value = log.lines().find(|line| line.contains(r#""kind":"edited""#)).unwrap().parse().unwrap();
    let versions: Value = text(&edit["values"]).parse().unwrap();
    assert_eq!(
        [&versions["before"], &versions["after"]].map(|call| call["parameters"]["amount"].clone()),
        [49.5, 20.1]
    );
    story.smtp.next_for("dana").await;
    story.finish().await;
}

#[tokio::test]
async fn an_edit_voids_the_votes_and_buttons_that_came_before_it() {
    let story = plan().slack().set("reviews.finance", "quorum = 2").start([]).await;
    let id = story.park_refund().await;
    let old_card = story.slack.posts.next().await;
    story.click(&old_card, "U0LEE", "Approve").await;

    // A rule would allow 1, and there is still a second vote to get.
    let approval = story.api("dana").edit(&id, json!({ "amount": 1 })).await.ok()["approval"].clone();
    assert_eq!(
        (&approval["votes"][0]["void"], &approval["waiting_for"]),
        (&json!(true), &json!([{ "person": "lee" }]))
    );
    assert_has(&story.slack.posts.next().await.text(), "Changed by a reviewer, so earlier votes do not count");
    story.click(&old_card, "U0LEE", "Approve").await;
    assert_has(&story.slack.ephemerals.next().await.text(), "not the one that you were shown");
    assert_has(&story.api("lee").decide(&id, "approve").await.problem(409), "send its digest");

    // Changing it back does not bring Lee's vote back.
    assert_eq!(story.api("dana").edit(&id, json!({ "amount": 49.5 })).await.ok()["approval"]["votes_missing"], 1);
    story.slack.posts.next().await;
    story.model.will([says("Done.")]);
    story.click(&old_card, "U0LEE", "Approve").await;
    assert_eq!(story.shop.requests.next().await.json()["amount"], 49.5);
    story.finish().await;
}

#[tokio::test]
async fn an_edit_can_add_a_review_and_never_takes_one_away() {
    let story = plan().start([]).await;
    let id = story.park_refund().await;
    assert_eq!(story.api("sam").get("/v1/approvals").await.ok()["items"], json!([]));

    for amount in [600, 50] {
        let approval = story.api("dana").edit(&id, json!({ "amount": amount })).await.ok()["approval"].clone();
        assert_eq!((&approval["state"], &approval["reviews"]), (&json!("pending"), &json!(["finance", "large"])));
    }
    let seen = story.api("sam").get("/v1/approvals").await.ok()["items"][0].clone();
    story.model.will([says("Done.")]);
    let digest = text(&seen["digest"]);
    assert_eq!(story.command(&["approvals", "approve", &id, "--as", "sam", "--digest", &digest]).await.status, 0);
    assert_eq!(story.shop.requests.next().await.json()["amount"], 50);
    story.finish().await;
}

#[tokio::test]
async fn an_invalid_or_denied_edit_leaves_the_approval_as_it_was() {
    let mut story = plan().set("reviews.finance", "quorum = 2").start([]).await;
    let id = story.park_refund().await;
    story.api("lee").approve(&id).await;
    let before = story.approval(&id).await;
    let edits = [
        (json!({ "amount": "ten" }), "`amount` must have the type number"),
        (json!({ "amount": null }), "`amount` is missing"),
        (json!({ "currency": "USD" }), "`currency` is a fixed value"),
        (json!({ "customer": "shop:dana", "amount": 1 }), "`customer` is a fixed value"),
        (json!({ "amount": 1e16 }), "a rule cannot be judged with these values"),
        (json!({ "bonus": 1 }), "`bonus` is not an argument"),
        (
            json!({ "amount": 5001 }),
            "A rule forbids a call with these values, so the request is as it was. Accounting handles these.",
        ),
    ];
    for (edit, cause) in edits {
        assert_has(&story.api("dana").edit(&id, edit).await.problem(422), cause);
    }
    story.api("admin").edit(&id, json!({ "amount": 1 })).await.problem(403);
    story.reconfigure("timeout =", "allow_edits = false\ntimeout =").await;
    let refused = story.command(&["approvals", "approve", &id, "--as", "dana", "--set", "amount=1"]).await;
    assert_eq!(
        (refused.status, refused.stderr.as_str()),
        (1, "You cannot change this request. Approve or reject it as it is.\n")
    );
    assert_eq!(story.approval(&id).await, before);
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_edits_and_approvals_that_race_the_one_that_wins_is_the_one_that_runs() {
    let story = plan().start([]).await;
    for first in 0..4 {
        let id = story.park(refunds(&first.to_string())).await;
        let digest = story.approval(&id).await["digest"].clone();
        story.model.will([says("Done.")]);
        let contend = async |number: u32| {
            let parameters = (number % 4 != first).then(|| json!({ "amount": 10 + number }));
            story
                .api("dana")
                .vote(&id, json!({ "decision": "approve", "digest": digest, "parameters": parameters }))
                .await
        };
        let mut winners: Vec<_> =
            join_all((0..12).map(contend)).await.into_iter().filter(|answer| answer.status != 409).collect();
        assert_eq!(winners.len(), 1);
        assert_eq!(
            story.shop.requests.next().await.json()["amount"],
            winners.remove(0).ok()["approval"]["tool"]["parameters"]["amount"]
        );
    }
    story.finish().await;
}
