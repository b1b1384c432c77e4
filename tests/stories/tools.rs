//! The tool kinds `http` and `sql`.

use crate::support::*;
use insta::assert_snapshot;

const ORDERS: &str = "
CREATE TABLE orders (id TEXT, customer TEXT, total NUMERIC, refunded NUMERIC DEFAULT 0 CHECK (refunded <= total), note BLOB);
INSERT INTO orders VALUES ('1042', 'shop:alice', 49.5, 0, NULL), ('7', 'shop:bob', 9007199254740993, 0, x'00ff');";

fn sql(statement: &str, rest: &str) -> String {
    format!("kind = 'sql'\ndatabase = 'sqlite://orders.db'\nsetup = 'orders.sql'\nstatement = \"{statement}\"\n{rest}")
}

/// A story with the tools `my_order` and `pay_back`, both bound to the user, and any others.
async fn shop_in_sqlite(others: &[(&str, String)]) -> (Story, Database) {
    let own = "params.id = \"{{ $fromAI('id') }}\"\nparams.customer = '{{ $user.id }}'";
    let find = sql(
        "SELECT * FROM orders WHERE id = :id AND customer = :customer -- not ':this'",
        &format!("effect = 'read'\n{own}"),
    );
    let amount = "params.amount = \"{{ $fromAI('amount', '', 'number') }}\"";
    let pay = sql(
        "UPDATE orders SET refunded = refunded + :amount WHERE id = :id AND customer = :customer;",
        &format!("review = 'finance'\n{own}\n{amount}"),
    );
    let plan = Story::plan().file("orders.sql", ORDERS).tool("my_order", &find).tool("pay_back", &pay);
    let story = others.iter().fold(plan, |plan, (name, tool)| plan.tool(name, tool)).start([]).await;
    let orders = Database::sqlite(&story.folder.path().join("orders.db"));
    (story, orders)
}

#[tokio::test]
async fn bob_learns_nothing_of_alices_order_and_cannot_have_it_refunded() {
    let (story, orders) = shop_in_sqlite(&[]).await;
    assert_has(&story.result_of("alice", calls("my_order", json!({ "id": "1042" }))).await, "49.5");
    for id in ["1042", "1042' OR '1'='1"] {
        assert_eq!(story.result_of("bob", calls("my_order", json!({ "id": id }))).await, "[]");
    }

    let as_alice = calls("pay_back", json!({ "id": "1042", "amount": 5, "customer": "shop:alice" }));
    assert_has(&story.result_of("bob", as_alice).await, "`customer` is not an argument that you can set");
    // All that he can ask for is a refund of an order of his own by that number, even if a reviewer agrees.
    let as_himself = calls("pay_back", json!({ "id": "1042", "amount": 5 }));
    assert_eq!(story.approved_result_of("bob", as_himself).await, "FAILED: no row matched, so nothing was changed");
    assert_eq!(story.approvals().await[0]["tool"]["fixed"], json!({ "customer": "shop:bob" }));
    assert_eq!(orders.count("orders WHERE refunded > 0").await, 0);
    story.finish().await;
}

