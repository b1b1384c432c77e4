//! Every page in Chromium: empty, full, and full of hostile text.

use super::chromium::Chromium;
use crate::support::*;

const SECTIONS: [&str; 8] = ["", "attention", "approvals", "runs", "conversations", "agents", "charts", "setup"];

/// What users, models, reviewers, targets and servers write.
struct Texts {
    message: String,
    order: String,
    answer: String,
    remark: String,
}

fn plan(mcp: &Mcp) -> Plan {
    let plan = Story::plan()
        .telegram()
        .email()
        .embedded_in("https://shop.example.com")
        .set("agents.support", "limits = 'none'");
    plan.set("people.admin", "groups = ['finance']")
        .set("models.main", "prices = { input = 3, output = 15 }")
        .set("tools.refund", "rules = [{ when = '$tool.parameters.amount < 5', then = 'allow' }, { when = '$tool.parameters.amount > 900', then = 'deny' }]")
        .tool("hub", &mcp.set())
        .tool("handoff", "kind = 'handoff'\nowner = ['finance']")
        .tool("ask_clerk", "kind = 'agent'\nagent = 'clerk'")
        .section("[agents.clerk]\nmodel = 'main'\ntools = ['find_order']")
}

/// Returns the pages that it has given something to show, each with a name.
async fn fill(
    story: &Story,
    mcp: &Mcp,
    Texts { message, order, answer, remark }: &Texts,
) -> Vec<(&'static str, String)> {
    let writes = async |user: &str, turns: Vec<Turn>| {
        story.model.will(turns);
        let claims = json!({ "sub": user, "name": format!("Customer {order}") });
        let request =
            client().post(format!("{}/chat/support/messages", story.url)).bearer_auth(site_token(claims, EMBED_SECRET));
        assert_eq!(Answer::to(request.json(&json!({ "text": message }))).await.status, 202);
        story.settle().await;
        text(&story.approvals().await[0]["id"])
    };
    let refund = |amount: i32| calls("refund", json!({ "order_id": order, "amount": amount }));
    let decides = async |id: &str, decision: &str, status: u16| {
        story.shop.replies.push(Reply::With(status, remark.clone()));
        story.model.will([says(answer)]);
        story.api("dana").vote(id, json!({ "decision": decision, "reason": remark })).await.ok();
        story.shop.replies.take_all();
    };
    for day in 0..4 {
        for number in 0..3 + 2 * day {
            decides(&writes(&format!("{day}-{number}"), vec![refund(10 + number)]).await, "approve", 200).await;
        }
        writes("c-17", vec![refund(60 + day)]).await;
        story.model.will([says(answer)]);
        story.pass(Duration::from_secs(24 * 60 * 60)).await;
    }
    decides(&writes("c-17", vec![refund(300)]).await, "reject", 200).await;
    decides(&writes("c-18", vec![refund(20)]).await, "approve", 502).await;
    decides(&writes("c-19", vec![refund(21)]).await, "approve", 400).await;
    let ended =
        writes("c-17", vec![calls("ask_clerk", json!({ "task": message })), looks_up("7"), says(answer), refund(40)])
            .await;
    decides(&ended, "approve", 200).await;
    writes("c-20", vec![calls("handoff", json!({ "summary": remark }))]).await;
    writes("c-21", vec![Turn::Fails(400, json!({ "message": remark }))]).await;
    let pending = writes("c-17", vec![refund(120)]).await;
    story.api("dana").post(&format!("/v1/approvals/{pending}/questions"), json!({ "text": remark })).await.ok();
    writes("c-17", vec![]).await;
    writes("c-22", vec![refund(35)]).await;
    story.settle().await;
    let link = story.smtp.mails.take_all().pop().unwrap().link();
    *story.smtp.refusal.lock().unwrap() = Some("451 the mailbox is full");
    writes("c-23", vec![refund(18)]).await;
    mcp.change(|state| state.tools[1] = Mcp::tool("close_issue", &format!("Close one. {remark}")));
    story.command(&["tools", "show", "hub"]).await;
    story.command(&["pause", "tool", "find_order"]).await;

    let run = text(&story.approval(&ended).await["run_id"]);
    let handoff = &story.database.texts("SELECT id FROM handoffs").await[0];
    vec![
        ("chosen", format!("/?open={pending}")),
        ("approval", format!("/approvals/{ended}")),
        ("run", format!("/runs/{run}")),
        ("conversation", format!("/conversations/{run}")),
        ("handed-over", format!("/handoffs/{handoff}")),
        ("server", "/servers/hub".into()),
        ("by-link", link.replace(&story.url, "")),
    ]
}

