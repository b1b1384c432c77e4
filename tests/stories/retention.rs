//! What is erased as it gets old.

use crate::support::*;

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

async fn until_erased(story: &Story, days: u32, depth: u8, runs: i64) {
    story.settle().await;
    story.pass(A_DAY * days).await;
    let erased = async || (story.database.count(&format!("runs WHERE erased = {depth}")).await == runs).then_some(());
    eventually("they are erased", erased).await;
}

#[tokio::test]
async fn a_transcript_goes_first_and_then_its_record_while_the_chat_goes_on() {
    let story =
        Story::plan().telegram().slack().section("[retention]\ntranscripts = '30d'\nrecords = '400d'").start([]).await;
    story.model.will([refunds("the-order"), says("the-answer"), says("Later."), says("Latest.")]);
    story.telegram.sends_photo(ROBIN, "lid", Some("the-message")).await;
    let card = story.slack.posts.next().await;
    story.click(&card, "U0DANA", "Approve").await;
    story.settle().await;
    story.pass(A_DAY * 20).await;
    story.telegram.says(ROBIN, "later").await;

    until_erased(&story, 11, 1, 1).await;
    let stored = story.database.dump().await;
    ["the-message", "the-answer"].iter().for_each(|word| assert_lacks(&stored, word));
    assert_eq!(story.database.count("images").await, 0);
    let (mut admin, approval) = (story.signed_in("admin").await, story.approval(&card.approval()).await);
    assert_has(&admin.reads(&format!("/approvals/{}", card.approval())).await, "the-order");
    assert_has(&admin.reads(&format!("/runs/{}", text(&approval["run_id"]))).await, "has been erased");
    assert_eq!(approval["tool"]["parameters"]["order_id"], "the-order");
    story.telegram.says(ROBIN, "latest").await;
    story.settle().await;
    assert_eq!(story.model.last_request().transcript(), "user: later\nassistant: Later.\nuser: latest");

    until_erased(&story, 401, 2, 3).await;
    let stored = story.database.dump().await;
    ["the-order", "telegram:1001", "Robin", "Latest."].iter().for_each(|word| assert_lacks(&stored, word));
    assert_eq!(story.approval(&card.approval()).await["votes"][0]["by"], "dana");
    assert_has(&story.command(&["audit", "verify"]).await.stdout, "intact");
    story.shop.requests.next().await;
    story.telegram.messages.take_all();
    story.finish().await;
}

#[tokio::test]
async fn what_is_pending_or_unknown_is_kept_until_it_is_settled() {
    let story = Story::plan().edit("\"4h\"", "'30d'").section("[retention]\nrecords = '1d'").start([]).await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.approved_result_of("kim", refunds("unknown")).await;
    let (call, id) = (text(&story.approvals().await[0]["call"]["id"]), story.park_refund().await);
    story.result_of("sam", looks_up("1")).await;

    until_erased(&story, 2, 2, 1).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.shop.requests.take_all()[2].json()["order_id"], "1042");
    story.command(&["resolve", &call, "happened", "--as", "dana"]).await;
    until_erased(&story, 2, 2, 3).await;
    story.finish().await;
}

#[tokio::test]
async fn without_settings_nothing_is_erased_and_a_time_must_be_in_days() {
    let story = Story::plan().start([]).await;
    story.result_of("robin", looks_up("kept")).await;
    story.pass(A_DAY * 4000).await;
    eventually("the house is kept", async || {
        (story.database.count("spending WHERE owner <> ''").await == 0).then_some(())
    })
    .await;
    assert_has(&story.database.dump().await, "kept");
    story.shop.requests.next().await;
    story.finish().await;
    assert_has(&Story::plan().section("[retention]\nrecords = '6m'").mistakes().await, "is not a number of days");
}

#[tokio::test]
async fn a_request_whose_transcript_has_gone_is_not_raised_again_and_old_links_leave_the_audit_log() {
    let story =
        Story::plan().telegram().customers().section("[retention]\ntranscripts = '1d'\nrecords = '9d'").start([]).await;
    story.link(ROBIN, "a-former-customer").await;
    story.api("shop").request(reqwest::Method::DELETE, "/v1/customers/a-former-customer/links").send().await.unwrap();
    let id = story.park_refund().await;
    story.model.will([says("Nobody answered.")]);
    story.pass(PAST_THE_DEADLINE).await;

    until_erased(&story, 2, 1, 2).await;
    assert_has(
        &story.api("dana").post(&format!("/v1/approvals/{id}/renewal"), json!({})).await.problem(409),
        "has been erased",
    );
    until_erased(&story, 8, 2, 2).await;
    eventually("it has gone", async || (!story.database.dump().await.contains("a-former-customer")).then_some(()))
        .await;
    assert_eq!(story.command(&["audit", "verify"]).await.status, 0);
    story.finish().await;
}
