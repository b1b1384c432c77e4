//! Webhooks and schedules, and where their results go.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

const KEY: &str = "the key of the webhooks, 32 long";

fn secret() -> String {
    format!("whsec_{}", STANDARD.encode(KEY))
}

fn mac(key: &str, signed: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(signed).finalize().into_bytes().to_vec()
}

fn with_webhook(lines: &str) -> Plan {
    Story::plan()
        .section(&format!("[triggers.orders]\nkind = 'webhook'\nagent = 'support'\nsecret = '{}'\n{lines}", secret()))
}

fn with_callback(plan: Plan) -> Plan {
    plan.section(&format!(
        "[channels.erp]\nkind = 'callback'\nurl = '${{WORLD}}/shop/results'\nsecret = '{}'",
        secret()
    ))
}

async fn post(story: &Story, headers: &[(&str, String)], body: &str) -> Answer {
    let request = client().post(format!("{}/hooks/orders", story.url)).body(body.to_owned());
    Answer::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, value))).await
}

fn standard(story: &Story, id: &str, age: i64, body: &str) -> [(&'static str, String); 3] {
    let time = story.clock.now().as_second() - age;
    let signature = STANDARD.encode(mac(KEY, &format!("{id}.{time}.{body}")));
    [
        ("webhook-id", id.into()),
        ("webhook-timestamp", time.to_string()),
        ("webhook-signature", format!("v1,b2xk v1,{signature}")),
    ]
}

async fn fire(story: &Story, id: &str, body: Value) -> Answer {
    post(story, &standard(story, id, 0, &body.to_string()), &body.to_string()).await
}

#[tokio::test]
async fn a_signed_event_becomes_one_message_in_the_conversation_that_its_template_names() {
    let lines = "when = \"$body.type === 'order.late'\"\ntext = 'Order {{ $body.order }} is late.'\nsession = 'order-{{ $body.order }}'\n\
                 user = '{{ $body.customer }}'\nwait = true";
    let story = with_webhook(lines)
        .start([looks_up("7"), says("Sorry."), says("Sorry again."), says("Another."), says("Exact.")])
        .await;
    let event = |order| json!({ "type": "order.late", "order": order, "customer": "c-{{ 7*7 }}" });
    let [first, copy] = [fire(&story, "evt_1", event(7)).await.ok(), fire(&story, "evt_1", event(7)).await.ok()];
    assert_eq!((&first["output"], &first["run_id"]), (&json!("Sorry."), &copy["run_id"]));
    assert_has(&story.shop.requests.next().await.line, "customer=trigger%3Aorders%3Ac-%7B%7B");

    fire(&story, "evt_2", event(7)).await.ok();
    assert_has(&story.model.last_request().transcript(), "assistant: Sorry.\nuser: Order 7 is late.");
    fire(&story, "evt_3", event(8)).await.ok();
    assert_eq!(story.model.last_request().transcript(), "user: Order 8 is late.");
    fire(&story, "evt_large", event(820_982_911_946_154_508_u64)).await.ok();
    assert_eq!(story.model.last_request().transcript(), "user: Order 820982911946154508 is late.");
    assert_eq!(fire(&story, "evt_4", json!({ "type": "order.paid" })).await.ok()["status"], "ignored");
    let keyless = json!({ "type": "order.late", "order": "", "customer": "c" });
    assert_has(&fire(&story, "evt_5", keyless).await.problem(422), "`$body.order` is empty");
    story.finish().await;
}

#[tokio::test]
async fn an_event_that_is_unsigned_altered_or_old_starts_nothing() {
    let story = with_webhook("").start([]).await;
    let body = r#"{"order": 7}"#;
    let mut renamed = standard(&story, "evt_1", 0, body);
    renamed[0].1 = "evt_2".into();
    let refused = [
        (post(&story, &[], body).await, "missing"),
        (post(&story, &standard(&story, "evt_1", 0, body), r#"{"order": 8}"#).await, "does not match"),
        (post(&story, &renamed, body).await, "does not match"),
        (post(&story, &standard(&story, "evt_1", 360, body), body).await, "five minutes"),
        (post(&story, &standard(&story, "evt_1", -360, body), body).await, "five minutes"),
    ];
    refused.into_iter().for_each(|(answer, cause)| assert_has(&answer.problem(401), cause));
    assert_has(&post(&story, &standard(&story, "evt_1", 0, "a=1"), "a=1").await.problem(422), "not JSON");
    assert_eq!(story.database.count("runs").await, 0);
    story.finish().await;
}

#[tokio::test]
async fn the_signatures_of_github_shopify_and_stripe_are_understood() {
    let body = r#"{"id": "evt_1", "email": "robin@example.com"}"#;
    for style in ["github", "shopify", "stripe"] {
        let lines = if style == "stripe" {
            "signature = 'stripe'"
        } else {
            "signature = 'hmac'\nheader = 'X-Signature'\nid = \"{{ $headers['x-signature'] }}\""
        };
        let plan = with_webhook(&format!("{lines}\ntext = 'From {{{{ $body.email }}}}'"))
            .section("[agents.support.input]\nmask = ['email']");
        let story = plan.start([says("Seen.")]).await;
        let signed = |key: &str| {
            let time = story.clock.now().as_second();
            [match style {
                "github" => ("x-signature", format!("sha256={}", hex::encode(mac(key, body)))),
                "shopify" => ("x-signature", STANDARD.encode(mac(key, body))),
                _ => (
                    "stripe-signature",
                    format!("t={time},v1={},v0=00", hex::encode(mac(key, &format!("{time}.{body}")))),
                ),
            }]
        };
        post(&story, &signed("another key"), body).await.problem(401);
        for _ in 0..2 {
            assert_eq!(post(&story, &signed(&secret()), body).await.status, 202, "{style}");
        }
        story.settle().await;
        assert_eq!(story.model.last_request().transcript(), "user: From [masked]");
        story.finish().await;
    }
}

#[tokio::test]
async fn a_result_goes_to_a_channel_and_to_a_signed_callback_once_the_review_is_over() {
    let plan =
        with_callback(with_webhook("report_to = [{ channel = 'erp' }, { channel = 'slack', to = 'C0OPS' }]")).slack();
    let answer = format!("Refunded.\n{}\nThe end.", "Details. ".repeat(400));
    let story = plan.start([refunds("1042"), says(&answer)]).await;
    assert_eq!(fire(&story, "evt_1", json!({ "order": 1042 })).await.status, 202);
    assert_has(&story.slack.posts.next().await.text(), "refund");
    story.settle().await;
    story.shop.requests.assert_empty("it was reported too early");

    story.shop.replies.push(Reply::With(200, "Paid.".into()));
    story.shop.replies.push(Reply::With(500, String::new()));
    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
    story.settle().await;
    story.pass(A_WHILE).await;
    let [_, failed, repeated] = &story.shop.requests.take_all()[..] else { panic!("expected a refund and two posts") };
    let header = |name| repeated.headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), repeated.body);
    assert_eq!(header("webhook-signature"), format!("v1,{}", STANDARD.encode(mac(KEY, &signed))));
    assert_eq!(failed.headers["webhook-id"], header("webhook-id"));
    assert_eq!([&repeated.json()["type"], &repeated.json()["data"]["output"]], ["run.completed", &answer]);
    let posted = Vec::from_iter(story.slack.posts.take_all().iter().map(Message::text)).join("\n");
    [CARRIED_OUT, "Refunded.", "The end."].iter().for_each(|part| assert_has(&posted, part));
    story.finish().await;
}

#[tokio::test]
async fn a_clients_callback_gets_each_item_of_a_batch_with_its_id() {
    let story = with_callback(Story::plan().set("clients.shop", "report_to = [{ channel = 'erp' }]"))
        .start([Turn::Fails(400, json!({}))])
        .await;
    story.shop.replies.push(Reply::With(410, String::new()));
    let batch = json!({ "items": [{ "id": "T-101", "session": "a", "text": "hi" }] });
    story.api("shop").post("/v1/agents/support/batch?wait=false", batch).await.ok();
    let event = story.shop.requests.next().await.json();
    assert_eq!([&event["type"], &event["data"]["id"]], ["run.failed", "T-101"]);
    story.pass(A_WHILE).await;
    story.finish().await;
}

/// A story that has been at `start` since before it had its schedule.
async fn scheduled(cron: &str, start: &str) -> Story {
    let mut story = Story::plan().start([]).await;
    story.pass_until(start).await;
    let schedule = format!(
        "[triggers.daily]\nkind = 'schedule'\nagent = 'support'\ncron = '{cron}'\nzone = 'Europe/Berlin'\ntext = 'It is {{{{ $now }}}}.'"
    );
    story.model.will(vec![says("Done."); 9]);
    story.reconfigure("[agents.support]", &format!("{schedule}\n[agents.support]")).await;
    story
}

/// Waits for the latest of these times, and fails if the schedule has fired for any other.
async fn assert_fired(story: &Story, times: &[&str]) {
    let look = async || {
        let fired = story.database.texts("SELECT given FROM runs ORDER BY id").await;
        let fired = Vec::from_iter(fired.iter().map(|given| between(given, r#""at":""#, ":00Z").to_owned()));
        (fired.last().map(String::as_str) == times.last().copied()).then_some(fired)
    };
    assert_eq!(eventually(&format!("it has fired at {times:?}"), look).await, times);
    story.settle().await;
}

async fn finish(story: Story) {
    story.model.script.take_all();
    story.finish().await;
}

#[tokio::test]
async fn a_schedule_fires_once_for_each_time_across_restarts_and_makes_up_only_for_a_recent_one() {
    // Ten minutes after one of its times, which is before it existed.
    let mut story = scheduled("0 9 * * *", "2080-01-08T09:10+01:00").await;
    story.pass_until("2080-01-09T09:00:01+01:00").await;
    assert_fired(&story, &["2080-01-09T08:00"]).await;
    story.restart().await;

    for (back, fired) in
        [("2080-01-12T09:30+01:00", 2), ("2080-01-13T10:30+01:00", 2), ("2080-01-14T09:00:01+01:00", 3)]
    {
        story.stop().await;
        story.pass_until(back).await;
        story.start_again().await;
        assert_fired(&story, &["2080-01-09T08:00", "2080-01-12T08:00", "2080-01-14T08:00"][..fired]).await;
    }
    assert_eq!(story.model.requests()[1].transcript(), "user: It is 2080-01-12T08:00:00Z.");
    finish(story).await;
}

#[tokio::test]
async fn a_schedule_fires_once_on_the_nights_when_the_clocks_change() {
    let story = scheduled("30 2 * * *", "2080-03-30T12:00Z").await;
    story.pass_until("2080-03-31T01:00:01Z").await;
    assert_fired(&story, &["2080-03-31T01:00"]).await;
    finish(story).await;

    let mut story = scheduled("30 2 * * *", "2080-10-26T12:00Z").await;
    story.pass_until("2080-10-27T00:30:01Z").await;
    assert_fired(&story, &["2080-10-27T00:30"]).await;
    for second_time_round in ["2080-10-27T01:30:01Z", "2080-10-27T01:45Z", "2080-10-27T02:15Z"] {
        story.pass_until(second_time_round).await;
        story.restart().await;
    }
    story.pass_until("2080-10-28T01:30:01Z").await;
    assert_fired(&story, &["2080-10-27T00:30", "2080-10-28T01:30"]).await;
    finish(story).await;
}

#[tokio::test]
async fn check_names_each_mistake_in_a_trigger() {
    let trigger = |lines: &str| Story::plan().section(&format!("[triggers.t]\nagent = 'support'\n{lines}"));
    let plans = [
        trigger("kind = 'schedule'\ncron = '61 * * * *'\nzone = 'UTC'"),
        trigger("kind = 'schedule'\ncron = '0 0 30 2 *'\nzone = 'UTC'\nreport_to = [{ channel = 'web' }]"),
        trigger("kind = 'schedule'\ncron = '0 9 * * *'\ntext = 'Go.'"),
        trigger(
            "kind = 'webhook'\nsecret = 'plain'\nheader = 'X'\ntext = '{{ $json.body }}'\nuser = 'all'\nid = 'one'",
        ),
        trigger("kind = 'webhook'\nsecret = 'a secret that is long'\nsignature = 'hmac'\nheader = 'X'"),
        trigger("kind = 'webhook'\nsesion = 'a'"),
    ];
    let mut report = Vec::new();
    for plan in plans {
        report.push(plan.mistakes().await);
    }
    insta::assert_snapshot!(report.join("\n"), @r#"
    triggers.t.cron: `61 * * * *` is not a cron line: Component error: Number out of bounds. Write it like "30 8 * * Mon-Fri".
    triggers.t: `text` is missing. Add a line `text = …`.
    triggers.t.cron: this time never comes.
    triggers.t.report_to: a web chat takes no reports.
    triggers.t: `zone` is missing. Add a line `zone = …`.
    triggers.t: `signature = "hmac"` and `header` go together, as in header = "X-Hub-Signature-256".
    triggers.t.secret: this is `whsec_` and a key in base64. `echo whsec_$(openssl rand -base64 32)` makes one.
    triggers.t.text: `$json` is not defined here. Use $body, $now, $input, $user, $session, $context, $agent.
    triggers.t.user: every event would be this one user's. Read it from `$body`.
    triggers.t.id: every event would count as the first one again. Read it from `$body`.
    triggers.t: a repeated event could not be told from a new one. Add a line such as id = "{{ $body.event_id }}".
    triggers.t.sesion: unknown key. Did you mean `session`?
    "#);
}
