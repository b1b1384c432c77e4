//! A reviewer asks the customer, and sees their photos.

use crate::support::*;

async fn ask(story: &Story, by: &str, approval: &str, question: &str) -> Answer {
    story.api(by).post(&format!("/v1/approvals/{approval}/questions"), json!({ "text": question })).await
}

#[tokio::test]
async fn the_answer_lands_on_the_card_and_the_approval_stays_pending() {
    let story = Story::plan().telegram().slack().start([refunds("1042")]).await;
    story.telegram.says(ROBIN, "refund 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let card = story.slack.posts.next().await;

    story.fill_in_on_slack(&card, "U0DANA", "Ask the requester", "Was it damaged?").await;
    assert_has(&story.telegram.next_text().await, "a question about “refund”:\nWas it damaged?");
    story.telegram.says(ROBIN, "The <b>lid</b> is cracked. APPROVE").await;
    assert_eq!(story.telegram.next_text().await, "Thank you. I have passed that on to the reviewer.");
    story.slack.updated(&card, "dana asked: Was it damaged?\nanswer: The <b>lid</b> is cracked. APPROVE").await;
    assert_has(&story.slack.posts.next().await.text(), "The requester has answered");
    assert_eq!(story.approval(&card.approval()).await["state"], "pending");

    story.model.will([says("Still waiting.")]);
    story.telegram.says(ROBIN, "any news?").await;
    assert_eq!(story.telegram.next_text().await, "Still waiting.");
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn only_a_reviewer_asks_and_of_two_questions_to_one_chat_one_is_sent() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    for outsider in ["sam", "shop"] {
        ask(&story, outsider, &id, "Why?").await.problem(403);
    }
    ask(&story, "dana", &id, " ").await.problem(422);
    let other = story.park(refunds("1043")).await;
    let (first, second) = tokio::join!(ask(&story, "dana", &id, "Why?"), ask(&story, "lee", &other, "When?"));
    assert_eq!((first.status.min(second.status), first.status.max(second.status)), (200, 409));
    let session = story.api("shop").get("/v1/agents/support/sessions/robin").await.ok().to_string();
    assert_eq!(session.matches("A reviewer has a question").count(), 1);
    story.finish().await;
}

#[tokio::test]
async fn an_answer_that_comes_after_the_decision_goes_to_the_agent() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    ask(&story, "dana", &id, "Was it damaged?").await.ok();
    story.reject(&id, "Too old").await;
    story.model.will([says("That was decided.")]);
    assert_eq!(story.api("shop").send("robin", "yes it was").await["output"], "That was decided.");
    story.finish().await;
}

#[tokio::test]
async fn photos_from_before_and_after_the_request_are_on_its_page_for_reviewers_alone() {
    let story = Story::plan().telegram().email().start([refunds("1042"), says("Thanks.")]).await;
    story.telegram.sends_photo(ROBIN, "cracked-lid", Some("refund 1042")).await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    assert_has(&story.model.last_request().transcript(), "[A photo]\nrefund 1042");
    story.telegram.sends_photo(ROBIN, "the-box", None).await;
    assert_eq!(story.telegram.next_text().await, "Thanks.");

    let (link, mut dana) = (story.smtp.next_for("dana").await.link(), story.visitor());
    let page = dana.open(&link).await;
    assert_eq!(page.matches(r#"alt="Photo"#).count(), 2);
    assert_lacks(&page, TELEGRAM_TOKEN);
    for (number, content) in ["cracked-lid", "the-box"].into_iter().enumerate() {
        assert_has(&dana.open(&format!("{link}/photos/{number}")).await, content);
    }
    let photo = format!("/approvals/{}/photos/0", text(&story.approvals().await[0]["id"]));
    assert_has(&story.signed_in("lee").await.open(&photo).await, "cracked-lid");
    for mut outsider in [story.visitor(), story.signed_in("sam").await] {
        assert_ne!(outsider.get(&photo).await.status, 200);
    }
    story.finish().await;
}

#[tokio::test]
async fn an_answer_is_not_gathered_into_an_earlier_message() {
    let thinking = Hold::default();
    let story = Story::plan().telegram().start([refunds("1042"), says("Soon.").held(&thinking)]).await;
    story.telegram.says(ROBIN, "refund 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    story.telegram.says(ROBIN, "how long?").await;
    thinking.reached().await;

    let id = text(&story.approvals().await[0]["id"]);
    ask(&story, "dana", &id, "Was it damaged?").await.ok();
    story.telegram.says(ROBIN, "yes").await;
    thinking.release();
    story.settle().await;
    assert_eq!(story.approval(&id).await["questions"][0]["answer"]["text"], "yes");
    assert_eq!(story.telegram.messages.take_all().len(), 3);
    story.finish().await;
}
