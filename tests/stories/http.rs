//! An `http` tool's forms and answers, and addresses that the model chooses.

use crate::support::*;
use axum::extract::Query;
use axum::http::HeaderMap;
use axum::response::{Html, Redirect};
use axum::routing::get;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Returns its address, and how many requests it has had.
async fn site(host: &str) -> (String, Arc<AtomicUsize>) {
    let (listener, visits) = (tokio::net::TcpListener::bind((host, 0)).await.unwrap(), Arc::<AtomicUsize>::default());
    let (url, counter) = (format!("http://{}", listener.local_addr().unwrap()), visits.clone());
    let signed =
        async |headers: HeaderMap| format!("{:?}", ["authorization", "x-key"].map(|name| headers.contains_key(name)));
    let routes = axum::Router::new()
        .route("/", get(async || Html("<h1>Pots</h1><script>track()</script><a href='/terms'>Terms</a>")))
        .route("/latin", get(async || ([("content-type", "TEXT/HTML; charset=ISO-8859-1")], b"<p>caf\xE9".as_slice())))
        .route("/signed", get(signed))
        .route("/loop", get(async || Redirect::temporary("/loop")))
        .route(
            "/to",
            axum::routing::any(async |Query(query): Query<HashMap<String, String>>| Redirect::temporary(&query["url"])),
        )
        .layer(axum::middleware::map_request(move |request: axum::extract::Request| {
            counter.fetch_add(1, Relaxed);
            async { request }
        }));
    tokio::spawn(axum::serve(listener, routes).into_future());
    (url, visits)
}

fn browsing(lines: &str) -> Plan {
    Story::plan().tool("open", &format!("kind = 'http'\nurl = \"{{{{ $fromAI('url') }}}}\"\n{lines}"))
}

async fn open(story: &Story, url: String) -> String {
    story.result_of("robin", calls("open", json!({ "url": url }))).await
}

#[tokio::test]
async fn a_form_keeps_each_value_in_its_field_and_the_card_shows_the_fixed_ones() {
    let form = "form = { note = \"{{ $fromAI('note') }}\", tag = ['a', 'b'], api_key = 'open-sesame' }";
    let tool = format!("kind = 'http'\nmethod = 'POST'\nurl = '${{WORLD}}/shop/notes'\nreview = 'finance'\n{form}");
    let story = Story::plan().tool("write", &tool).start([]).await;
    story.approved_result_of("robin", calls("write", json!({ "note": "1+1 &tag=é" }))).await;
    let request = story.shop.requests.next().await;
    assert_eq!(request.headers["content-type"], "application/x-www-form-urlencoded");
    assert_eq!(request.body, "note=1%2B1+%26tag%3D%C3%A9&tag=a&tag=b&api_key=open-sesame");
    let fixed = &story.approvals().await[0]["tool"]["fixed"];
    assert_eq!(fixed["tag"], json!(["a", "b"]));
    assert_lacks(&fixed.to_string(), "sesame");
    story.finish().await;
}

#[tokio::test]
async fn only_the_picked_fields_reach_the_model_however_large_the_answer() {
    let story =
        Story::plan().set("tools.find_order", "pick = ['id', 'items.price', 'buyer', 'gone.name']").start([]).await;
    let order = r#"{"id":9007199254740993,"items":[{"price":1.10,"cost":1},{"cost":2}],"buyer":{"name":"Zoë"},"gone":"x","log":"LOG"}"#;
    for (status, answer, result) in [
        (
            200,
            order.replace("LOG", &"x".repeat(2 << 20)),
            r#"{"id":9007199254740993,"items":[{"price":1.10},{}],"buyer":{"name":"Zoë"},"gone":null}"#,
        ),
        (200, order[..60].into(), "[The answer is withheld"),
        (404, "No such order".into(), "HTTP 404 Not Found. No such order"),
    ] {
        story.shop.replies.push(Reply::With(status, answer));
        assert_has(&story.result_of("robin", looks_up("1")).await, result);
        story.shop.requests.next().await;
    }
    story.finish().await;
}

#[tokio::test]
async fn a_page_becomes_text_in_its_own_charset_unless_it_is_wanted_raw() {
    let (url, _) = site("127.0.0.1").await;
    let plan = browsing("hosts = { allow = ['*'], networks = ['127.0.0.1/32'] }");
    let story = plan.tool("source", &format!("kind = 'http'\nurl = '{url}'\nraw_html = true")).start([]).await;
    assert_has(&open(&story, url.clone()).await, &format!("Pots\nTerms ({url}/terms)"));
    assert_has(&open(&story, format!("{url}/latin")).await, "café");
    assert_has(&story.result_of("robin", calls("source", json!({}))).await, "<script>track()");
    story.finish().await;
}

