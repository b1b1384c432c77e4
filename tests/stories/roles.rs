//! Who may call what, and how far a role reaches.

use crate::support::*;
use reqwest::Method;
use std::collections::BTreeMap;

/// Who each group of routes is open to. `limited` is an admin of one agent, and `reader` a reviewer with transcripts.
const OPEN_TO: &[(&str, &str)] = &[
    (
        "nobody shop dana reader auditor limited admin",
        "GET /healthz, GET /readyz, GET /metrics, POST /hooks/{name}, GET /assets/{name}, GET /login, POST /login, GET /login/{token},
         POST /login/{token}, GET /oidc, GET /oidc/callback, POST /logout, GET /review/{token}, POST /review/{token},
         GET /review/{token}/photos/{number}, GET /chat/{agent}, POST /chat/{agent}/messages, GET /chat/{agent}/events,
         POST /chat/{agent}/approvals/{id}, GET /chat/{agent}/images/{image}, GET /embed/{agent}, GET /embed/{agent}/chat.js,
         OPTIONS /n8n/{agent}, GET /n8n/{agent}, POST /n8n/{agent}, GET /n8n/{agent}/press, GET /chat",
    ),
    (
        "dana reader auditor limited admin",
        "GET /, GET /events, GET /approvals, GET /approvals/export, GET /approvals/{id}, GET /approvals/{id}/photos/{number},
         GET /attention",
    ),
    (
        "dana reader limited admin",
        "POST /approvals/{id}, POST /deliveries/{id}/retry, POST /calls/{id}/resolution, GET /handoffs/{id},
         POST /handoffs/{id}, POST /handoffs/{id}/messages, GET /handoffs/{id}/events, GET /handoffs/{id}/photos/{number},
         POST /v1/approvals/{id}/questions, POST /v1/calls/{id}/resolution",
    ),
    ("reader auditor limited admin", "GET /runs/{id}, GET /conversations/{id}, GET /conversations/{id}/images/{image}"),
    ("auditor limited admin", "GET /runs, GET /conversations, GET /agents, GET /charts, GET /v1/pauses"),
    (
        "limited admin",
        "POST /conversations/{id}/takeover, POST /conversations/{id}/reset, POST /conversations/{id}/erasure, POST /switches,
         GET /agents/{agent}/chat, POST /agents/{agent}/chat/messages, POST /agents/{agent}/chat/approvals/{id},
         GET /agents/{agent}/chat/events, GET /agents/{agent}/chat/images/{image}, PUT /v1/pauses/{kind}/{name},
         DELETE /v1/pauses/{kind}/{name}",
    ),
    ("auditor admin", "GET /servers/{name}, GET /config.toml, GET /setup, GET /v1/usage"),
    ("admin", "POST /servers/{name}, POST /setup, GET /v1/users/{id}, DELETE /v1/users/{id}"),
    (
        "shop",
        "POST /v1/agents/{agent}/messages, POST /v1/agents/{agent}/batch, GET /v1/agents/{agent}/sessions/{session},
         GET /v1/agents/{agent}/sessions/{session}/memory, POST /v1/agents/{agent}/sessions/{session}/memory,
         DELETE /v1/agents/{agent}/sessions/{session}/memory, POST /v1/customers/{id}/links, DELETE /v1/customers/{id}/links,
         POST /v1/approvals/{id}/withdrawal",
    ),
    ("shop dana reader auditor limited admin", "GET /v1/approvals, GET /v1/approvals/{id}, GET /v1/calls/unknown"),
    ("shop dana reader limited admin", "POST /v1/approvals/{id}/decision, POST /v1/approvals/{id}/renewal"),
    ("shop reader auditor limited admin", "GET /v1/runs/{id}"),
];