fn sections() -> impl Iterator<Item = (&'static str, String)> {
    SECTIONS.into_iter().map(|name| (if name.is_empty() { "inbox" } else { name }, format!("/{name}")))
}

async fn end(story: Story) {
    story.settle().await;
    let _ = (story.smtp.mails.take_all(), story.shop.requests.take_all(), story.telegram.messages.take_all());
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn every_page_is_accessible_and_fits_a_phone_whether_empty_or_full() {
    let mcp = Mcp::start().await;
    let story = plan(&mcp).start([]).await;
    let admin = Chromium::signed_in(&story, "admin").await;
    let look_at = async |pages: Vec<(&str, String)>, state: &str| {
        for (name, path) in pages {
            admin.page.goto(&format!("{}{path}", story.url)).await.unwrap();
            admin.inspect(&format!("{state}-{name}")).await;
        }
    };
    let others = [("try", "/agents/support/chat"), ("chat", "/chat/support"), ("problem", "/servers/none")];
    look_at(sections().chain(others.map(|(name, path)| (name, path.into()))).collect(), "empty").await;
    let texts = Texts {
        message: "The teapot arrived with a cracked lid. Can I have my money back?".into(),
        order: "1042".into(),
        answer: "I am sorry about the **teapot**. Here is where things stand.".into(),
        remark: "Please check the delivery note first.".into(),
    };
    look_at(sections().chain(fill(&story, &mcp, &texts).await).collect(), "full").await;
    // The server's clock is four days ahead of the browser's.
    admin.sees("in 4 hr.").await;
    admin.close_expecting(&["/servers/none"]).await;
    end(story).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn hostile_text_stays_text_in_every_field_of_every_page() {
    let hostile =
        format!("\"'></textarea><i id=planted><img src=x onerror=alert(1)>{{{{7*7}}}}\u{202e}{}", "W".repeat(90));
    let markdown = format!("**Sorry.** {hostile} ![pixel](/healthz) [go](javascript:alert(1))");
    let texts =
        Texts { message: hostile.clone(), order: hostile.clone(), answer: markdown.clone(), remark: hostile.clone() };
    let mcp = Mcp::start().await;
    let story = plan(&mcp).start([]).await;
    let admin = Chromium::signed_in(&story, "admin").await;
    let pages = fill(&story, &mcp, &texts).await;
    let typed = serde_urlencoded::to_string([("tool", &hostile), ("person", &hostile), ("session", &hostile)]).unwrap();
    let searches = ["approvals", "runs"].map(|name| ("search", format!("/{name}?{typed}")));
    let check = async |name: &str| {
        let planted = "return document.querySelectorAll('#planted, main img, main script, [href^=javascript]').length";
        assert_eq!(admin.run(planted).await, 0, "{name}");
        let is_shown = admin.run("return document.body.innerHTML.includes('id=planted')").await;
        assert_eq!(is_shown, !["agents", "charts", "setup"].contains(&name), "{name}");
        admin.inspect(&format!("hostile-{name}")).await;
    };
    for (name, path) in sections().chain(pages).chain(searches) {
        admin.page.goto(&format!("{}{path}", story.url)).await.unwrap();
        check(name).await;
    }
    story.model.will([says(&markdown)]);
    admin.page.goto(&format!("{}/chat/support", story.url)).await.unwrap();
    admin.says(&hostile).await;
    assert_has(&admin.answer(1).await, "pixel go");
    check("chat").await;
    admin.close().await;
    end(story).await;
}
