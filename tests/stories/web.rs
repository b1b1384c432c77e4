//! Sign-in, the dashboard and the chat, as far as they work without a browser.

use crate::support::*;
use reqwest::Method;

#[tokio::test]
async fn a_sign_in_link_works_once_and_only_by_its_button() {
    let story = Story::plan().start([]).await;
    let link = story.command(&["login", "dana"]).await.stdout.trim().to_owned();
    let mut dana = story.visitor();
    assert_has(&dana.open(&link).await, "Sign in as dana");
    assert_has(&dana.get("/").await.body, "<code>countersign login</code>");

    let signed_in = dana.submit(&link, &[]).await;
    assert_has(signed_in.header("set-cookie"), "HttpOnly; SameSite=Lax");
    assert_has(&dana.open("/").await, "Nothing is waiting for review.");
    assert_eq!(story.visitor().submit(&link, &[]).await.status, 404);

    let with_old_cookie = dana.request(Method::GET, "/");
    dana.submit("/logout", &[]).await;
    assert_eq!(Answer::to(with_old_cookie).await.status, 401);
    story.finish().await;
}

#[tokio::test]
async fn links_and_sessions_expire() {
    let story = Story::plan().start([]).await;
    let (link, mut dana) = (story.command(&["login"]).await.stdout, story.signed_in("dana").await);
    story.pass(Duration::from_secs(20 * 60)).await;
    assert_eq!(story.visitor().submit(link.trim(), &[]).await.status, 404);
    assert_eq!(dana.get("/").await.status, 200);
    story.pass(Duration::from_secs(14 * 24 * 60 * 60)).await;
    assert_eq!(dana.get("/").await.status, 401);
    story.finish().await;
}

#[tokio::test]
async fn a_reviewer_decides_from_the_queue_and_reads_the_timeline() {
    let story = Story::plan().start([]).await;
    let page = format!("/approvals/{}", story.park_refund().await);
    let (mut dana, mut sam) = (story.signed_in("dana").await, story.signed_in("sam").await);
    assert_has(&dana.open("/").await, &page);
    assert_lacks(&sam.open("/approvals").await, &page);
    assert_eq!(sam.get(&page).await.status, 404);

    story.model.will([says("Refunded.")]);
    dana.press(&page, "approve", "").await;
    story.shop.requests.next().await;
    story.settle().await;
    assert_lacks(&dana.open("/").await, &page);
    assert_has(&dana.open("/approvals?state=approved").await, "Approved by dana (dashboard). The call succeeded.");

    let timeline = dana.open(&page).await;
    let headings: Vec<_> = between(&timeline, "Timeline", "</ol>")
        .split("<strong>")
        .skip(1)
        .map(|rest| rest.split('<').next().unwrap())
        .collect();
    assert_eq!(
        headings,
        [
            "The user wrote",
            "Requested",
            "Voted by dana",
            "Approved by dana",
            "Call started",
            "Call succeeded",
            "The user was told"
        ]
    );
    assert_has(&timeline, "R-77");

    let late = story.signed_in("lee").await.submit(&page, &[("decision", "reject"), ("digest", "")]).await;
    assert_eq!(late.status, 409);
    assert_has(&late.body, "This request has already ended. Approved by dana");
    story.finish().await;
}

#[tokio::test]
async fn another_site_cannot_press_a_button_for_a_reviewer() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    let (dana, digest) = (story.signed_in("dana").await, text(&story.approval(&id).await["digest"]));
    for (header, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://example.com"),
        ("origin", "null"),
    ] {
        let request = dana.request(Method::POST, &format!("/approvals/{id}")).header(header, value);
        assert_eq!(Answer::to(request.form(&[("decision", "approve"), ("digest", &digest)])).await.status, 403);
    }
    assert_eq!(story.audit(&id).await, ["requested"]);
    story.finish().await;
}

#[tokio::test]
async fn an_open_chat_page_gets_the_draft_and_the_late_answer() {
    let story = Story::plan().start([refunds("1042"), says("Sorry, **no**.")]).await;
    let mut customer = story.visitor();
    customer.open("/chat/support").await;
    let mut events = customer.request(Method::GET, "/chat/support/events").send().await.unwrap();
    let mut read_until = async |words: &str| {
        let mut received = String::new();
        while !received.contains(words) {
            received += &String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap());
        }
        received
    };

    customer.says("refund <b>1042</b>").await;
    assert_has(&read_until("needs a person").await, "refund &lt;b&gt;1042");
    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "reject").await.ok();
    assert_has(&read_until(r#"{"draft":"*."}"#).await, r#"{"draft":"Sorr"}"#);

    let lines = customer.sees("Sorry, <strong>no</strong>.").await;
    let order = ["refund &lt;b", "needs a person", "was rejected by a reviewer", "Sorry,"]
        .map(|words| lines.find(words).unwrap());
    assert!(order.is_sorted(), "{lines}");
    assert_lacks(&story.visitor().open("/chat/support").await, "1042");

    story.model.will([refunds("7")]);
    customer.says("then refund order 7").await;
    customer.says("/reset").await;
    let lines = customer.sees("forgotten").await;
    assert_has(&lines, "The request for “refund” was withdrawn.");
    assert_lacks(&lines, "1042");
    story.finish().await;
}

#[tokio::test]
async fn a_closed_chat_is_for_its_people_who_then_cannot_approve_their_own_request() {
    let story = Story::plan()
        .edit("allow = \"anyone\"", "allow = ['finance']")
        .section("[agents.internal]\nmodel = 'main'")
        .start([refunds("1")])
        .await;
    assert_eq!(story.visitor().get("/chat/support").await.status, 401);
    assert_eq!(story.signed_in("sam").await.get("/chat/support").await.status, 403);
    let mut dana = story.signed_in("dana").await;
    assert_eq!(dana.get("/chat/internal").await.status, 404);

    dana.says("refund me").await;
    dana.sees("needs a person").await;
    let id = text(&story.approvals().await[0]["id"]);
    assert_has(&dana.open(&format!("/approvals/{id}")).await, "You cannot decide your own request.");
    story.api("dana").decide(&id, "approve").await.problem(403);
    story.finish().await;
}