fn plan() -> Plan {
    Story::plan()
        .person("reader", "groups = ['finance']\ntranscripts = true")
        .person("auditor", "role = 'auditor'")
        .person("limited", "role = 'admin'\nagents = ['sales']\ngroups = ['finance']")
        .edit(r#"agents = ["support"]"#, "agents = ['support', 'sales']")
        .section("[agents.sales]\nmodel = 'main'\ntools = ['refund']")
}

#[tokio::test]
async fn every_route_is_open_to_its_roles_and_to_no_others() {
    let story = plan().customers().start([]).await;
    let mut routes = countersign::app::every_route();
    routes.sort_by_key(|(_, path)| *path == "/logout");
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for caller in OPEN_TO[0].0.split(' ') {
        let browser =
            if ["nobody", "shop"].contains(&caller) { story.visitor() } else { story.signed_in(caller).await };
        for (method, route) in &routes {
            let path = route.replace(['{', '}'], "");
            let is_let_in = async |request: reqwest::RequestBuilder| {
                ![401, 403].contains(&request.send().await.unwrap().status().as_u16())
            };
            let by_cookie = is_let_in(browser.request(method.clone(), &path)).await;
            let by_token = is_let_in(story.api(caller).request(method.clone(), &path)).await;
            let (by_its_own, by_the_other) =
                if path.starts_with("/v1") { (by_token, by_cookie) } else { (by_cookie, by_token) };
            let callers = found.entry(format!("{method} {route}")).or_default();
            callers.extend(by_its_own.then_some(caller));
            assert_eq!(by_the_other, callers.contains(&"nobody"), "{caller} at {method} {route}");
        }
    }
    let expected = OPEN_TO.iter().flat_map(|(callers, routes)| {
        routes.split(',').map(|route| (route.trim().to_owned(), Vec::from_iter(callers.split(' '))))
    });
    assert_eq!(found, expected.collect());
    story.finish().await;
}

#[tokio::test]
async fn a_reviewer_reads_no_transcript_unless_granted_and_then_only_behind_their_reviews() {
    let story = plan().start([]).await;
    let other_run = text(&story.attempt("kim", looks_up("7")).await["run_id"]);
    story.shop.requests.next().await;
    let id = story.park_refund().await;
    let (page, run) = (format!("/approvals/{id}"), text(&story.approval(&id).await["run_id"]));
    assert_lacks(&story.signed_in("dana").await.reads(&page).await, "please refund");

    let mut reader = story.signed_in("reader").await;
    for address in [page, format!("/runs/{run}"), format!("/conversations/{run}")] {
        assert_has(&reader.reads(&address).await, "please refund order 1042");
    }
    for address in [format!("/runs/{other_run}"), format!("/conversations/{other_run}")] {
        assert_eq!(reader.get(&address).await.status, 404);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_role_that_is_limited_to_one_agent_neither_sees_nor_decides_nor_stops_anothers_work() {
    let story = plan().email().set("people.limited", "email = 'limited@example.com'").start([]).await;
    let foreign = story.park_refund().await;
    story.model.will([refunds("77")]);
    let own = approval_of(
        &story.api("shop").post("/v1/agents/sales/messages", json!({ "session": "s", "text": "sell" })).await.ok(),
    );
    assert_has(&story.smtp.next_for("limited").await.text, "sales wants to use refund");
    story.reject(&foreign, "no").await;
    let (run, waiting) = (text(&story.approval(&foreign).await["run_id"]), story.park(refunds("1043")).await);

    let mut limited = story.signed_in("limited").await;
    for page in [
        "/",
        "/approvals",
        "/approvals?person=robin",
        "/approvals/export",
        "/runs",
        "/runs?agent=support",
        "/runs?session=robin",
        "/conversations",
        "/agents",
        "/charts",
    ] {
        let shown = limited.open(page).await.replace("agent=support", "");
        assert!(!shown.contains("support") && !shown.contains("1042"), "{page}: {shown}");
    }
    assert_has(&limited.open("/").await, &own);
    for page in [
        format!("/approvals/{foreign}"),
        format!("/runs/{run}"),
        format!("/runs?beside={run}"),
        "/agents/support/chat".into(),
    ] {
        assert_eq!(limited.get(&page).await.status, 404, "{page}");
    }
    for action in ["takeover", "reset", "erasure"] {
        assert_eq!(limited.submit(&format!("/conversations/{run}/{action}"), &[]).await.status, 404);
    }
    let api = story.api("limited");
    assert_has(&api.decide(&waiting, "approve").await.problem(403), "not a reviewer");
    for (switch, status) in
        [("agent/support", 403), ("tool/refund", 403), ("tool/find_order", 403), ("agent/sales", 200)]
    {
        assert_eq!(
            Answer::to(api.request(Method::PUT, &format!("/v1/pauses/{switch}"))).await.status,
            status,
            "{switch}"
        );
    }
    story.settle().await;
    assert!(story.smtp.mails.take_all().iter().all(|mail| mail.recipients == ["dana@example.com"]));
    story.finish().await;
}

#[tokio::test]
async fn an_auditor_with_a_duty_or_a_review_with_nobody_left_is_a_mistake() {
    let mut mistakes = Vec::new();
    for plan in [
        plan().set("people.dana", "role = 'auditor'"),
        plan().set("people.dana", "agents = ['suport']"),
        plan().edit(r#"reviewers = ["finance"]"#, "reviewers = ['limited']"),
    ] {
        mistakes.push(plan.mistakes().await);
    }
    insta::assert_snapshot!(mistakes.join("\n"), @r"
    people.dana.role: an auditor only reads, but dana is a reviewer of finance. Change one or the other.
    people.dana.agents: there is no agent that users talk to, named `suport`. Did you mean `support`?
    reviews.finance.reviewers: too few of these have support among their `agents`. Add it to one of them.
    ");
}

#[tokio::test]
async fn a_vote_shows_its_voter_no_request_of_another_review() {
    let note = "kind = 'note'\nreview = 'legal'";
    let story = plan().tool("remember", note).section("[reviews.legal]\nreviewers = ['sam']").start([]).await;
    story.model.will([calls_all(&[
        ("refund", json!({ "order_id": "1042", "amount": 5 })),
        ("remember", json!({ "note": "private" })),
    ])]);
    let run = story.api("shop").send("robin", "both, please").await;
    let voted = story.api("dana").decide(&approval_of(&run), "reject").await.ok();
    assert_eq!((items(&run["approvals"]).len(), items(&voted["run"]["approvals"]).len()), (2, 1));
    assert_lacks(&voted.to_string(), "remember");
    story.finish().await;
}

#[tokio::test]
async fn a_sub_agents_failure_is_for_the_admins_of_the_agent_that_called_it() {
    let plan =
        plan().person("desk", "role = 'admin'\nagents = ['support']").tool("ask", "kind = 'agent'\nagent = 'sales'");
    let fails = Turn::Fails(400, json!({ "message": "private" }));
    let story = plan.start([calls("ask", json!({ "task": "Sell." })), fails, says("Sorry.")]).await;
    story.api("shop").send("robin", "hi").await;
    assert_has(&story.signed_in("desk").await.reads("/attention").await, "private");
    assert_lacks(&story.signed_in("limited").await.reads("/attention").await, "private");
    story.finish().await;
}
