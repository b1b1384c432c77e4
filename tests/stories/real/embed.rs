//! The chat in a page of another origin, in Chromium.

use super::chromium::Chromium;
use crate::support::*;
use axum::extract::Query;
use axum::response::Html;
use std::collections::HashMap;

/// A shop on a site of its own, with a strict policy. Its page has the line that the query gives.
async fn shop() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let page = async |Query(query): Query<HashMap<String, String>>| {
        let policy = [(
            "content-security-policy",
            "default-src 'none'; img-src data:; script-src 127.0.0.1:*; frame-src 127.0.0.1:*",
        )];
        (
            policy,
            Html(format!(
                "<!doctype html><html lang=en><title>Shop</title><link rel=icon href=data:,><main><h1>A shop</h1></main>{}",
                query["line"]
            )),
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(page)).into_future());
    origin
}

async fn open_chat(browser: &Chromium, story: &Story, shop: &str, attributes: &str) {
    let line = format!(r#"<script src="{}/embed/support/chat.js" {attributes} async></script>"#, story.url);
    browser.page.goto(url::Url::parse_with_params(shop, [("line", line)]).unwrap().as_str()).await.unwrap();
    browser.press("Chat").await;
    browser.find("//iframe").await.enter_frame().await.unwrap();
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn one_line_puts_the_chat_on_an_allowed_site_for_visitors_and_for_its_own_users() {
    let (allowed, stranger) = (shop().await, shop().await);
    let story =
        Story::plan().embedded_in(&allowed).start([says("Hello, visitor."), refunds("1042"), says("Refunded.")]).await;
    let browser = Chromium::open("about:blank").await;
    open_chat(&browser, &story, &allowed, "").await;
    std::fs::write(story.folder.path().join("page.png"), browser.page.screenshot().await.unwrap()).unwrap();
    browser.attaches(&story.folder.path().join("page.png")).await;
    browser.says("hello").await;
    browser.answer(1).await;
    open_chat(&browser, &story, &allowed, "").await;
    assert_eq!(browser.answer(1).await, "Hello, visitor.");
    eventually("the image is shown", async || {
        (browser.run("return document.images[0].naturalWidth").await != 0).then_some(())
    })
    .await;

    let token = format!("data-token={}", site_token(json!({ "sub": "c-17", "name": "Robin" }), EMBED_SECRET));
    open_chat(&browser, &story, &allowed, &token).await;
    browser.says("please refund order 1042").await;
    browser.sees("Waiting for review").await;
    assert_lacks(&browser.text().await, "Hello, visitor.");
    let approval = story.approvals().await.remove(0);
    assert_eq!(approval["tool"]["fixed"]["customer"], "web:web:c-17");
    story.api("dana").decide(&text(&approval["id"]), "approve").await.ok();
    assert_eq!(browser.answer(1).await, "Refunded.");
    browser.check_access("the frame").await;
    browser.page.enter_parent_frame().await.unwrap();
    browser.inspect("embed").await;
    browser.close().await;

    let browser = Chromium::open("about:blank").await;
    open_chat(&browser, &story, &stranger, &token).await;
    eventually("it is refused", async || {
        text(&browser.run("return location.href").await).starts_with("chrome-error:").then_some(())
    })
    .await;
    browser.close_expecting(&["frame-ancestors"]).await;
    story.shop.requests.next().await;
    story.finish().await;
}
