//! Too much at once is refused with a time to come back, and leaves room for everyone else.

use crate::support::*;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

async fn send_without_waiting(api: &Api, session: &str) -> Answer {
    api.post("/v1/agents/support/messages?wait=false", json!({ "session": session, "text": "hi" })).await
}

async fn until_asked(story: &Story, requests: usize) {
    eventually("the model is asked", async || (story.model.requests().len() >= requests).then_some(())).await;
}

#[tokio::test]
async fn a_full_process_refuses_messages_but_keeps_votes_and_one_client_cannot_fill_it() {
    let other_client = "[clients.app]\ntoken = 'the-api-token-of-app'\nagents = ['support']";
    let story = Story::plan().telegram().set("server", "max_runs = 8").section(other_client).start([]).await;
    let (id, slow) = (story.park_refund().await, Hold::default());
    story.model.will(vec![says("Late.").held(&slow); 8]);
    for (client, room) in [("shop", 6), ("app", 2)] {
        for session in 0..room {
            send_without_waiting(&story.api(client), &session.to_string()).await.ok();
        }
        let refused = send_without_waiting(&story.api(client), "one more").await;
        assert_eq!(refused.header("retry-after"), "2");
        assert_has(&refused.problem(503), "too much to do");
    }
    story.api("dana").approve(&id).await;
    story.telegram.says(ROBIN, "hi").await;
    assert_eq!(story.database.count("runs").await, 1 + 8 + 1);

    // Whatever found no room is taken up once there is some.
    story.model.will([says("Done."), says("Done.")]);
    slow.release();
    story.settle().await;
    assert_eq!(story.approval(&id).await["call"]["state"], "succeeded");
    story.telegram.next_text().await;
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_tool_that_hangs_ties_up_half_of_the_runs_at_most_and_an_approved_call_is_still_sent() {
    let plan = Story::plan()
        .set("server", "max_runs = 6")
        .set("tools.find_order", "rules = [{ when = \"$tool.parameters.order_id == 'vip'\", then = 'finance' }]");
    let story = plan.start([]).await;
    let (id, mut hanging) = (story.park(looks_up("vip")).await, Vec::new());
    for session in ["a", "b", "c"] {
        story.model.will([looks_up("1")]);
        let hold = story.shop.hold_next();
        send_without_waiting(&story.api("shop"), session).await.ok();
        hold.reached().await;
        hanging.push(hold);
    }
    assert_has(&story.result_of("kim", looks_up("2")).await, "too many calls of this tool");
    story.model.will(vec![says("Done."); 4]);
    assert_eq!(story.api("dana").decide(&id, "approve").await.ok()["approval"]["call"]["state"], "succeeded");

    hanging.iter().for_each(Hold::release);
    story.settle().await;
    assert_eq!(story.shop.requests.take_all().len(), 4);
    story.finish().await;
}

#[tokio::test]
async fn one_conversation_cannot_queue_without_end_even_with_no_limits() {
    let slow = Hold::default();
    let story = Story::plan().set("agents.support", "limits = 'none'").start([says("First.").held(&slow)]).await;
    let shop = story.api("shop");
    let statuses = join_all((0..105).map(async |_| send_without_waiting(&shop, "noisy").await.status)).await;
    assert_eq!([200, 429].map(|wanted| statuses.iter().filter(|&&status| status == wanted).count()), [100, 5]);
    until_asked(&story, 1).await;

    story.model.will(vec![says("Hello."); 100]);
    assert_eq!(shop.send("quiet", "hi").await["output"], "Hello.");
    slow.release();
    story.finish().await;
}

async fn begin_upload(story: &Story, announced: usize) -> TcpStream {
    let mut connection = TcpStream::connect(story.address()).await.unwrap();
    let head = format!(
        "POST /v1/agents/support/messages HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer the-api-token-of-shop\r\n\
         Content-Type: application/json\r\nContent-Length: {announced}\r\nConnection: close\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn a_body_that_is_too_large_is_refused_before_it_is_sent_and_uploads_cannot_fill_the_memory() {
    let story = Story::plan().start([]).await;
    let (id, mut answer) = (story.park_refund().await, String::new());
    begin_upload(&story, 1 << 30).await.read_to_string(&mut answer).await.unwrap();
    assert_has(&answer, "413 Payload Too Large");

    // 128 MiB for one caller.
    let mut stalled = Vec::new();
    for _ in 0..5 {
        let connection = stalled.push_mut(begin_upload(&story, 26 << 20).await);
        let _ = connection.write_all(&vec![b' '; (128 << 20) / 5]).await;
    }
    let large =
        async || story.api("shop").send_json(json!({ "session": "s", "text": "x".repeat(2 << 20) })).await.status;
    eventually("there is no room", async || (large().await == 503).then_some(())).await;
    story.reject(&id, "A vote still gets through.").await;
    let long_reason = json!({ "decision": "reject", "reason": "x".repeat(1 << 19) });
    story.api("dana").vote(&id, long_reason).await.problem(422);

    drop(stalled);
    eventually("it is read, and found too long", async || (large().await == 422).then_some(())).await;
    story.finish().await;
}

#[tokio::test]
async fn json_that_is_nested_too_deeply_is_refused() {
    let story = Story::plan().start([]).await;
    for depth in [200, 100_000] {
        let body =
            format!(r#"{{"session":"s","text":"hi","context":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth));
        let request = story.api("shop").request(reqwest::Method::POST, "/v1/agents/support/messages");
        assert_has(
            &Answer::to(request.header("content-type", "application/json").body(body)).await.problem(422),
            "nested too deeply",
        );
    }
    story.finish().await;
}

#[tokio::test]
async fn a_flooded_bot_or_a_large_batch_leaves_room_for_other_clients() {
    let other_client = "[clients.app]\ntoken = 'the-api-token-of-app'\nagents = ['support']";
    for is_batch in [false, true] {
        let (plan, slow) =
            (Story::plan().telegram().set("server", "max_runs = 4").section(other_client), Hold::default());
        let story = plan.start(vec![says("Late.").held(&slow); 3]).await;
        if is_batch {
            let items = Vec::from_iter((0..9).map(|id| json!({ "id": id, "session": id.to_string(), "text": "hi" })));
            story
                .api("shop")
                .post("/v1/agents/support/batch?wait=false", json!({ "items": items, "parallel": 9 }))
                .await
                .ok();
        } else {
            for user in 1..=9 {
                story.telegram.says(1000 + user, "hi").await;
            }
        }
        until_asked(&story, 3).await;
        story.model.will(vec![says("At once."); 7]);
        assert_eq!(story.api("app").send("kim", "hi").await["output"], "At once.");
        assert_eq!(story.model.requests().len(), 4);

        slow.release();
        eventually("all are answered", async || {
            (story.database.count("runs WHERE ended_at IS NULL").await == 0).then_some(())
        })
        .await;
        story.settle().await;
        story.telegram.messages.take_all();
        story.finish().await;
    }
}
