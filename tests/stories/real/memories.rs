//! Histories on real PostgreSQL, Redis and MongoDB servers, shared with LangChain's JavaScript classes.

use super::setting;
use crate::support::*;
use redis::AsyncCommands;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

const KINDS: [&str; 3] = ["postgres", "redis", "mongodb"];

/// One session's history, under the key that n8n would have given it.
struct Shared {
    kind: &'static str,
    url: String,
    session: String,
}

impl Shared {
    fn new(kind: &'static str) -> Self {
        let url = setting(&format!("COUNTERSIGN_TEST_MEMORY_{}", kind.to_uppercase()));
        Self { kind, url, session: format!("{:x}", rand::random::<u64>()) }
    }

    fn key(&self) -> String {
        format!("{}__Chat_Memory", self.session)
    }

    fn plan(&self, settings: &str) -> Plan {
        let memory = format!("memory = {{ store = 'n8n', key = '{{{{ $session }}}}__Chat_Memory', {settings} }}");
        Story::plan()
            .set("agents.support", &memory)
            .section(&format!("[memories.n8n]\nkind = '{}'\nurl = '{}'", self.kind, self.url))
    }

    /// Has LangChain add `messages`, and read them all.
    async fn langchain(&self, messages: Value) -> Vec<Value> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/langchain/history.cjs");
        let arguments = [script, self.kind, &self.url, &self.key(), &messages.to_string()];
        let output = tokio::process::Command::new("node").args(arguments).output().await.unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
    }

    async fn says(&self, story: &Story, words: &str) -> String {
        story.model.will([says("Noted.")]);
        story.api("shop").send(&self.session, words).await;
        story.model.last_request().transcript()
    }
}

