//! The address for the `@n8n/chat` widget. `real::widget` has the widget itself.

use crate::support::*;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message as Frame;

const SITE: &str = "https://shop.example.com";
const SESSION: &str = "5f0c2a3e-6f7b-4c1d-9e8a-0b1c2d3e4f50";

fn plan() -> Plan {
    Story::plan().set("channels.web", &format!("n8n_widget = {{ origins = ['{SITE}'] }}"))
}

fn request(story: &Story, fields: Value) -> reqwest::RequestBuilder {
    client().post(format!("{}/n8n/support", story.url)).json(&fields)
}

fn message(words: &str) -> Value {
    json!({ "action": "sendMessage", "sessionId": SESSION, "chatInput": words, "metadata": { "customer": "c-17" } })
}

#[tokio::test]
async fn it_is_opt_in_for_named_sites_and_random_sessions() {
    let closed = Story::plan().start([]).await;
    assert_has(&Answer::to(request(&closed, message("hello"))).await.problem(404), "Add `n8n_widget`");
    closed.finish().await;

    let story = plan().start([says("Hello ![x](https://evil.example/?secret)")]).await;
    Answer::to(request(&story, message("hello")).header("origin", "https://evil.example")).await.problem(403);
    let guessable =
        Answer::to(request(&story, json!({ "sessionId": "customer-17", "chatInput": "hello" })).header("origin", SITE))
            .await;
    assert_eq!((guessable.status, guessable.header("access-control-allow-origin")), (422, SITE));
    assert_has(&guessable.body, "must be random");

    let output = Answer::to(request(&story, message("hello")).header("origin", SITE)).await.ok()["output"].clone();
    assert_eq!(output, "Hello !\u{200B}[x](https://evil.example/?secret)");
    assert_lacks(&story.model.last_request().raw.to_string(), "c-17");
    let history =
        Answer::to(client().get(format!("{}/n8n/support?action=loadPreviousSession&sessionId={SESSION}", story.url)))
            .await
            .ok();
    let said = Vec::from_iter(
        items(&history["data"]).iter().map(|line| (text(&line["id"][2]), line["kwargs"]["content"].clone())),
    );
    assert_eq!(said, [("HumanMessage".into(), json!("hello")), ("AIMessage".into(), output)]);
    story.finish().await;
}

#[tokio::test]
async fn a_socket_brings_the_late_reply_to_its_own_session_alone() {
    let story = plan().start([refunds("1042"), says("Not yet."), says("Refunded.")]).await;
    let run = text(&Answer::to(request(&story, message("please refund order 1042"))).await.ok()["executionId"]);
    let address = |session: &str| {
        format!("{}/chat?sessionId={session}&executionId={run}&isPublic=true", story.url.replace("http", "ws"))
    };
    assert!(tokio_tungstenite::connect_async(address(&SESSION.replace('5', "6"))).await.is_err());

    let (mut frames_out, frames) = tokio_tungstenite::connect_async(address(SESSION)).await.unwrap().0.split();
    let mut bubbles =
        Box::pin(frames.filter_map(async |frame| frame.unwrap().to_text().unwrap().parse::<Value>().ok()));
    let mut next = async || tokio::time::timeout(Duration::from_secs(20), bubbles.next()).await.unwrap().unwrap();
    assert_eq!(next().await["type"], "with-buttons");
    for frame in ["n8n|heartbeat-ack".into(), message("any news?").to_string()] {
        frames_out.send(Frame::text(frame)).await.unwrap();
    }
    assert_eq!(next().await["text"], "Not yet.");

    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
    assert_has(&text(&next().await["text"]), "has been carried out");
    assert_eq!(next().await, json!({ "type": "message", "text": "Refunded." }));
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_stream_has_each_word_once_and_a_confirmation_with_its_buttons() {
    let plan = plan().edit("reviewers = [\"finance\"]", "reviewers = ['requester']");
    let story = plan.start([says("Hello there, how can I help?"), refunds("1042"), says("Refunded.")]).await;
    let streamed = async |words| {
        let body = Answer::to(request(&story, message(words)).header("accept", "text/plain")).await.body;
        let chunks = Vec::from_iter(body.lines().map(|line| line.parse::<Value>().unwrap()));
        assert_eq!((&chunks[0]["type"], &chunks[chunks.len() - 1]["type"]), (&json!("begin"), &json!("end")));
        String::from_iter(chunks.iter().map(|chunk| text(&chunk["content"])))
    };
    assert_eq!(streamed("hello").await, "Hello there, how can I help?");
    let card: Value = streamed("please refund order 1042").await.parse().unwrap();
    assert_has(&text(&card["text"]), "amount: 49.5");

    let link = text(&card["buttons"][0]["link"]);
    assert_eq!(Answer::to(client().get(link.replace(SESSION, &SESSION.replace('5', "6")))).await.status, 403);
    assert_eq!(Answer::to(client().get(link)).await.status, 204);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn the_session_names_its_memory_and_is_shown_to_nobody() {
    let keyed = || plan().set("agents.support", "memory = { key = '{{ $session }}__Chat' }");
    assert_has(&keyed().mistakes().await, "could read the memory of a client's or a trigger's session");

    let story = keyed().edit("agents = [\"support\"]", "agents = []").start([refunds("1042")]).await;
    let run = text(&Answer::to(request(&story, message("please refund order 1042"))).await.ok()["executionId"]);
    assert_eq!(story.database.texts("SELECT history FROM runs").await, [format!("={SESSION}__Chat")]);
    assert_lacks(&story.api("admin").get(&format!("/v1/runs/{run}")).await.ok().to_string(), SESSION);
    assert_lacks(&story.signed_in("admin").await.open(&format!("/runs/{run}")).await, SESSION);
    story.finish().await;
}
