//! Requests to the service, as a program makes them.

use super::{Value, json};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};

/// One without the system's certificates, which take long to load and which no test needs.
pub fn client() -> Client {
    let builder = Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.timeout(super::queue::PATIENCE).build().unwrap()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.text().await.unwrap(),
        }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// The `detail` of a problem with this status.
    #[track_caller]
    pub fn problem(self, status: u16) -> String {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{}", self.body);
        let problem: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(problem["status"], status);
        super::text(&problem["detail"])
    }
}

/// The API, with one caller's token.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
}

impl Api {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    /// A message from a user whom the client vouches for, in a session of their own. Returns the run.
    pub async fn send(&self, user: &str, text: &str) -> Value {
        self.post("/v1/agents/support/messages", json!({ "session": user, "user": user, "text": text })).await.ok()
    }

    /// A message to the agent `support`, with any fields.
    pub async fn send_json(&self, message: Value) -> Answer {
        self.post("/v1/agents/support/messages", message).await
    }

    /// A run with its steps.
    pub async fn details(&self, run: &Value) -> Value {
        self.get(&format!("/v1/runs/{}", super::text(&run["run_id"]))).await.ok()
    }

    /// Returns as soon as the vote is stored.
    pub async fn approve(&self, approval: &str) -> Value {
        self.post(&format!("/v1/approvals/{approval}/decision"), json!({ "decision": "approve" })).await.ok()
    }

    /// Waits for the run, too.
    pub async fn decide(&self, approval: &str, decision: &str) -> Answer {
        self.vote(approval, json!({ "decision": decision })).await
    }

    pub async fn vote(&self, approval: &str, verdict: Value) -> Answer {
        self.post(&format!("/v1/approvals/{approval}/decision?wait=true"), verdict).await
    }

    pub async fn edit(&self, approval: &str, parameters: Value) -> Answer {
        let digest = self.get(&format!("/v1/approvals/{approval}")).await.ok()["digest"].clone();
        self.vote(approval, json!({ "decision": "approve", "digest": digest, "parameters": parameters })).await
    }
}
