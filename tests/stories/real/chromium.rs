//! Driving headless Chromium.

use super::setting;
use crate::support::*;
use base64::prelude::{BASE64_STANDARD, Engine};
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
            "--window-size=1360,900",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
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

    pub async fn signed_in(story: &Story, person: &str) -> Self {
        let link = story.command(&["login", person]).await.stdout;
        let browser = Self::open(&link.trim().replace("http://127.0.0.1:0", &story.url)).await;
        browser.press(&format!("Sign in as {person}")).await;
        browser.sees("Sign out").await;
        browser
    }

    pub async fn find(&self, xpath: &str) -> Element {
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
        text(&self.run("return document.body.innerText").await)
    }

    /// Waits, without reloading, until the page shows `words`.
    pub async fn sees(&self, words: &str) {
        self.find(&format!("//body[contains(., \"{words}\")]")).await;
    }

    /// A live page may redraw it just then.
    pub async fn press(&self, label: &str) {
        let control = format!("//*[self::a or self::button or self::summary][contains(., \"{label}\")]");
        while let Err(error) = self.find(&control).await.click().await {
            let has_left_the_page = error.to_string().contains("does not belong to the document");
            assert!(error.is_stale_element_reference() || has_left_the_page, "{label}: {error}");
        }
    }

    /// Into whatever has the focus.
    pub async fn keys(&self, keys: &str) {
        self.page.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.page.execute(script, vec![]).await.unwrap()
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

    async fn ask_driver(&self, command: &str, body: Value) -> Value {
        let session = self.page.session_id().await.unwrap().unwrap();
        let url = format!("{}/session/{session}/{command}", setting("COUNTERSIGN_TEST_WEBDRIVER"));
        Answer::to(client().post(url).json(&body)).await.ok()["value"].take()
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.ask_driver("goog/cdp/execute", json!({ "cmd": command, "params": params })).await
    }

    /// Saves the whole page in `target/tmp`, for a person to look at.
    pub async fn photograph(&self, name: &str) {
        let area = self.run("const { scrollWidth: width, scrollHeight: height } = document.documentElement; return { x: 0, y: 0, width, height, scale: 1 }").await;
        let picture =
            self.devtools("Page.captureScreenshot", json!({ "captureBeyondViewport": true, "clip": area })).await;
        let file = format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(file, BASE64_STANDARD.decode(text(&picture["data"])).unwrap()).unwrap();
    }

    /// Fails on a serious or critical finding of axe-core.
    pub async fn check_access(&self, name: &str) {
        if self.run("return !window.axe").await == true {
            self.run(&std::fs::read_to_string(setting("COUNTERSIGN_TEST_AXE")).unwrap()).await;
        }
        let findings = "axe.run({ iframes: false, resultTypes: ['violations'] }).then(({ violations }) => arguments[0](violations
            .filter(({ impact }) => ['serious', 'critical'].includes(impact)).map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)))";
        assert_eq!(self.page.execute_async(findings, vec![]).await.unwrap(), json!([]), "{name}");
    }

    /// Photographs the page and checks it, as a dark phone and then as a light desktop.
    pub async fn inspect(&self, name: &str) {
        self.devtools("Emulation.setScrollbarsHidden", json!({ "hidden": true })).await;
        for (device, width, scheme) in [("phone", 375, "dark"), ("desktop", 1360, "light")] {
            let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
            self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
            )
            .await;
            let name = format!("{name}-{device}");
            self.photograph(&name).await;
            assert!(
                self.run("return document.documentElement.scrollWidth").await.as_u64() <= Some(width),
                "{name} scrolls sideways"
            );
            self.check_access(&name).await;
        }
    }

    /// Fails on any error in the console.
    pub async fn close(self) {
        self.close_expecting(&[]).await;
    }

    /// The same, apart from errors with one of these in them.
    pub async fn close_expecting(self, expected: &[&str]) {
        let log = self.ask_driver("se/log", json!({ "type": "browser" })).await;
        let errors = items(&log).iter().filter(|entry| entry["level"] == "SEVERE").map(|entry| text(&entry["message"]));
        let unexpected = Vec::from_iter(errors.filter(|error| !expected.iter().any(|part| error.contains(part))));
        self.page.close().await.unwrap();
        assert_eq!(unexpected, [""; 0]);
    }
}
