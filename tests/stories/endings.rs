//! Every approval ends once, and each ending reads as what it is.

use crate::support::*;
use futures_util::future::join_all;
use insta::assert_snapshot;

/// What the user, the model, the card and the audit log say after `end`.
async fn told_after(end: impl AsyncFnOnce(&mut Story, &str)) -> String {
    let mut story =
        Story::plan().telegram().slack().start([refunds("1042"), says("All done, the money is on its way!")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let card = story.slack.posts.next().await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let deadline = between(&card.text(), "until ", " UTC").to_owned();

    end(&mut story, &card.approval()).await;
    let notice = story.telegram.next_text().await;
    // The service speaks first, so a model that claims success cannot hide what happened.
    assert_eq!(story.telegram.next_text().await, "All done, the money is on its way!");
    story.settle().await;
    let approval = story.approval(&card.approval()).await;
    let told = [
        format!("record: {} and {}", text(&approval["state"]), text(&approval["call"]["state"])),
        format!("requests: {}", story.shop.requests.take_all().len()),
        format!("user: {notice}"),
        format!("model: {}", story.model.last_result()),
        format!(
            "card: {}",
            story.slack.updated(&card, "").await.text().lines().last().unwrap().replace(&deadline, "…")
        ),
        format!("audit: {}", story.audit(&card.approval()).await.join(", ")),
    ];
    story.finish().await;
    told.join("\n")
}

#[tokio::test]
async fn approved() {
    assert_snapshot!(told_after(async |story, id| drop(story.api("dana").decide(id, "approve").await.ok())).await, @r#"
    record: approved and succeeded
    requests: 1
    user: “refund” was approved and has been carried out.
    model: {"receipt":"R-77"}
    card: Approved by dana (api). The call succeeded.
    audit: requested, voted by dana, approved by dana, call_started, call_succeeded
    "#);
}

#[tokio::test]
async fn rejected() {
    let reject = async |story: &mut Story, id: &str| {
        story
            .api("dana")
            .post(&format!("/v1/approvals/{id}/decision"), json!({ "decision": "reject", "reason": "Too late" }))
            .await
            .ok();
    };
    assert_snapshot!(told_after(reject).await, @r#"
    record: rejected and skipped
    requests: 0
    user: “refund” was rejected by a reviewer. It was not carried out.
    model: REJECTED: a reviewer said no, with the reason "Too late". The reason is for you alone: do not repeat it. The call did not run. Do not try it again.
    card: Rejected by dana (api). Nothing ran.
    audit: requested, voted by dana, rejected by dana, call_skipped
    "#);
}

#[tokio::test]
async fn timed_out() {
    assert_snapshot!(told_after(async |story, _| story.pass(PAST_THE_DEADLINE).await).await, @r"
    record: timed_out and skipped
    requests: 0
    user: Nobody reviewed “refund” in time. It was not carried out.
    model: TIMED_OUT: no reviewer answered in time. This is not a rejection. The call did not run. Do not try it again.
    card: Timed out: nobody decided by … UTC. Nothing ran.
    audit: requested, timed_out, call_skipped
    ");
}

#[tokio::test]
async fn cancelled_by_a_change_of_target_or_fixed_value() {
    for (old, new) in [("/shop/refunds", "/shop/v2/refunds"), ("\"EUR\"", "\"USD\""), (", \"refund\"]", "]")] {
        let reconfigure = async |story: &mut Story, id: &str| {
            story.edit_config(old, new);
            story.restart().await;
            eventually("the approval is cancelled", async || {
                (story.approval(id).await["state"] == "cancelled").then_some(())
            })
            .await;
        };
        let told = told_after(reconfigure).await;
        insta::allow_duplicates! {
            assert_snapshot!(told, @r"
            record: cancelled and skipped
            requests: 0
            user: The request for “refund” was cancelled because its settings changed. It was not carried out.
            model: CANCELLED: the tool's settings changed while the call was waiting. The call did not run. Do not try it again.
            card: Cancelled: the tool or its review changed in the config. Nothing ran.
            audit: requested, cancelled, call_skipped
            ");
        }
    }
}

#[tokio::test]
async fn a_change_of_wording_or_of_a_secret_cancels_nothing() {
    let mut story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.edit_config("Refund an order.", "Give money back.");
    story.edit_config("Amount to refund", "The sum");
    story.edit_config("The AI wants", "The bot would like");
    let variables = story.folder.path().join(".env");
    std::fs::write(&variables, std::fs::read_to_string(&variables).unwrap().replace(SHOP_KEY, "sk-rotated")).unwrap();
    story.restart().await;

    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.headers["authorization"], "Bearer sk-rotated");
    story.finish().await;
}

#[tokio::test]
async fn a_call_that_was_approved_but_not_started_does_not_run_against_a_new_target() {
    let mut story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.stop().await;
    assert_eq!(story.command(&["approvals", "approve", &id, "--as", "dana"]).await.status, 0);

    story.edit_config("/shop/refunds", "/shop/elsewhere");
    story.model.will([says("Sorry.")]);
    story.start_again().await;
    story.settle().await;
    let approval = story.approval(&id).await;
    assert_eq!((&approval["state"], &approval["call"]["skipped"]), (&json!("approved"), &json!("config_changed")));
    story.finish().await;
}

#[tokio::test]
async fn reset_withdraws_what_is_pending() {
    let story = Story::plan().telegram().slack().start([refunds("1042")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    story.telegram.says(ROBIN, "/reset").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    assert_eq!(story.telegram.next_text().await, "The request for “refund” was withdrawn. It was not carried out.");
    assert_eq!(story.telegram.next_text().await, "Done. I have forgotten our conversation.");

    let card = story.slack.posts.next().await;
    story.slack.updated(&card, "Cancelled: it was withdrawn. Nothing ran.").await;
    story.api("dana").decide(&card.approval(), "approve").await.problem(409);
    assert_eq!(story.run_of(&card.approval()).await["status"], "cancelled");
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn twenty_approvals_a_rejection_and_the_deadline_have_one_ending() {
    let story = Story::plan().set("agents.support", "limits = 'none'").start([]).await;
    // Each round gives another contender a head start.
    for (rejection_at, deadline_at) in [(20, 21), (0, 21), (10, 0), (1, 2), (3, 1), (5, 12)] {
        let id = story.park(refunds(&format!("{rejection_at}-{deadline_at}"))).await;
        story.model.will([says("Noted.")]);
        let (story, id) = (&story, &id);
        // Nearer than a lease, so that jumping there takes no run from its worker.
        let left = Duration::from_secs(3);
        story.move_deadline(id, story.clock.now() + left).await;
        let contend = async |position: usize| {
            if position == deadline_at {
                // After one round trip, like the votes.
                story.api("dana").get("/healthz").await;
                story.clock.advance(left);
            }
            let (person, decision) =
                if position == rejection_at { ("lee", "reject") } else { (["dana", "lee"][position % 2], "approve") };
            story.api(person).decide(id, decision).await
        };
        let answers = join_all((0..21).map(contend)).await;
        story.settle().await;

        let state = text(&story.approval(id).await["state"]);
        let (winners, losers): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 200);
        assert_eq!(winners.len(), usize::from(state != "timed_out"), "{state}");
        assert_eq!(story.shop.requests.take_all().len(), usize::from(state == "approved"), "{state}");
        let how = ["Approved by", "Rejected by", "Timed out"]
            [["approved", "rejected", "timed_out"].iter().position(|known| *known == state).unwrap()];
        losers.into_iter().for_each(|loser| assert_has(&loser.problem(409), how));
        let is_ending =
            |event: &&String| ["approved", "rejected", "timed_out"].iter().any(|ending| event.starts_with(ending));
        assert_eq!(story.audit(id).await.iter().filter(is_ending).count(), 1);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_deadline_that_passed_during_downtime_refuses_a_vote_before_any_timer() {
    let mut story = Story::plan().edit("\"4h\"", "\"1h\"").start([]).await;
    let id = story.park_refund().await;
    story.stop().await;
    story.move_deadline(&id, story.clock.now()).await;

    // A command runs no timers, so only the vote itself can notice.
    let refused = story.command(&["approvals", "approve", &id, "--as", "dana"]).await;
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "This request has already ended. Timed out");

    story.model.will([says("Nobody answered.")]);
    story.start_again().await;
    assert_has(&story.api("dana").decide(&id, "approve").await.problem(409), "Timed out");
    assert_eq!(
        story.audit(&id).await,
        ["requested", "timed_out", "call_skipped", "vote_refused by dana", "vote_refused by dana"]
    );
    story.finish().await;
}

#[tokio::test]
async fn a_vote_for_another_digest_is_refused() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    let vote = json!({ "decision": "approve", "digest": "0".repeat(64) });
    assert_has(
        &story.api("dana").post(&format!("/v1/approvals/{id}/decision"), vote).await.problem(409),
        "not the one that you were shown",
    );
    assert_eq!(story.approval(&id).await["state"], "pending");
    story.finish().await;
}
