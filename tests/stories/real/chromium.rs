//! Driving headless Chromium.

use super::setting;
use crate::support::*;
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;

/// One person's browser.
pub struct Chromium {
    pub page: Client,
    pub patience: Duration,
}

impl Chromium {
    pub async fn open(url: &str) -> Self {
        let mut arguments = vec![
            "--headless",
            "--window-size=1000,1150",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend((setting("COUNTERSIGN_TEST_AS_ROOT") == "1").then_some("--no-sandbox"));
        let capabilities =
            json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "ALL" } });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.as_object().unwrap().clone());
        let page = builder.connect(&setting("COUNTERSIGN_TEST_WEBDRIVER")).await.unwrap();
        page.goto(url).await.unwrap();
        Self { page, patience: Duration::from_secs(30) }
    }

    async fn find(&self, xpath: &str) -> Element {
        let found = self
            .page
            .wait()
            .at_most(self.patience)
            .every(Duration::from_millis(25))
            .for_element(Locator::XPath(xpath))
            .await;
        match found {
            Ok(element) => element,
            Err(error) => panic!("{error} for {xpath} in:\n{}", self.text().await),
        }
    }

    pub async fn text(&self) -> String {
        text(&self.page.execute("return document.body.innerText", vec![]).await.unwrap())
    }

    /// Waits, without reloading, until the page shows `words`.
    pub async fn sees(&self, words: &str) {
        self.find(&format!("//body[contains(., \"{words}\")]")).await;
    }

    pub async fn press(&self, label: &str) {
        self.find(&format!("//*[self::a or self::button or self::summary][contains(., \"{label}\")]"))
            .await
            .click()
            .await
            .unwrap();
    }

    pub async fn types(&self, words: &str) {
        self.find("//textarea").await.send_keys(words).await.unwrap();
    }

    pub async fn replaces(&self, input: &str, words: &str) {
        let input = self.find(&format!("//*[@name='{input}']")).await;
        input.clear().await.unwrap();
        input.send_keys(words).await.unwrap();
    }

    pub async fn attaches(&self, file: &std::path::Path) {
        self.find("//input[@type='file']").await.send_keys(file.to_str().unwrap()).await.unwrap();
    }

    /// Types into the chat and presses Enter.
    pub async fn says(&self, words: &str) {
        self.types(&format!("{words}\u{E007}")).await;
    }

    /// Waits until the agent has given this many answers, and returns the last.
    pub async fn answer(&self, number: usize) -> String {
        self.find(&format!("(//*[@id='lines']/*[contains(@class, 'agent')])[{number}]")).await.text().await.unwrap()
    }

    /// Saves a picture in `target/tmp`, for a person to look at.
    pub async fn photograph(&self, name: &str) {
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), self.page.screenshot().await.unwrap())
            .unwrap();
    }

    /// Fails if a script threw or broke the content security policy.
    pub async fn close(self) {
        let session = self.page.session_id().await.unwrap().unwrap();
        let url = format!("{}/session/{session}/se/log", setting("COUNTERSIGN_TEST_WEBDRIVER"));
        let log = Answer::to(client().post(url).json(&json!({ "type": "browser" }))).await.ok();
        let errors =
            items(&log["value"]).iter().filter(|entry| entry["level"] == "SEVERE" && entry["source"] != "network");
        assert_eq!(Vec::from_iter(errors), Vec::<&Value>::new());
        self.page.close().await.unwrap();
    }
}