fn find(id: &str) -> Value {
    json!({ "id": id, "name": "find_order", "args": { "order_id": "7" }, "type": "tool_call" })
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn langchain_and_countersign_go_on_with_each_others_history() {
    for history in KINDS.map(Shared::new) {
        let earlier = json!([
            ["human", { "content": "where is 7?" }],
            ["ai", { "content": "", "tool_calls": [find("a")] }],
            ["tool", { "content": "On its way.", "tool_call_id": "a" }],
            ["ai", { "content": [{ "type": "text", "text": "It is on its way." }] }],
        ]);
        history.langchain(earlier).await;
        let story = history.plan("window = 5").start([looks_up("7"), says("A teapot\0.")]).await;
        story.api("shop").send(&history.session, "what is it?").await;
        let expected = "user: where is 7?\ncall a: find_order\nresult a: On its way.\nassistant: It is on its way.\nuser: what is it?";
        assert_eq!(story.model.requests()[0].transcript(), expected, "{}", history.kind);

        story.settle().await;
        let read =
            history.langchain(json!([["human", { "content": "thanks" }], ["ai", { "content": "Welcome." }]])).await;
        assert_eq!(read.len(), 10);
        assert_eq!(read[4], json!(["human", { "content": "what is it?" }]));
        assert_eq!(read[5], json!(["ai", { "content": "", "tool_calls": [find("call_1")] }]));
        assert_eq!(
            read[6],
            json!(["tool", { "content": r#"{"item":"Teapot","total":49.5}"#, "tool_call_id": "call_1" }])
        );
        assert_has(&history.says(&story, "bye").await, ".\nuser: thanks\nassistant: Welcome.\nuser: bye");

        story.api("shop").send(&history.session, "/reset").await;
        assert_eq!(history.says(&story, "hi").await, "user: hi");
        story.settle().await;
        assert_eq!(history.langchain(json!([])).await.len(), 2);
        story.shop.requests.next().await;
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_malformed_history_is_repaired_and_its_window_is_whole_exchanges() {
    for history in KINDS.map(Shared::new) {
        let mut stored = vec![
            json!(["human", { "content": "too old" }]),
            json!(["ai", { "content": "Gone." }]),
            json!(["human", { "content": "busy" }]),
        ];
        for call in (0..20).map(|number| format!("c{number}")) {
            stored.extend([
                json!(["ai", { "content": "", "tool_calls": [find(&call)] }]),
                json!(["tool", { "content": "ok", "tool_call_id": call }]),
            ]);
        }
        stored.extend([
            json!(["human", { "content": "broken" }]),
            json!(["tool", { "content": "an orphan", "tool_call_id": "lost" }]),
            json!(["ai", { "content": "", "tool_calls": [find("c0")] }]),
        ]);
        history.langchain(stored.into()).await;
        let plan = history
            .plan("window = 2")
            .model("main", "anthropic")
            .set("tools.refund", "rules = [{ then = 'allow', when = 'true' }]");
        let story = plan.start([refunds("7")]).await;
        let run = story.api("shop").send(&history.session, "refund it").await;
        let request = story.model.last_request();
        assert!(request.transcript().starts_with("user: busy\n"), "{}", request.transcript());
        assert_eq!(request.results().len(), 21);
        assert_lacks(&request.transcript(), "orphan");
        // Nobody knows where another program's results came from.
        assert_has(&text(&story.approval(&approval_of(&run)).await["why"][0]), "which anyone may have written");
        story.finish().await;
    }
}

/// Carries connections to a server, until it is aborted.
async fn relay(listen_at: &str, server: String) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind(listen_at).await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let carry = async move {
        let mut connections = JoinSet::new();
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(&server).await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    };
    (address, tokio::spawn(carry))
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn an_exchange_that_ends_while_its_store_is_away_is_written_later_and_once() {
    let each = KINDS.map(Shared::new).map(async |history| {
        let server = format!("127.0.0.1:{}", between(&history.url, "127.0.0.1:", "/"));
        let (address, carrying) = relay("127.0.0.1:0", server.clone()).await;
        let thinking = Hold::default();
        let mut story = history.plan("window = 5").edit(&server, &address).start([says("Kept.").held(&thinking)]).await;
        let (api, cut_off) = (story.api("shop"), async {
            thinking.reached().await;
            carrying.abort();
            let _ = carrying.await;
            thinking.release();
        });
        assert_eq!(tokio::join!(api.send(&history.session, "remember this"), cut_off).0["output"], "Kept.");
        let failed = api.send("another", "hi").await;
        assert_has(&text(&failed["error"]), "the memory n8n cannot be read");

        story.stop().await;
        story.database.texts("CREATE TABLE unsent AS SELECT * FROM deliveries").await;
        let (_, _carrying) = relay(&address, server).await;
        story.start_again().await;
        assert_eq!(history.says(&story, "and?").await, "user: remember this\nassistant: Kept.\nuser: and?");
        story.pass(A_WHILE).await;
        // As after a crash between a write and the note that it was made.
        story.database.texts("INSERT INTO deliveries SELECT * FROM unsent").await;
        story.settle().await;
        assert_eq!(history.langchain(json!([])).await.len(), 4, "{}", history.kind);
        story.finish().await;
    });
    futures_util::future::join_all(each).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn the_api_reads_adds_to_and_clears_an_external_history() {
    for history in KINDS.map(Shared::new) {
        let story = history.plan("window = 5").start([]).await;
        let (shop, path) = (story.api("shop"), format!("/v1/agents/support/sessions/{}/memory", history.session));
        let messages = json!([{ "type": "human", "content": "I am Robin" }, { "type": "ai", "content": "Hello.", "tool_calls": [] }]);
        assert_eq!(shop.post(&path, json!({ "messages": messages })).await.status, 204);
        assert_eq!(shop.get(&path).await.ok()["messages"], messages);
        story.settle().await;
        assert_eq!(history.langchain(json!([])).await[0][1]["content"], "I am Robin");
        Answer::to(shop.request(reqwest::Method::DELETE, &path)).await;
        assert_eq!(shop.get(&path).await.ok()["messages"], json!([]));
        story.settle().await;
        assert!(history.langchain(json!([])).await.is_empty());
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn redis_expires_a_history_by_itself_and_keeps_a_key_that_is_none() {
    let history = Shared::new("redis");
    let story = history.plan("ttl = '1h'").start([]).await;
    let mut redis = redis::Client::open(&*history.url).unwrap().get_multiplexed_async_connection().await.unwrap();
    history.says(&story, "hi").await;
    story.settle().await;
    assert!((3000..=3600).contains(&redis.ttl::<_, i64>(history.key()).await.unwrap()));

    redis.set::<_, _, ()>(history.key(), "someone else's").await.unwrap();
    story.api("shop").send(&history.session, "/reset").await;
    story.settle().await;
    assert_eq!(redis.get::<_, String>(history.key()).await.unwrap(), "someone else's");
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn forgetting_a_user_exports_and_clears_their_external_history_even_if_it_was_only_appended() {
    for history in KINDS.map(Shared::new) {
        let (story, user) = (history.plan("").start([]).await, format!("shop:{}", history.session));
        history.langchain(json!([["human", { "content": "planted by n8n" }], ["ai", { "content": "Yes." }]])).await;
        let path = format!("/v1/agents/support/sessions/{0}/memory?user={0}", history.session);
        let appended = json!({ "messages": [{ "type": "human", "content": "planted by a client" }] });
        assert_eq!(story.api("shop").post(&path, appended).await.status, 204);

        let exported = story.command(&["forget", &user, "--export"]).await.stdout;
        ["planted by n8n", "planted by a client"].iter().for_each(|words| assert_has(&exported, words));
        assert_eq!(story.command(&["forget", &user]).await.status, 0);
        story.settle().await;
        assert_eq!(history.langchain(json!([])).await.len(), 0, "{}", history.kind);
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn retention_clears_an_external_history_with_its_last_run() {
    let (history, days) = (Shared::new("postgres"), |count: u64| Duration::from_secs(count * 24 * 60 * 60));
    let story = history.plan("").section("[retention]\ntranscripts = '10d'").start([]).await;
    for (erased, left) in [(0, 2), (1, 4), (2, 0)] {
        if erased < 2 {
            history.says(&story, "hi").await;
        }
        story.pass(days(6)).await;
        eventually("it is erased", async || {
            (story.database.count("runs WHERE erased = 1").await == erased).then_some(())
        })
        .await;
        story.settle().await;
        assert_eq!(history.langchain(json!([])).await.len(), left);
    }
    story.finish().await;
}
