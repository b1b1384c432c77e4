//! `[credentials]`: how tools sign in.

use crate::support::*;

const AN_HOUR: Duration = Duration::from_secs(3600);

/// With the tools `read` and `write`, which share a credential.
fn signing_in(credential: &str) -> Plan {
    let request = "kind = 'http'\nurl = '${WORLD}/shop/orders'\ncredential = 'shop'";
    let plan = Story::plan().section(&format!("[credentials.shop]\n{credential}"));
    let plan = plan.tool("read", &format!("{request}\nquery.page = \"{{{{ $fromAI('page', '', 'number', 1) }}}}\""));
    plan.tool("write", &format!("{request}\nmethod = 'POST'\nreview = 'finance'"))
}

pub fn with_oauth(authority: &Authority, lines: &str) -> Plan {
    signing_in(&format!("{}\n{lines}", authority.credential()))
}

async fn read(story: &Story) -> String {
    story.result_of("robin", calls("read", json!({}))).await
}

pub fn tokens_sent(story: &Story) -> Vec<String> {
    let token = |headers: &reqwest::header::HeaderMap| {
        headers["authorization"].to_str().unwrap().replace("Bearer access-token-", "")
    };
    story.shop.requests.take_all().iter().map(|request| token(&request.headers)).collect()
}

#[tokio::test]
async fn a_fixed_credential_reaches_the_target_and_neither_the_card_nor_the_model() {
    for (credential, header, sent) in [
        ("kind = 'bearer'\ntoken = 'open-sesame'", "authorization", "Bearer open-sesame"),
        ("kind = 'header'\nname = 'X-Key'\nvalue = 'open-sesame'", "x-key", "open-sesame"),
        ("kind = 'basic'\nuser = 'ali'\npassword = 'open-sesame'", "authorization", "Basic YWxpOm9wZW4tc2VzYW1l"),
    ] {
        let story = signing_in(credential).start([]).await;
        story.shop.replies.push(Reply::With(200, format!("{sent} and open-sesame")));
        assert_has(&story.approved_result_of("robin", calls("write", json!({}))).await, "[secret] and [secret]");
        assert_eq!(story.shop.requests.next().await.headers[header], sent);
        assert_lacks(&story.approvals().await[0].to_string(), "sesame");
        story.finish().await;
    }
}

#[tokio::test]
async fn a_token_is_fetched_once_for_a_burst_and_again_when_it_expires() {
    for lines in ["", "client_auth = 'body'"] {
        let authority = Authority::start().await;
        let story = with_oauth(&authority, lines).start([]).await;
        story.result_of("robin", calls_all(&[1, 2, 3].map(|page| ("read", json!({ "page": page }))))).await;
        story.pass(AN_HOUR).await;
        story.shop.replies.push(Reply::With(200, "You sent access-token-2.".into()));
        assert_eq!(read(&story).await, "You sent [secret].");
        assert_eq!(tokens_sent(&story), ["1", "1", "1", "2"]);
        story.finish().await;
    }
}

#[tokio::test]
async fn a_refused_token_is_renewed_and_only_a_read_is_sent_again() {
    let authority = Authority::start().await;
    let story = with_oauth(&authority, "").start([]).await;
    story.shop.replies.push(Reply::With(401, String::new()));
    assert_has(&read(&story).await, "Teapot");
    story.shop.replies.push(Reply::With(401, String::new()));
    assert_has(&story.approved_result_of("robin", calls("write", json!({}))).await, "HTTP 401");
    (0..2).for_each(|_| story.shop.replies.push(Reply::With(401, String::new())));
    assert_has(&read(&story).await, "HTTP 401");
    assert_eq!(tokens_sent(&story), ["1", "2", "2", "3", "4"]);
    story.finish().await;
}

#[tokio::test]
async fn a_refresh_token_that_works_once_is_kept_sealed_across_restarts() {
    let authority = Authority::start().await;
    let mut story = with_oauth(&authority, "refresh_token = 'refresh-token-0'").start([]).await;
    for pause in [Duration::ZERO, Duration::ZERO, AN_HOUR, AN_HOUR] {
        story.pass(pause).await;
        assert_has(&read(&story).await, "Teapot");
        story.restart().await;
    }
    assert_eq!(tokens_sent(&story), ["1", "1", "2", "3"]);
    let stored = story.database.texts("SELECT id || sealed FROM grants").await.concat();
    assert!(!stored.contains("token") && !stored.contains(&hex::encode("token")));

    authority.revoke();
    story.pass(AN_HOUR).await;
    let result = story.approved_result_of("robin", calls("write", json!({}))).await;
    assert_has(&result, "the credential shop got no token: HTTP 400 Bad Request. invalid_grant: [secret]");
    assert_eq!(story.approvals().await[0]["call"]["state"], "failed");
    story.finish().await;
}

