//! The real `@n8n/chat` package in Chromium, on a site of its own.

use super::chromium::Chromium;
use super::setting;
use crate::support::*;
use axum::extract::{Path, Query};
use axum::response::Html;
use axum::routing::get;
use std::collections::HashMap;

/// Its page starts the widget with the options in the query.
async fn site() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let page = async |Query(query): Query<HashMap<String, String>>| {
        let script =
            format!("import {{ createChat }} from '/dist/chat.bundle.es.js'; createChat({});", query["options"]);
        Html(format!(
            "<!doctype html><meta charset=utf-8><link rel=icon href=data:,><link rel=stylesheet href=/dist/style.css><body style='height:100vh'><script type=module>{script}</script>"
        ))
    };
    let file = async |Path(name): Path<String>| {
        let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
        ([("content-type", kind)], std::fs::read(format!("{}/{name}", setting("COUNTERSIGN_TEST_WIDGET"))).unwrap())
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/", get(page)).route("/dist/{name}", get(file))).into_future(),
    );
    origin
}

async fn start(is_streamed: bool, script: impl IntoIterator<Item = Turn>) -> (Story, Chromium) {
    let site = site().await;
    let story =
        Story::plan().set("channels.web", &format!("n8n_widget = {{ origins = ['{site}'] }}")).start(script).await;
    let options = json!({
        "webhookUrl": format!("{}/n8n/support", story.url), "mode": "fullscreen", "initialMessages": [], "allowFileUploads": true, "enableStreaming": is_streamed,
    });
    let browser =
        Chromium::open(url::Url::parse_with_params(&site, [("options", options.to_string())]).unwrap().as_str()).await;
    (story, browser)
}

async fn bubbles(browser: &Chromium) -> Vec<String> {
    let texts = browser
        .run("return [...document.querySelectorAll('.chat-message-markdown')].map(bubble => bubble.innerText.trim())")
        .await;
    items(&texts).iter().map(text).collect()
}

/// The widget makes its file input when the button is pressed, and never puts it in the page.
async fn attach(browser: &Chromium, name: &str, content: &str) {
    browser.find("//textarea").await;
    let choose = format!(
        "HTMLInputElement.prototype.click = function () {{
            const chosen = new DataTransfer();
            chosen.items.add(new File(['{content}'], '{name}', {{ type: 'text/plain' }}));
            this.files = chosen.files;
            this.dispatchEvent(new Event('change'));
        }};
        document.querySelector('.chat-input-file-button').click();"
    );
    browser.run(&choose).await;
    browser.sees(name).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn the_widget_sends_text_and_files_gets_the_late_reply_and_loads_its_history() {
    let script = [
        says("**Hello** ![x](http://127.0.0.2:1/secret)"),
        says("I have read it."),
        refunds("1042"),
        says("Got the second."),
        says("Refunded."),
    ];
    let (story, browser) = start(false, script).await;
    browser.says("hello").await;
    browser.find("//strong[.='Hello']").await;
    assert_eq!(browser.run("return document.images.length").await, 0);

    attach(&browser, "first.txt", "sent as a form").await;
    browser.says("see this").await;
    browser.sees("I have read it.").await;
    assert_has(&story.model.last_request().raw.to_string(), "sent as a form");

    browser.says("please refund order 1042").await;
    browser.sees("needs a person's approval").await;
    attach(&browser, "second.txt", "sent over the socket").await;
    browser.says("and this").await;
    browser.sees("Got the second.").await;
    assert_has(&story.model.last_request().raw.to_string(), "sent over the socket");

    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
    browser.sees("Refunded.").await;
    let live = bubbles(&browser).await;
    assert_eq!(live[live.len() - 2..], [CARRIED_OUT, "Refunded."]);
    browser.photograph("widget").await;

    browser.page.refresh().await.unwrap();
    browser.sees("Refunded.").await;
    assert_eq!(bubbles(&browser).await.len(), live.len());
    browser.close().await;
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn the_widget_streams_and_its_button_withdraws_a_request() {
    let (story, browser) = start(true, [says("Hello there, how can I help?"), refunds("1042")]).await;
    browser.says("hello").await;
    browser.sees("how can I help?").await;
    story.settle().await;
    browser.says("please refund order 1042").await;
    browser.press("Withdraw").await;
    eventually("it is withdrawn", async || (story.approvals().await[0]["state"] == "cancelled").then_some(())).await;
    assert_eq!(bubbles(&browser).await, ["hello", "Hello there, how can I help?", "please refund order 1042", WAITING]);
    browser.close().await;
    story.finish().await;
}
