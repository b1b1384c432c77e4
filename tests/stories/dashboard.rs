//! The dashboard's pages, as far as they work without a browser.

use crate::support::*;

#[tokio::test]
async fn a_reviewer_decides_from_the_queue_and_reads_the_timeline() {
    let story = Story::plan().set("people.dana", "transcripts = true").start([]).await;
    let page = format!("/approvals/{}", story.park_refund().await);
    let (mut dana, mut sam) = (story.signed_in("dana").await, story.signed_in("sam").await);
    assert_has(&dana.open("/").await, &page);
    assert_lacks(&sam.open("/approvals").await, &page);
    assert_eq!(sam.get(&page).await.status, 404);

    story.model.will([says("Refunded.")]);
    dana.press(&page, "approve", "").await;
    story.shop.requests.next().await;
    story.settle().await;
    assert_lacks(&dana.open("/").await, &page);
    assert_has(&dana.open("/approvals?state=approved").await, "Approved by dana (dashboard). The call succeeded.");

    let timeline = dana.open(&page).await;
    let headings: Vec<_> = between(&timeline, "Timeline", "</ol>")
        .split("<strong>")
        .skip(1)
        .map(|rest| rest.split('<').next().unwrap())
        .collect();
    assert_eq!(
        headings,
        [
            "The user wrote",
            "Requested",
            "Voted by dana",
            "Approved by dana",
            "Call started",
            "Call succeeded",
            "The user was told"
        ]
    );
    assert_has(&timeline, "R-77");

    let late = story.signed_in("lee").await.submit(&page, &[("decision", "reject"), ("digest", "")]).await;
    assert_eq!(late.status, 409);
    assert_has(&late.body, "This request has already ended. Approved by dana");
    story.finish().await;
}

