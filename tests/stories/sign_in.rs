//! Signing in and out, and what keeps other sites and guessers away.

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
    assert_has(&dana.open("/").await, "Nothing is waiting for your review.");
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
async fn only_the_servers_own_names_are_answered_and_https_makes_cookies_secure() {
    let story = Story::plan().set("server", "public_url = 'https://gate.example.com'").start([]).await;
    for (host, status) in
        [("gate.example.com", 200), ("localhost:8080", 200), ("[::1]:80", 200), ("other.example.com", 421)]
    {
        let answer = Answer::to(client().get(format!("http://{}/login", story.address())).header("host", host)).await;
        assert_eq!(answer.status, status, "{host}");
    }
    let link = story.command(&["login"]).await.stdout;
    let answer = Visitor::at(&format!("http://{}", story.address())).submit(link.trim(), &[]).await;
    assert!(answer.header("set-cookie").starts_with("__Host-") && answer.header("set-cookie").contains("; Secure"));
    assert_has(answer.header("content-security-policy"), "default-src 'none'; script-src 'self';");
    story.finish().await;
}

#[tokio::test]
async fn a_mailed_link_leads_back_to_the_page_that_was_wanted_and_tells_a_stranger_nothing() {
    let story = Story::plan().email().start([]).await;
    let mut dana = story.visitor();
    assert_has(&dana.get("/approvals?state=rejected").await.body, "Email me a link");
    let for_nobody = story.visitor().submit("/login", &[("email", "eve@example.com")]).await;
    assert_eq!(dana.submit("/login", &[("email", " Dana@Example.com")]).await.body, for_nobody.body);
    let mail = story.smtp.next_for("dana").await;
    assert_eq!(mail.header("Subject"), "Your sign-in link for Countersign");
    story.settle().await;
    assert_lacks(&story.database.dump().await, mail.link().rsplit('/').next().unwrap());
    assert_eq!(dana.submit(&mail.link(), &[]).await.header("location"), "/approvals?state=rejected");
    assert_has(&dana.open("/").await, "dana");
    story.finish().await;
}

#[tokio::test]
async fn guesses_and_mails_are_limited_but_a_right_link_always_works() {
    let story = Story::plan().email().start([]).await;
    let mut guesser = story.visitor();
    for status in [200, 200, 200, 429] {
        assert_eq!(guesser.submit("/login", &[("email", "dana@example.com")]).await.status, status);
    }
    let mut refusal = None;
    for _ in 0..30 {
        refusal = refusal.or(Some(guesser.get("/login/guess").await).filter(|answer| answer.status == 429));
    }
    assert_ne!(refusal.unwrap().header("retry-after"), "");
    let from_elsewhere = guesser.request(Method::GET, "/login/guess").header("x-forwarded-for", "127.0.0.1, 192.0.2.7");
    assert_eq!(Answer::to(from_elsewhere).await.status, 404);
    story.signed_in("lee").await.open("/").await;
    story.settle().await;
    assert_eq!(story.smtp.mails.take_all().len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn an_openid_provider_signs_in_only_whom_it_has_really_vouched_for() {
    let provider = Issuer::start().await;
    let story = Story::plan().set("people.lee", "oidc = 'lee-at-work'").section(&provider.settings()).start([]).await;
    let dana = |more: Value| {
        let mut claims = json!({ "sub": "7", "email": "DANA@example.com", "email_verified": true });
        claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        claims
    };
    for (number, (claims, status)) in [
        (dana(json!({})), 303),
        (json!({ "sub": "lee-at-work" }), 303),
        (dana(json!({ "email_verified": false })), 403),
        (dana(json!({ "email": "eve@example.com" })), 403),
        (dana(json!({ "aud": "another-client" })), 502),
        (dana(json!({ "iss": "https://example.com" })), 502),
        (dana(json!({ "nonce": "of another sign-in" })), 502),
        (dana(json!({ "exp": 1 })), 502),
        (dana(json!({ "is_forged": true })), 502),
    ]
    .into_iter()
    .enumerate()
    {
        let mut person = story.visitor();
        let mut get = async |address: &str| {
            person
                .send(person.request(Method::GET, address).header("x-forwarded-for", format!("192.0.2.{number}")))
                .await
        };
        let callback = provider.signs_in(get("/oidc").await.header("location"), claims.clone());
        assert_eq!(story.visitor().get(&callback).await.status, 403, "another browser finished it");
        assert_eq!(get(&callback).await.status, status, "{claims}");
        assert_eq!(get("/").await.status, if status == 303 { 200 } else { 401 });
    }
    assert_eq!(
        story.database.texts("SELECT actor FROM events WHERE kind = 'signed_in' ORDER BY at").await,
        ["dana", "lee"]
    );
    story.finish().await;
}
