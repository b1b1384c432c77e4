//! Requests to the service, as a browser without scripts makes them.

use super::http::client;
use super::{Answer, between, eventually, json};
use reqwest::{Method, RequestBuilder};

/// Someone with their own cookies.
pub struct Visitor {
    pub url: String,
    cookies: Vec<String>,
}

impl Visitor {
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), cookies: Vec::new() }
    }

    /// Of a whole address only the path counts, because a restarted server has another port.
    pub fn request(&self, method: Method, address: &str) -> RequestBuilder {
        let path = url::Url::parse(address).map_or(address.into(), |url| url[url::Position::BeforePath..].to_owned());
        client()
            .request(method, format!("{}{path}", self.url))
            .header("cookie", self.cookies.join("; "))
            .header("accept", "text/html")
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Answer {
        let answer = Answer::to(request).await;
        for line in answer.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap()) {
            self.cookies.retain(|cookie| between(cookie, "", "=") != between(line, "", "="));
            self.cookies.push(between(line, "", ";").into());
        }
        answer
    }

    pub async fn get(&mut self, address: &str) -> Answer {
        self.send(self.request(Method::GET, address)).await
    }

    /// A page that must load.
    pub async fn open(&mut self, address: &str) -> String {
        let answer = self.get(address).await;
        assert_eq!(answer.status, 200, "{}", answer.body);
        // The templates escape slashes, which only makes tests harder to read.
        answer.body.replace("&#x2f;", "/")
    }

    /// The words in the `<main>` of a page that must load, with one space between any two.
    pub async fn reads(&mut self, address: &str) -> String {
        let page = self.open(address).await;
        let pieces = between(&page, "<main", "</main>").split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        Vec::from_iter(pieces.flat_map(str::split_whitespace)).join(" ").replace("&#x27;", "'").replace("&quot;", "\"")
    }

    pub async fn submit(&mut self, address: &str, form: &[(&str, &str)]) -> Answer {
        self.send(self.request(Method::POST, address).header("sec-fetch-site", "same-origin").form(form)).await
    }

    /// Opens a review page and presses one of its buttons.
    pub async fn press(&mut self, address: &str, decision: &str, reason: &str) -> Answer {
        let page = self.open(address).await;
        let digest = between(&page, r#"name="digest" value=""#, "\"");
        self.submit(address, &[("decision", decision), ("digest", digest), ("reason", reason)]).await
    }

    pub async fn sign_in(mut self, link: &str) -> Self {
        assert_eq!(self.submit(link, &[]).await.status, 303);
        self
    }

    pub async fn says(&mut self, text: &str) {
        self.open("/chat/support").await;
        let sent = self.send(self.request(Method::POST, "/chat/support/messages").json(&json!({ "text": text }))).await;
        assert_eq!(sent.status, 202, "{}", sent.body);
    }

    /// Presses a button of the chat's first request.
    pub async fn presses(&mut self, button: &str) -> Answer {
        let lines = self.sees(&format!("value=\"{button}\"")).await;
        let digest = lines.contains("data-digest").then(|| between(&lines, "data-digest=\"", "\""));
        self.presses_for(between(&lines, "data-approval=\"", "\""), json!({ "button": button, "digest": digest })).await
    }

    pub async fn presses_for(&mut self, approval: &str, press: super::Value) -> Answer {
        self.open("/chat/support").await;
        self.send(self.request(Method::POST, &format!("/chat/support/approvals/{approval}")).json(&press)).await
    }

    /// Reloads the chat until it shows `text`, and returns its lines.
    pub async fn sees(&mut self, text: &str) -> String {
        let look = async || {
            let page = self.open("/chat/support").await;
            Some(between(&page, r#"role="log">"#, r#"<p id="draft""#).to_owned()).filter(|lines| lines.contains(text))
        };
        eventually(&format!("the chat shows {text:?}"), look).await
    }
}