#[tokio::test]
async fn a_chosen_address_on_this_machine_is_refused_by_number_and_by_name() {
    let (url, visits) = site("127.0.0.1").await;
    let story = browsing("hosts.allow = ['*']").start([]).await;
    for host in ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "localhost"] {
        assert_has(&open(&story, url.replace("127.0.0.1", host)).await, "does not reach private, loopback");
    }
    assert_eq!(visits.load(Relaxed), 0);
    story.finish().await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn each_redirect_is_checked_and_takes_no_credential_to_another_host() {
    let ((home, _), (other, _), (inner, visits)) =
        (site("127.0.0.2").await, site("127.0.0.3").await, site("127.0.0.1").await);
    let hosts = "hosts = { allow = ['127.0.0.1', '127.0.0.2', '127.0.0.3', 'localhost'], networks = ['127.0.0.2/31'] }";
    let plan = browsing(&format!("{hosts}\ncredential = 'wiki'\nheaders.X-Key = 'open-sesame'"));
    let story = plan.section("[credentials.wiki]\nkind = 'bearer'\ntoken = 'a-wiki-token'").start([]).await;
    for (to, result) in [
        ("/signed".into(), "[true, true]"),
        (format!("{other}/signed"), "[false, false]"),
        (format!("{other}/to?url={home}/signed"), "[false, false]"),
        (inner.clone(), "a redirect was not followed: this tool does not reach private"),
        (inner.replace("127.0.0.1", "localhost"), "does not reach private"),
        (inner.replace("127.0.0.1", "[::ffff:7f00:1]"), "this tool only reaches"),
        ("/loop".into(), "more than 5 redirects"),
    ] {
        assert_has(&open(&story, format!("{home}/to?url={to}")).await, result);
    }
    assert_eq!(visits.load(Relaxed), 0);
    story.finish().await;
}

#[tokio::test]
async fn a_write_to_a_chosen_address_shows_it_and_follows_no_redirect() {
    let (url, visits) = site("127.0.0.1").await;
    let story = browsing("method = 'POST'\nreview = 'finance'\nhosts = { allow = ['*'], networks = ['127.0.0.1/32'] }")
        .start([])
        .await;
    let call = calls("open", json!({ "url": format!("{url}/a/../to?url=/") }));
    assert_has(&story.approved_result_of("robin", call).await, "HTTP 307");
    assert_has(&story.approvals().await[0].to_string(), &format!("POST {url}/to?url=/"));
    assert_eq!(visits.load(Relaxed), 1);
    story.finish().await;
}

#[tokio::test]
async fn a_chosen_address_cannot_shadow_a_fixed_value() {
    let (url, visits) = site("127.0.0.1").await;
    let hosts = "hosts = { allow = ['*'], networks = ['127.0.0.1/32'] }";
    let story = browsing(&format!("{hosts}\nquery.customer = '{{{{ $user.id }}}}'")).start([]).await;
    for name in ["customer", "%43ustomer", "customer[]"] {
        assert_has(&open(&story, format!("{url}/?{name}=kim")).await, "which this tool sets itself");
    }
    assert_eq!(visits.load(Relaxed), 0);
    story.finish().await;
}

#[tokio::test]
async fn whatever_a_chosen_address_answers_is_untrusted() {
    let (url, _) = site("127.0.0.1").await;
    let plan = browsing("hosts = { allow = ['*'], networks = ['127.0.0.1/32'] }");
    let story = plan
        .set("tools.refund", "rules = [{ when = '$tool.parameters.amount < 999', then = 'allow' }]")
        .start([])
        .await;
    open(&story, format!("{url}/signed")).await;
    assert_eq!(story.approval(&story.park_refund().await).await["state"], "pending");
    story.finish().await;
}

#[tokio::test]
async fn check_names_each_mistake_in_a_request() {
    let mistakes = [
        "",
        "hosts.allow = ['*']\nheaders.X-Key = 'open-sesame'",
        "hosts.allow = ['https://example.com/']",
        "hosts.allow = ['*']\nform.a = 1",
        "hosts.allow = ['*']\npick = ['items[].id']",
    ];
    let mut report = vec![Story::plan().set("tools.refund", "hosts.allow = ['*']").mistakes().await];
    for lines in mistakes {
        report.push(browsing(lines).mistakes().await);
    }
    insta::assert_snapshot!(report.join("\n"), @r#"
    tools.refund.url: with `hosts`, this must be one expression that gives the whole address.
    tools.open.url: an expression cannot choose the host. Write the address up to a `/`, then the expression, or add `hosts`.
    tools.open.hosts: the model could send this tool's credential to anyone. List the hosts that may have it.
    tools.open.hosts: `allow` lists names, such as "example.com", "*.example.com" or "*".
    tools.open.form: a GET or HEAD request has no body. Set `method = "POST"`, or use `query`.
    tools.open.pick: write a field like `id` or `items.name`. A path passes through lists by itself.
    "#);
}