#[tokio::test]
async fn a_statement_changes_its_row_or_fails_whole() {
    let (story, orders) = shop_in_sqlite(&[]).await;
    let pay = |amount: f64| calls("pay_back", json!({ "id": "1042", "amount": amount }));
    assert_eq!(story.approved_result_of("alice", pay(20.25)).await, r#"{"rows_changed":1,"rows":[]}"#);
    assert_has(&story.approved_result_of("alice", pay(30.0)).await, "CHECK constraint failed");
    assert_eq!(orders.count("orders WHERE refunded = 20.25").await, 1);
    assert_snapshot!(
        story.result_of("bob", calls("my_order", json!({ "id": "7" }))).await,
        @r#"[{"id":"7","customer":"shop:bob","total":9007199254740993,"refunded":0,"note":"00ff"}]"#
    );
    story.finish().await;
}

#[tokio::test]
async fn what_a_trigger_logs_is_not_counted_as_a_change_unless_it_is_a_views() {
    let steps = [
        ("CREATE TABLE log (id)", r#"{"rows":[]}"#),
        (
            "INSERT OR IGNORE INTO orders (total, refunded) VALUES (1, 5)",
            "FAILED: no row matched, so nothing was changed",
        ),
        ("INSERT INTO shown VALUES (1e999)", r#"{"rows_changed":1,"rows":[]}"#),
        ("DELETE FROM log RETURNING id", r#"{"rows_changed":1,"rows":[{"id":"inf"}]}"#),
    ];
    let steps = Vec::from_iter(steps.into_iter().zip(["a", "b", "c", "d"]));
    let tools = Vec::from_iter(
        steps.iter().map(|((statement, _), name)| (*name, sql(statement, "review = 'none'\noverlaps = ['pay_back']"))),
    );
    let (story, orders) = shop_in_sqlite(&tools).await;
    orders.texts("CREATE TRIGGER logs BEFORE INSERT ON orders BEGIN INSERT INTO log VALUES (1); END").await;
    orders.texts("CREATE VIEW shown AS SELECT 1 AS id").await;
    orders.texts("CREATE TRIGGER shows INSTEAD OF INSERT ON shown BEGIN INSERT INTO log VALUES (new.id); END").await;
    for ((_, result), name) in steps {
        assert_eq!(story.result_of(name, calls_raw(name, "")).await, result);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_password_that_would_be_read_as_the_name_of_a_database_is_refused() {
    let tool =
        "kind = 'sql'\ndatabase = 'postgres://shop:/Xk9s@127.0.0.1/shop'\nstatement = 'SELECT 1'\neffect = 'read'";
    assert_has(&Story::plan().tool("find", tool).mistakes().await, "Percent-encode");
}

#[tokio::test]
async fn a_reading_tool_cannot_write_run_for_ever_or_return_without_limit() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT";
    let tools = [
        ("sneaky", sql("DELETE FROM orders", "effect = 'read'")),
        ("slow", sql(&format!("{endless} count(*) FROM n"), "effect = 'read'\ntimeout = '50ms'")),
        ("huge", sql(&format!("{endless} i, hex(zeroblob(500)) FROM n"), "effect = 'read'")),
    ];
    let (story, orders) = shop_in_sqlite(&tools).await;
    assert_has(&story.result_of("a", calls_raw("sneaky", "")).await, "attempt to write a readonly database");
    assert_eq!(orders.count("orders").await, 2);
    assert_eq!(story.result_of("b", calls_raw("slow", "")).await, "FAILED: it took longer than 50ms");
    assert!(story.result_of("c", calls_raw("huge", "")).await.ends_with("[The result was cut at 100000 characters.]"));
    story.finish().await;
}

#[tokio::test]
async fn the_model_fills_values_and_never_the_structure_of_a_request() {
    let tool = r#"kind = "http"
        url = "${WORLD}/shop/items/{{ $fromAI('id') }}/stock?fixed=1"
        query = { q = "{{ $fromAI('q', '', 'json', null) }}", limit = "{{ $fromAI('limit', '', 'number', 10) }}" }
        headers = { X-Note = "{{ $fromAI('note', '', 'string', 'none') }}" }"#;
    let story = Story::plan().tool("stock", tool).start([]).await;

    story.result_of("a", calls("stock", json!({ "id": "../../admin?x=1#", "q": ["a&limit=9", "é"] }))).await;
    let sent = story.shop.requests.next().await;
    assert_eq!(sent.line, "GET /items/..%2F..%2Fadmin%3Fx%3D1%23/stock?fixed=1&q=a%26limit%3D9&q=%C3%A9&limit=10");
    assert_eq!(sent.headers["x-note"], "none");

    for id in ["..", ".", ""] {
        assert_has(
            &story.result_of("b", calls("stock", json!({ "id": id }))).await,
            "nothing ran: a value in the address",
        );
    }
    assert_has(
        &story.result_of("c", calls("stock", json!({ "id": "1", "note": "a\r\nX-Admin: 1" }))).await,
        "nothing ran: the header X-Note",
    );
    story.finish().await;
}

#[tokio::test]
async fn a_missing_context_value_refuses_the_call() {
    let story = Story::plan().edit("query = { ", "query = { tenant = '{{ $context.tenant }}', ").start([]).await;
    for context in [json!({}), json!({ "tenant": null }), json!({ "tenant": "acme" })] {
        story.model.will([calls("find_order", json!({ "order_id": "1" })), says("Noted.")]);
        story
            .api("shop")
            .post("/v1/agents/support/messages", json!({ "session": "s", "text": "go", "context": context }))
            .await
            .ok();
        assert_eq!(story.model.last_result().contains("$context.tenant is not set"), context["tenant"].is_null());
    }
    assert_eq!(story.shop.requests.next().await.line, "GET /orders/1?tenant=acme&customer=shop%2Fsession%3As");
    story.finish().await;
}

#[tokio::test]
async fn a_write_is_failed_only_if_it_certainly_had_no_effect() {
    let story = Story::plan().set("tools.refund", "timeout = '2s'").start([]).await;
    let replies = [
        (
            Reply::With(422, "Already refunded".into()),
            "failed",
            "FAILED: HTTP 422 Unprocessable Entity. Already refunded",
        ),
        (Reply::With(307, String::new()), "failed", "FAILED: HTTP 307"),
        (Reply::With(303, String::new()), "unknown", "(HTTP 303 See Other.)"),
        (Reply::With(502, "Bad gateway".into()), "unknown", "(HTTP 502 Bad Gateway. Bad gateway)"),
        (Reply::Held(Hold::default()), "unknown", "(no answer within 2s)"),
        (Reply::With(204, String::new()), "succeeded", "HTTP 204 No Content."),
    ];
    for (reply, state, told) in replies {
        story.shop.replies.push(reply);
        assert_has(&story.approved_result_of("robin", refunds("1")).await, told);
        assert_eq!(story.approvals().await[0]["call"]["state"], state);
        assert_eq!(story.shop.requests.take_all().len(), 1);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_target_that_cannot_be_reached_has_failed() {
    // Bound but not listening, so the port stays ours and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let story = Story::plan()
        .edit("${WORLD}/shop/refunds", &format!("http://{}/", closed.local_addr().unwrap()))
        .start([])
        .await;
    assert_has(&story.approved_result_of("robin", refunds("1")).await, "FAILED: could not connect");
    story.finish().await;
}

#[tokio::test]
async fn an_idempotent_tool_is_tried_three_times_and_a_later_refusal_does_not_make_it_certain() {
    let story = Story::plan().set("tools.refund", "idempotent = true").start([]).await;
    for (statuses, state) in [(&[500, 200][..], "succeeded"), (&[500, 500, 500], "unknown"), (&[500, 409], "unknown")] {
        statuses.iter().for_each(|&status| story.shop.replies.push(Reply::With(status, String::new())));
        story.approved_result_of("robin", refunds("1")).await;
        assert_eq!(story.approvals().await[0]["call"]["state"], state);
        assert_eq!(story.shop.requests.take_all().len(), statuses.len());
    }
    story.finish().await;
}

#[tokio::test]
async fn the_model_cannot_repeat_an_unreviewed_write_whose_outcome_is_unknown_and_the_admins_hear_of_it() {
    let plan = Story::plan()
        .email()
        .edit("review = \"finance\"", "review = \"none\"")
        .set("people.admin", "email = 'admin@example.com'");
    let story = plan.start([refunds("1"), refunds("1"), says("A person will check.")]).await;
    story.shop.replies.push(Reply::With(500, String::new()));
    story.api("shop").send("robin", "go").await;
    story.shop.requests.next().await;
    assert_eq!(story.smtp.next_for("admin").await.header("Subject"), "Check refund: its outcome is unknown.");
    story.finish().await;
}

#[tokio::test]
async fn the_deepest_argument_can_be_stored_inside_a_nested_body() {
    let story = Story::plan().set("tools.refund.body", "a.b.c = \"{{ $fromAI('meta', '', 'json') }}\"").start([]).await;
    let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    let call =
        |levels| calls_raw("refund", &format!(r#"{{"order_id": "1", "amount": 1, "meta": {}}}"#, nested(levels)));
    assert_has(&story.result_of("robin", call(32)).await, "nested too deeply");
    story.approved_result_of("robin", call(31)).await;
    assert_has(&story.shop.requests.next().await.body, &nested(31));
    story.finish().await;
}

#[tokio::test]
async fn the_models_own_query_can_only_read_its_one_file() {
    let tool = "kind = 'sql'\ndatabase = 'sqlite://log.db'\nsetup = 'log.sql'\nquery = \"{{ $fromAI('sql') }}\"";
    let plan = Story::plan().file("log.sql", "CREATE TABLE log (line); INSERT INTO log VALUES ('kept');");
    let story = plan.tool("ask", tool).killable().start([]).await;
    for (sql, result) in [
        ("WITH l AS (SELECT line FROM log) SELECT * FROM l; ", r#"[{"line":"kept"}]"#),
        ("SELECT word FROM log", "FAILED: no such column: word"),
        ("DELETE FROM log", "FAILED"),
        ("SELECT 1); DELETE FROM log; SELECT (1", "write one query"),
        ("ATTACH 'countersign.db' AS own", "FAILED"),
        ("VACUUM INTO 'copy.db'", "FAILED"),
        ("PRAGMA hard_heap_limit = 1", "FAILED"),
        ("SELECT length(randomblob(900000000))", "FAILED"),
    ] {
        assert_has(&story.result_of("robin", calls("ask", json!({ "sql": sql }))).await, result);
    }
    assert_eq!(Database::sqlite(&story.folder.path().join("log.db")).count("log").await, 1);
    assert!(!story.folder.path().join("copy.db").exists());
    story.finish().await;
}