#[tokio::test]
async fn a_server_that_gives_no_new_refresh_token_is_sent_the_old_one_again() {
    let lines = "kind = 'oauth2'\ntoken_url = '${WORLD}/shop/token'\nclient_id = 'a'\nclient_secret = 'b'\nrefresh_token = 'lasting'";
    let story = signing_in(lines).start([]).await;
    for new in [json!(""), json!(null), json!("")] {
        story.shop.replies.push(Reply::With(200, json!({ "access_token": "t", "refresh_token": new }).to_string()));
        read(&story).await;
        assert_eq!(story.shop.requests.take_all()[0].body, "grant_type=refresh_token&refresh_token=lasting");
        story.pass(AN_HOUR).await;
    }
    story.finish().await;
}

#[tokio::test]
async fn a_service_account_signs_for_its_token_and_acting_for_another_user_cancels_what_is_pending() {
    let authority = Authority::start().await;
    let plan = signing_in("kind = 'google'\nkey_file = 'key.json'\nscopes = ['a', 'b']\nsubject = 'dana@example.com'");
    let mut story = plan.file("key.json", format!("\u{feff}{}\r\n", authority.key_file())).start([]).await;
    read(&story).await;
    let claims = authority.claims.next().await;
    assert_eq!([&claims["iss"], &claims["scope"], &claims["sub"]], ["bot@example.com", "a b", "dana@example.com"]);
    assert_eq!(tokens_sent(&story), ["1"]);

    let id = story.park(calls("write", json!({}))).await;
    story.model.will([says("It was cancelled.")]);
    story.reconfigure("subject = 'dana@", "subject = 'lee@").await;
    assert_has(&story.api("dana").decide(&id, "approve").await.problem(409), "Cancelled");
    story.finish().await;
}

#[tokio::test]
async fn check_names_each_mistake_in_a_credential() {
    let bearer = "kind = 'bearer'\ntoken = 'open-sesame'";
    let plans = [
        signing_in("kind = 'bearer'\ntoken = 'Bearer open-sesame'"),
        signing_in("kind = 'header'\nname = 'X Key'\nvalue = 'a'"),
        signing_in("kind = 'google'\nkey_file = 'key.json'\nscopes = ['a']").file("key.json", "{ \"installed\": {} }"),
        signing_in(bearer).set("tools.find_order", "credential = 'shops'"),
        signing_in(bearer).set("tools.read", "headers.Authorization = 'mine'"),
    ];
    let mut report = Vec::new();
    for plan in plans {
        report.push(plan.mistakes().await);
    }
    insta::assert_snapshot!(report.join("\n"), @r#"
    credentials.shop.token: `Bearer` is added for you. Give the token alone.
    credentials.shop.name: a header's name has only letters, digits and `-`.
    credentials.shop.key_file: this is no service account's JSON key, which has `client_email`, `private_key` and `token_uri`.
    tools.find_order.credential: there is no credential `shops`. Did you mean `shop`?
    tools.read.credential: this sets the header authorization. Remove that from `headers`.
    "#);
}

#[tokio::test]
async fn an_unreviewed_write_with_a_reviewed_tools_credential_is_a_way_round_the_gate() {
    let other = "kind = 'http'\nmethod = 'POST'\nurl = 'https://example.com/'\ncredential = 'shop'\nreview = 'none'";
    let mut story = signing_in("kind = 'basic'\nuser = 'ali'\npassword = 'open-sesame'").start([]).await;
    story.stop().await;
    story.edit_config("tools = [", "tools = ['other', ");
    story.edit_config("[tools.read]", &format!("[tools.other]\ndescription = 'A tool.'\n{other}\n[tools.read]"));
    assert_has(&story.command(&["serve"]).await.stderr, "shares a credential with the reviewed tool write");
}
