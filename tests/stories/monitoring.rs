//! Metrics, logs and traces. These stories run the binary, because a process has only one of each.

use crate::support::*;
use axum::body::Bytes;
use std::sync::{Arc, Mutex};

#[tokio::test]
async fn metrics_count_what_was_committed_and_show_what_is_waiting() {
    let story = Story::plan().slack().killable().start([]).await;
    let (first, second) = (story.park(refunds("planted1")).await, story.park(refunds("planted2")).await);
    story.park(refunds("planted3")).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&first, "approve").await.ok();
    story.api("lee").decide(&first, "reject").await.problem(409);
    story.reject(&second, "planted").await;
    story.settle().await;

    let metrics = story.visitor().open("/metrics").await;
    for line in [
        r#"pending_approvals{agent="support",review="finance"} 1"#,
        r#"approvals_requested_total{agent="support",tool="refund"} 3"#,
        r#"decisions_total{agent="support",tool="refund",state="approved"} 1"#,
        r#"decisions_total{agent="support",tool="refund",state="rejected"} 1"#,
        r#"calls_total{agent="support",tool="refund",state="succeeded"} 1"#,
        r#"runs_total{agent="support",state="completed"} 2"#,
        r#"tokens_total{model="main",kind="input"} 100"#,
        r#"model_seconds_count{model="main",outcome="ok"} 5"#,
        r#"tool_seconds_count{tool="refund"} 1"#,
        r#"http_requests_total{route="/v1/approvals/{id}/decision",status="409"} 1"#,
        r#"unsent_deliveries{channel="slack"} 0"#,
    ] {
        assert_has(&metrics, &format!("\ncountersign_{line}\n"));
    }
    let value_of = |name: &str| between(&metrics, &format!("countersign_{name} "), "\n").parse::<f64>().unwrap();
    assert!(value_of(r#"deliveries_total{channel="slack",outcome="ok"}"#) >= 3.0);
    assert!(value_of(r#"oldest_pending_seconds{agent="support",review="finance"}"#) > 0.0);
    ["planted", "robin", "apr_"].iter().for_each(|word| assert_lacks(&metrics, word));
    story.shop.requests.next().await;
    story.slack.posts.take_all();
    story.finish().await;
}

#[tokio::test]
async fn metrics_need_a_token_once_the_server_is_public_or_behind_a_proxy() {
    let mut story = Story::plan().start([]).await;
    let proxied = client().get(format!("{}/metrics", story.url)).header("x-forwarded-for", "192.0.2.1");
    Answer::to(proxied).await.problem(401);

    story.edit_config("[server]", "[server]\npublic_url = 'https://countersign.example.com'");
    story.reload().await.unwrap();
    for (caller, status) in [("nobody", 401), ("shop", 403), ("dana", 403), ("admin", 200)] {
        assert_eq!(story.api(caller).get("/metrics").await.status, status);
    }
    story.finish().await;
}

#[tokio::test]
async fn each_line_of_a_json_log_about_a_run_has_its_id_and_a_run_is_one_trace() {
    let (listener, received) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(Vec::new())));
    let settings = format!("[telemetry]\nlog_format = 'json'\notlp_url = 'http://{}'", listener.local_addr().unwrap());
    let kept = received.clone();
    let collector = axum::routing::post(async move |body: Bytes| kept.lock().unwrap().extend(body));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", collector)).into_future());

    let mut story = Story::plan().section(&settings).killable().start([]).await;
    let id = story.park(refunds("planted")).await;
    story.restart().await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.model.will([Turn::Fails(400, json!({ "message": "planted cause" }))]);
    let run = text(&story.api("dana").decide(&id, "approve").await.ok()["run"]["run_id"]);
    story.restart().await;

    let lines = Vec::from_iter(story.process().log().lines().map(|line| line.parse::<Value>().unwrap()));
    let of_run = Vec::from_iter(lines.iter().filter(|line| line["run_id"] == run || line["span"]["run_id"] == run));
    let states = Vec::from_iter(of_run.iter().filter_map(|line| line["state"].as_str()));
    assert_eq!(states, ["pending", "approved", "unknown", "failed"]);
    let errors = |lines: Vec<&Value>| lines.iter().filter(|line| line["level"] == "ERROR").count();
    assert_eq!((errors(of_run), errors(lines.iter().collect())), (2, 2));

    // In Protocol Buffers, a span starts with its trace's id. There were two stretches, two requests and a call.
    let (spans, trace) = (received.lock().unwrap().clone(), [&[0x0a, 16], &*hex::decode(&run[4..]).unwrap()].concat());
    assert_eq!(spans.windows(trace.len()).filter(|bytes| *bytes == trace).count(), 5);
    assert_lacks(&String::from_utf8_lossy(&spans), "planted");
    story.shop.requests.next().await;
    story.finish().await;
}
