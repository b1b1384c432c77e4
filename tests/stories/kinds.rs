//! What holds for every kind of tool, and the small kinds that need no target.

use crate::support::*;

#[tokio::test]
async fn no_kind_does_anything_after_a_rejection_or_a_time_out() {
    let sql = "kind = 'sql'\ndatabase = 'sqlite://log.db'\nsetup = 'log.sql'\nstatement = 'INSERT INTO log VALUES (1)'";
    let kinds = [
        ("kind = 'http'\nmethod = 'POST'\nurl = '${WORLD}/shop/'\ncredential = 'shop'", json!({}), true),
        (sql, json!({}), true),
        ("kind = 'note'", json!({ "note": "Likes tea." }), true),
        ("kind = 'agent'\nagent = 'helper'", json!({ "task": "Help." }), true),
        ("kind = 'calculator'", json!({ "expression": "1 + 1" }), false),
        ("kind = 'datetime'\nzone = 'UTC'", json!({}), false),
        ("kind = 'think'", json!({ "thought": "Hm." }), false),
    ];
    for (kind, arguments, has_target) in kinds {
        let authority = Authority::start().await;
        let plan = Story::plan().file("log.sql", "CREATE TABLE log (line);").section("[agents.helper]\nmodel = 'main'");
        let plan = plan.section(&format!("[credentials.shop]\n{}", authority.credential()));
        let story = plan.tool("act", &format!("{kind}\nreview = 'finance'")).start([]).await;
        let traces = async || {
            let log = story.folder.path().join("log.db");
            let logged = if log.exists() { Database::sqlite(&log).count("log").await } else { 0 };
            let tasks = story.database.count("runs WHERE input LIKE '%Help.%'").await;
            let attempts = story.database.count("calls WHERE attempts > 0").await;
            [logged, tasks, story.database.count("notes").await, authority.issued().into(), attempts]
        };
        story.reject(&story.park(calls("act", arguments.clone())).await, "no").await;
        story.model.will([calls("act", arguments.clone()), says("Nobody answered.")]);
        approval_of(&story.api("shop").send("kim", "go").await);
        story.pass(PAST_THE_DEADLINE).await;
        assert_has(&story.model.last_result(), "TIMED_OUT");
        assert_eq!((traces().await, story.shop.requests.take_all().len()), ([0; 5], 0), "{kind}");

        // An approval does leave a trace.
        story.model.will([calls("act", arguments)].into_iter().chain(kind.contains("helper").then(|| says("Helped."))));
        story.model.will([says("Done.")]);
        story.api("dana").decide(&approval_of(&story.api("shop").send("sam", "go").await), "approve").await.ok();
        let [at_targets @ .., attempts] = traces().await;
        assert_eq!((at_targets.iter().sum::<i64>(), attempts), (has_target.into(), 1), "{kind}");
        story.shop.requests.take_all();
        story.finish().await;
    }
}

#[tokio::test]
async fn the_model_calculates_tells_the_time_and_thinks_without_a_review() {
    let plan = Story::plan().tool("sum", "kind = 'calculator'").tool("think", "kind = 'think'");
    let story = plan.tool("clock", "kind = 'datetime'\nzone = 'Asia/Kolkata'").start([]).await;
    story.pass_until("2080-01-08T20:00:30Z").await;
    for (tool, arguments, result) in [
        ("sum", json!({ "expression": "0.1 + 0.2" }), "0.3"),
        ("sum", json!({ "expression": "1,5 * 2" }), "`,` cannot be used"),
        ("clock", json!({}), r#"{"time":"2080-01-09T01:30:"#),
        ("clock", json!({ "time": "tomorrow" }), "`tomorrow` is no time"),
        ("think", json!({ "thought": "First the order." }), "Noted."),
    ] {
        assert_has(&story.result_of("robin", calls(tool, arguments)).await, result);
    }
    story.finish().await;
}
