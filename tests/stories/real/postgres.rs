//! Two servers on one PostgreSQL database.

use super::setting;
use crate::credentials::{tokens_sent, with_oauth};
use crate::support::*;
use countersign::domain::ConversationKey;
use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/test-full"]
async fn votes_that_race_through_two_servers_run_each_call_once() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().slack().start([]).await;
    let other = story.another_server().await;
    let urls = [story.url.clone(), other.gate.config.server.link("")];

    for order in 0..5 {
        let id = story.park(refunds(&order.to_string())).await;
        story.model.will([says("Done.")]);
        let vote = async |number: usize| {
            Api { url: urls[number % 2].clone(), ..story.api("dana") }.decide(&id, "approve").await.status
        };
        let statuses = join_all((0..20).map(vote)).await;
        assert_eq!(statuses.iter().filter(|&&status| status != 409).collect::<Vec<_>>(), [&200]);
        story.settle().await;
        assert_eq!((story.shop.requests.take_all().len(), story.slack.posts.take_all().len()), (1, 1));
    }
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn in_a_rolling_deploy_the_older_server_takes_messages_but_decides_nothing() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.edit_config("[people.sam]", "[people.sam]\ngroups = ['finance']");
    let newer = story.another_server().await;

    assert_has(&story.api("dana").decide(&id, "approve").await.problem(503), "another config");
    story.api("dana").get("/readyz").await.problem(503);
    story.model.will([says("From the newer one."), says("Done.")]);
    assert_eq!(story.api("shop").send("alex", "hello").await["output"], "From the newer one.");
    Api { url: newer.gate.config.server.link(""), ..story.api("sam") }.decide(&id, "approve").await.ok();
    story.shop.requests.next().await;
    newer.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_server_that_freezes_in_a_transaction_does_not_keep_its_conversation_locked() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let (id, other) = (story.park_refund().await, story.another_server().await);
    let (frozen, conversation) = (Hold::default(), ConversationKey::new("support", "client:shop", "robin"));
    let freezing = frozen.clone();
    let freeze = other.gate.store.write(async move |tx| {
        tx.lock(&conversation).await?;
        freezing.pause_here().await;
        Ok(())
    });
    let vote = async {
        frozen.reached().await;
        story.model.will([says("Sorry.")]);
        story.api("dana").decide(&id, "reject").await.ok();
        frozen.release();
    };
    assert!(tokio::join!(freeze, vote).0.is_err());
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_commit_that_holds_a_chain_of_the_audit_log_holds_up_no_other() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let mut stalled = PgConnection::connect(&story.database.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT * FROM event_chains FOR UPDATE").execute(&mut stalled).await.unwrap();

    story.park_refund().await;
    assert_eq!(story.database.count("event_chains").await, 2);
    assert_has(&story.command(&["audit", "verify"]).await.stdout, "intact. Events: 2,");
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/test-full"]
async fn two_servers_share_an_allowance_and_a_pause() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let plan = Story::plan().set("tools.refund", "rules = [{ then = 'allow', allowances = ['all'] }]");
    let story = plan.section("[allowances.all]\nper = '1'\nwithin = '1h'\ncalls = 3").start([]).await;
    let (other, hold) = (story.another_server().await, Hold::default());
    let urls = [story.url.clone(), other.gate.config.server.link("")];
    let send = async |user: usize| {
        Api { url: urls[user % 2].clone(), ..story.api("shop") }.send(&user.to_string(), "go").await
    };

    story.model.will((0..20).map(|_| refunds("1").held(&hold)).chain((0..3).map(|_| says("Done."))));
    tokio::join!(join_all((0..20).map(send)), story.model.release_once_asked(&hold, 20));
    assert_eq!(story.shop.requests.take_all().len(), 3);

    story.command(&["pause", "agent", "support"]).await;
    for run in join_all((0..2).map(send)).await {
        assert_has(&text(&run["output"]), "I have been paused");
    }
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn an_older_server_sends_no_answer_that_the_newer_config_would_hold() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let hold = Hold::default();
    let story = Story::plan().start([says("From the older one.").held(&hold), says("From the newer one.")]).await;
    let deploy = async {
        hold.reached().await;
        story.edit_config("[agents.support]", "[agents.support]\nanswer_review = 'finance'");
        let newer = story.another_server().await;
        hold.release();
        newer
    };
    let shop = story.api("shop");
    let (run, newer) = tokio::join!(shop.send("robin", "hi"), deploy);
    assert_eq!(story.approval(&approval_of(&run)).await["tool"]["parameters"]["answer"], "From the newer one.");
    newer.stop().await;
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/test-full"]
async fn requests_for_one_action_that_race_through_two_servers_make_one_approval() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let (together, chats) = (Hold::default(), 12);
    let plan = Story::plan().set("tools.refund", "unique_by = ['order_id']");
    let story = plan.start(vec![refunds("1042").held(&together); chats]).await;
    story.model.will(vec![says("Noted."); chats]);
    let other = story.another_server().await;
    let urls = [story.url.clone(), other.gate.config.server.link("")];

    let ask = async |chat: usize| {
        let message = json!({ "session": chat.to_string(), "user": "robin", "text": "refund 1042" });
        Api { url: urls[chat % 2].clone(), ..story.api("shop") }.post("/v1/agents/support/messages", message).await.ok()
    };
    tokio::join!(join_all((0..chats).map(ask)), story.model.release_once_asked(&together, chats));
    let [approval] = &story.approvals().await[..] else { panic!("there is not exactly one approval") };
    story.api("dana").decide(&text(&approval["id"]), "approve").await.ok();
    for chat in 0..chats {
        let session = story.api("shop").get(&format!("/v1/agents/support/sessions/{chat}")).await.ok();
        assert_has(&session.to_string(), CARRIED_OUT);
    }
    story.shop.requests.next().await;
    other.stop().await;
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/test-full"]
async fn two_servers_fire_a_schedule_once_and_share_a_batch() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let schedule =
        "[triggers.yearly]\nkind = 'schedule'\nagent = 'support'\ncron = '0 9 8 1 *'\nzone = 'UTC'\ntext = 'Go.'";
    let story = Story::plan().section(schedule).start(vec![says("Done."); 61]).await;
    let other = story.another_server().await;
    story.pass_until("2080-01-08T09:00:01Z").await;
    eventually("it has fired", async || (story.database.count("runs").await > 0).then_some(())).await;

    let batch = (0..60).map(|id| json!({ "id": id, "session": format!("s{}", id % 7), "text": id.to_string() }));
    let results = story
        .api("shop")
        .post("/v1/agents/support/batch", json!({ "items": Vec::from_iter(batch), "parallel": 8 }))
        .await
        .ok();
    assert!(items(&results["items"]).iter().all(|result| result["output"] == "Done."));
    for request in story.model.requests().iter().skip(1) {
        let asked = request.transcript();
        assert!(
            asked.lines().filter_map(|line| line.strip_prefix("user: ")?.parse::<u32>().ok()).is_sorted(),
            "{asked}"
        );
    }
    assert_eq!(story.api("admin").get("/v1/usage").await.ok()["items"][0]["requests"], 61);
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn two_servers_spend_each_refresh_token_once() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let authority = Authority::start().await;
    let story = with_oauth(&authority, "refresh_token = 'refresh-token-0'").start([]).await;
    let other = story.another_server().await;
    for round in 1..=5 {
        let mut parked = Vec::new();
        for user in ["robin", "kim"] {
            story.model.will([calls("write", json!({}))]);
            parked.push(approval_of(&story.api("shop").send(user, "go").await));
        }
        story.model.will(vec![says("Done."); 2]);
        let (here, there) = (story.api("dana"), Api { url: other.gate.config.server.link(""), ..story.api("dana") });
        tokio::join!(here.decide(&parked[0], "approve"), there.decide(&parked[1], "approve"));
        assert_eq!((authority.issued(), tokens_sent(&story)), (round, vec![round.to_string(); 2]));
        story.pass(Duration::from_secs(3600)).await;
    }
    other.stop().await;
    story.finish().await;
}
