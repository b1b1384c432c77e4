//! The chat in another site's page, and the token with which that site vouches for its user.

use crate::support::*;
use reqwest::Method;

const SITE: &str = "https://shop.example.com";

async fn writes(story: &Story, credentials: &str) -> Answer {
    let request = client().request(Method::POST, format!("{}/chat/support/messages", story.url));
    let answer = Answer::to(request.header("authorization", credentials).json(&json!({ "text": "hi" }))).await;
    story.settle().await;
    answer
}

#[tokio::test]
async fn only_the_frame_can_be_framed_and_only_by_the_named_sites() {
    let mut story = Story::plan().embedded_in(&format!("{SITE}/")).start([]).await;
    for (page, framers) in [("/embed/support", SITE), ("/chat/support", "'none'"), ("/login", "'none'")] {
        let answer = story.visitor().get(page).await;
        assert!(answer.header("content-security-policy").ends_with(&format!("frame-ancestors {framers}")), "{page}");
    }
    story.reconfigure("embed = {", "# {").await;
    assert_eq!(story.visitor().get("/embed/support").await.status, 404);
    assert_eq!(writes(&story, &format!("Visitor {}", "a".repeat(64))).await.status, 403);
    story.finish().await;
    assert_has(&Story::plan().embedded_in("https://*.example.com").mistakes().await, "is not an origin");
}

#[tokio::test]
async fn a_site_vouches_for_its_user_who_is_let_into_a_closed_chat() {
    let plan = Story::plan()
        .embedded_in(SITE)
        .edit("allow = \"anyone\"", "allow = []")
        .edit("currency = \"EUR\"", "plan = '{{ $context.plan }}'");
    let story = plan.start([refunds("1042"), says("Hello.")]).await;
    let robin = json!({ "sub": "u:7", "name": "Robin", "customer": "c-17", "context": { "plan": "gold" } });
    assert_eq!(writes(&story, &format!("Bearer {}", site_token(robin, EMBED_SECRET))).await.status, 202);
    let approval = story.approvals().await.remove(0);
    assert_eq!(approval["tool"]["fixed"], json!({ "customer": "web:web:u%3A7", "plan": "gold" }));
    assert_eq!(
        ["verified", "customer", "name"].map(|key| approval["requester"][key].clone()),
        [json!(true), json!("c-17"), json!("Robin")]
    );

    writes(&story, &format!("Bearer {}", site_token(json!({ "sub": "u:7:c-17" }), EMBED_SECRET))).await;
    assert_eq!(story.model.last_request().transcript(), "user: hi");
    for (claims, secret, cause) in [
        (json!({ "sub": "7" }), "another secret", "not signed with"),
        (json!({ "sub": "7", "exp": 1 }), EMBED_SECRET, "expired"),
        (json!({ "sub": "7", "exp": 1_900_000_000_000_i64 }), EMBED_SECRET, "in seconds"),
        (json!({ "sub": "7", "aud": "sales" }), EMBED_SECRET, "`aud`"),
        (json!({ "sub": " " }), EMBED_SECRET, "`sub`"),
        (json!({}), EMBED_SECRET, "`sub`"),
    ] {
        assert_has(&writes(&story, &format!("Bearer {}", site_token(claims, secret))).await.problem(401), cause);
    }
    writes(&story, "Bearer eyJhbGciOiJub25lIn0.eyJzdWIiOiI3In0.").await.problem(401);
    writes(&story, &format!("Visitor {}", "a".repeat(64))).await.problem(403);
    story.finish().await;
}