#[tokio::test]
async fn the_inbox_has_what_wants_my_vote_with_the_most_urgent_first_and_moves_on() {
    let plan = Story::plan().set(
        "tools.refund",
        "rules = [{ when = '$tool.parameters.amount > 100', then = 'quick', because = 'It is a lot.' }]",
    );
    let story = plan.section("[reviews.quick]\nreviewers = ['finance']\nquorum = 2\ntimeout = '10m'").start([]).await;
    story.reject(&story.park(refunds("7")).await, "no").await;
    let (slow, quick) = (story.park(refunds_sum(5.0)).await, story.park(refunds_sum(500.0)).await);
    let (mut dana, mut lee) = (story.signed_in("dana").await, story.signed_in("lee").await);
    let home = dana.reads("/").await;
    assert!(home.find("amount: 500").unwrap() < home.find("amount: 5.0").unwrap(), "{home}");
    for part in [
        "Asked by shop:robin",
        "It is a lot.",
        "From the model order_id",
        "Set by the config customer",
        "other requests",
        "order_id: 7",
    ] {
        assert_has(&home, part);
    }

    let digest = text(&story.approval(&quick).await["digest"]);
    let voted = dana
        .submit(&format!("/approvals/{quick}"), &[("decision", "approve"), ("digest", &digest), ("from_inbox", "")])
        .await;
    let next = dana.open(voted.header("location")).await;
    assert_has(&next, &format!(r#"action="/approvals/{slow}""#));
    assert_lacks(&next, &format!("/?open={quick}"));
    assert_has(&lee.reads("/").await, "Approved so far by dana (dashboard).");
    assert_has(&story.signed_in("admin").await.reads("/").await, "Nothing is waiting for your review.");
    story.finish().await;
}

#[tokio::test]
async fn a_delivery_that_was_given_up_is_retried_by_hand_and_a_spent_budget_is_listed() {
    let story =
        Story::plan().telegram().set("agents.support", "limits = { tokens_a_day = 1 }").start([says("Hello.")]).await;
    story
        .telegram
        .outcomes
        .push(json!({ "ok": false, "error_code": 403, "description": "Forbidden: bot was blocked by the user" }));
    story.telegram.says(ROBIN, "hi").await;
    eventually("it is given up", async || {
        (story.database.count("deliveries WHERE state = 'failed'").await == 1).then_some(())
    })
    .await;
    story.api("shop").send("kim", "hi").await;

    let mut admin = story.signed_in("admin").await;
    let page = admin.open("/attention").await;
    assert_has(&page, "support has spent its budget");
    let retry = format!("/deliveries/{}", between(&page, "/deliveries/", "\""));
    assert_eq!(story.signed_in("dana").await.submit(&retry, &[]).await.status, 404);
    admin.submit(&retry, &[]).await;
    assert_eq!(story.telegram.next_text().await, "Hello.");
    story.settle().await;
    admin.submit(&retry, &[]).await;
    assert_lacks(&admin.reads("/attention").await, "has not reached");
    story.finish().await;
}

#[tokio::test]
async fn a_changed_mcp_tool_is_accepted_only_as_it_was_read() {
    let mcp = Mcp::start().await;
    let story = Story::plan().tool("hub", &mcp.set()).start([]).await;
    story.offered().await;
    let mut admin = story.signed_in("admin").await;
    let mut digest_once_it_says = async |description: &str| {
        mcp.change(|state| state.tools[1] = Mcp::tool("close_issue", description));
        story.command(&["tools", "show", "hub"]).await;
        assert_has(&admin.open("/attention").await, "/servers/hub");
        let page = admin.open("/servers/hub").await;
        assert!(page.contains(description) && page.contains("data-before=\"Close one."), "{page}");
        between(&page, r#"name="digest" value=""#, "\"").to_owned()
    };
    for (digest, status) in
        [(digest_once_it_says("Close two.").await, 409), (digest_once_it_says("Close all.").await, 303)]
    {
        assert_eq!(admin.submit("/servers/hub", &[("digest", &digest)]).await.status, status);
    }
    assert_has(&text(&story.offered().await["hub_close_issue"]["description"]), "Close all.");
    story.finish().await;
}

#[tokio::test]
async fn a_run_shows_each_step_with_its_model_cost_and_sub_agents() {
    let plan =
        Story::plan().model("spare", "anthropic").set("models.spare", "prices = { input = 1000, output = 1000 }");
    let plan = plan.set("agents.support", "fallback_model = 'spare'").tool("ask", "kind = 'agent'\nagent = 'clerk'");
    let script = [
        Turn::Fails(400, json!({})),
        calls("ask", json!({ "task": "Find 7." })),
        looks_up("7"),
        says("Found."),
        says("Here it is."),
    ];
    let story = plan.section("[agents.clerk]\nmodel = 'spare'\ntools = ['find_order']").start(script).await;
    let run = story.api("shop").send("robin", "where is 7?").await;
    story.shop.requests.next().await;
    let (mut admin, page) = (story.signed_in("admin").await, format!("/runs/{}", text(&run["run_id"])));
    let shown = admin.reads(&page).await;
    let parts = [
        "Memory key support/client:shop/robin",
        "where is 7?",
        "Step 1 Fallback Model: spare",
        "support → clerk",
        "Memory key clerk@support/",
        r#"Arguments {"order_id":"7"}"#,
        "Teapot",
        "Found.",
        "Answer Here it is.",
    ];
    assert!(
        parts.map(|part| shown.find(part).unwrap_or_else(|| panic!("no {part:?} in {shown}"))).is_sorted(),
        "{shown}"
    );
    assert_has(&shown, &format!("Cost {:.4}", run["usage"]["cost"].as_f64().unwrap()));
    assert_eq!(admin.open("/runs").await.matches("/runs/run_").count(), 1);
    assert_has(&admin.open("/runs?session=robin&agent=support").await, &page);
    for query in ["failed=true", "session=kim", "agent=clerk"] {
        assert_lacks(&admin.open(&format!("/runs?{query}")).await, &page);
    }
    story.finish().await;
}

#[tokio::test]
async fn the_diagram_says_what_can_write_unreviewed_and_an_admin_who_tries_the_agent_cannot_approve_themselves() {
    let mut story = Story::plan().set("people.admin", "groups = ['finance']").start([refunds("1042")]).await;
    let mut admin = story.signed_in("admin").await;
    let diagram = admin.reads("/agents").await;
    for part in [
        "None of this agent's own tools can write",
        "No review find_order http reads",
        "Review finance 1 of admin, dana, lee, within 4h refund http writes",
    ] {
        assert_has(&diagram, part);
    }
    let message =
        admin.request(reqwest::Method::POST, "/agents/support/chat/messages").json(&json!({ "text": "refund" }));
    assert_eq!(admin.send(message).await.status, 202);
    story.settle().await;
    assert_has(&admin.reads("/agents/support/chat").await, "Waiting for review");
    let id = text(&story.approvals().await[0]["id"]);
    assert_has(&story.api("admin").decide(&id, "approve").await.problem(403), "your own request");

    story
        .reconfigure(
            "[tools.refund]",
            "[tools.refund]\nrules = [{ when = '$tool.parameters.amount < 5', then = 'allow' }]",
        )
        .await;
    let diagram = story.signed_in("admin").await.reads("/agents").await;
    assert_has(&diagram, "These can write with nobody asked: refund.");
    assert_has(&diagram, "amount &lt; 5 → runs unreviewed");
    story.finish().await;
}

#[tokio::test]
async fn the_downloaded_config_has_no_secret_however_it_was_written() {
    let tool = "kind = 'http'\nurl = 'https://me:hush1@example.com/?key=hush2&page=1'\n# token = 'hush3'\n\
                headers = { X-Api-Key = 'hush4', Other = '${OTHER:-hush5}' }\nquery = { password = 'hush6', size = 10, unit = '${UNIT:-EUR}', a = '${MY_KEY:-hush9}' }";
    let server = "kind = 'mcp'\ncommand = ['true', '--token', 'hush7']\nenv = { ANY = 'hush8' }\nreview = 'finance'";
    let story = Story::plan()
        .telegram()
        .slack()
        .embedded_in("https://example.com")
        .tool("fetch", tool)
        .tool("hub", server)
        .start([])
        .await;
    let file = story.signed_in("admin").await.open("/config.toml").await;
    for secret in [
        "hush",
        "the-api-token",
        TELEGRAM_TOKEN,
        SLACK_BOT_TOKEN,
        SLACK_SIGNING_SECRET,
        EMBED_SECRET,
        SHOP_KEY,
        MODEL_KEY,
    ] {
        assert_lacks(&file, secret);
    }
    let config: Value = toml::from_str(&file).unwrap();
    assert_eq!(config["tools"]["fetch"]["query"]["unit"], "${UNIT:-EUR}");
    assert_eq!(config["tools"]["refund"]["headers"]["Authorization"], "Bearer ${STORY_SHOP_KEY}");
    assert_eq!(
        config["tools"]["fetch"]["url"],
        "https://me:${REMOVED_SECRET}@example.com/?key=${REMOVED_SECRET}&page=1"
    );
    assert_eq!(
        (&config["tools"]["fetch"]["query"]["size"], &config["reviews"]["finance"]["timeout"]),
        (&json!(10), &json!("4h"))
    );
    story.finish().await;
}

#[tokio::test]
async fn the_charts_keep_the_endings_apart_and_name_a_tool_that_is_nearly_always_approved() {
    let story = Story::plan().set("models.main", "prices = { input = 1000, output = 1000 }").start([]).await;
    let mut admin = story.signed_in("admin").await;
    story.park_refund().await;
    story.model.will([says("Nobody answered.")]);
    story.pass(PAST_THE_DEADLINE).await;
    let rejected = story.park(refunds("7")).await;
    story.pass(Duration::from_secs(120)).await;
    story.reject(&rejected, "no").await;
    for number in 0..19 {
        assert_has(&admin.reads("/charts").await, "No tool has had 20 decisions");
        story.approved_result_of(&number.to_string(), refunds("1")).await;
    }
    let charts = admin.reads("/charts?days=7").await;
    for part in [
        "Approved 19 Rejected 1 Timed out 1",
        "Under 1 minute 19 1 to 10 minutes 1 10 to 60 minutes 0",
        "refund 95% of 20",
    ] {
        assert_has(&charts, part);
    }
    let usage = story.api("admin").get("/v1/usage").await.ok();
    let cost: f64 = items(&usage["items"]).iter().map(|day| day["cost"].as_f64().unwrap()).sum();
    assert_has(&charts, &format!("support {cost:.2}"));
    story.shop.requests.take_all();
    story.finish().await;
}

#[tokio::test]
async fn the_set_up_page_sends_a_test_card_on_each_channel_and_says_why_one_did_not_arrive() {
    let story =
        Story::plan().telegram().slack().email().edit("notify = [", "notify = [{ channel = 'bot' },").start([]).await;
    let mut admin = story.signed_in("admin").await;
    let manifest =
        between(&admin.open("/setup").await, r#"id="manifest" class="value text">"#, "</pre>").replace("&quot;", "\"");
    let manifest: Value = yaml_serde::from_str(&manifest).unwrap();
    assert_eq!(
        manifest["settings"]["interactivity"]["request_url"],
        format!("{}/channels/slack/interactions", story.url)
    );
    assert_eq!(manifest["oauth_config"]["scopes"]["bot"], json!(["chat:write", "im:write"]));

    let mut test = async |channel, to| admin.submit("/setup", &[("channel", channel), ("to", to)]).await;
    for (channel, to) in [("slack", "C0FINANCE"), ("mail", "dana@example.com"), ("bot", "7")] {
        assert_has(&test(channel, to).await.body, "A test card was sent");
    }
    for card in [
        story.slack.posts.next().await.text(),
        story.smtp.next_for("dana").await.text,
        story.telegram.next_text().await,
    ] {
        assert_has(&card, "admin has sent this");
    }
    assert_eq!(test("mail", "eve@example.com").await.status, 404);
    *story.smtp.refusal.lock().unwrap() = Some("550 no such mailbox");
    assert_has(&test("mail", "dana@example.com").await.body, "no such mailbox");
    story.finish().await;
}
