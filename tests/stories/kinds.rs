//! What holds for every kind of tool, and the small kinds that need no target.

use crate::support::*;

#[tokio::test]
async fn no_kind_does_anything_after_a_rejection_or_a_time_out() {
    let sql = "kind = 'sql'\ndatabase = 'sqlite://log.db'\nsetup = 'log.sql'\nstatement = 'INSERT INTO log VALUES (1)'";
    let (shop, none) = ("'${WORLD}/shop/'", json!({}));
    let kinds = [
        (format!("kind = 'http'\nmethod = 'POST'\nurl = {shop}\ncredential = 'shop'"), "act", none.clone(), true),
        (sql.into(), "act", none.clone(), true),
        (format!("kind = 'clickhouse'\nurl = {shop}\nstatement = 'TRUNCATE log'"), "act", none.clone(), true),
        (
            "kind = 'email'\nchannel = 'mail'\nto = 'a@example.com'\nsubject = 'a'\ntext = 'a'".into(),
            "act",
            none.clone(),
            true,
        ),
        ("kind = 'message'\nchannel = 'bot'\nto = 1001\ntext = 'a'".into(), "act", none.clone(), true),
        ("kind = 'mcp'\nurl = 'MCP'\ncredential = 'mcp'".into(), "act_close_issue", json!({ "owner": "a" }), true),
        (
            format!("kind = 'openapi'\nspec = 'pets.yaml'\nbase_url = {shop}"),
            "act_addPet",
            json!({ "owner": "a", "name": "b" }),
            true,
        ),
        (
            format!(
                "kind = 'catalogue'\nname = 'google-sheets'\ncredential = 'shop'\nbase_url = {shop}\nwith = {{ spreadsheet = 'a', sheet = 'b' }}"
            ),
            "act_append_row",
            json!({ "cells": [] }),
            true,
        ),
        ("kind = 'workflow'\nsteps = [{ call = 'find_order', with.order_id = '1' }]".into(), "act", none.clone(), true),
        ("kind = 'knowledge'\nfolder = 'empty'\nembeddings = 'ranker'".into(), "act", json!({ "query": "a" }), true),
        ("kind = 'note'".into(), "act", json!({ "note": "Likes tea." }), true),
        ("kind = 'agent'\nagent = 'helper'".into(), "act", json!({ "task": "Help." }), true),
        ("kind = 'calculator'".into(), "act", json!({ "expression": "1 + 1" }), false),
        ("kind = 'datetime'\nzone = 'UTC'".into(), "act", none, false),
        ("kind = 'think'".into(), "act", json!({ "thought": "Hm." }), false),
    ];
    for (kind, tool, arguments, has_target) in kinds {
        let (authority, mcp, ranker) = (Authority::start().await, Mcp::start().await, Ranker::start().await);
        let plan = Story::plan().telegram().email().edit("{ channel = 'mail' },", "");
        let plan = plan
            .file("log.sql", "CREATE TABLE log (line);")
            .file("empty/.keep", "")
            .file("pets.yaml", include_str!("../../examples/pets.yaml"));
        let plan = plan.section(&format!(
            "[agents.helper]\nmodel = 'main'\n[credentials.mcp]\nkind = 'bearer'\ntoken = '{MCP_TOKEN}'\n{}\n[credentials.shop]\n{}",
            ranker.model(),
            authority.credential()
        ));
        let story = plan.tool("act", &format!("{}\nreview = 'finance'", kind.replace("MCP", &mcp.url))).start([]).await;
        let reached = async || {
            let log = story.folder.path().join("log.db");
            let logged = if log.exists() { Database::sqlite(&log).count("log").await } else { 0 };
            let stored =
                story.database.count("runs WHERE input LIKE '%Help.%'").await + story.database.count("notes").await;
            let sent = [
                story.shop.requests.take_all().len(),
                story.smtp.mails.take_all().len(),
                story.telegram.messages.take_all().len(),
            ];
            (logged + stored) as usize
                + sent.iter().sum::<usize>()
                + mcp.calls.take_all().len()
                + ranker.embedded.take_all().len()
        };
        let attempts = async || story.database.count("calls WHERE attempts > 0 AND approval_id IS NOT NULL").await;
        story.reject(&story.park(calls(tool, arguments.clone())).await, "no").await;
        story.model.will([calls(tool, arguments.clone()), says("Nobody answered.")]);
        approval_of(&story.api("shop").send("kim", "go").await);
        story.pass(PAST_THE_DEADLINE).await;
        assert_has(&story.model.last_result(), "TIMED_OUT");
        assert_eq!((reached().await, attempts().await, authority.issued()), (0, 0, 0), "{kind}");

        // An approval does leave a trace.
        story.model.will([calls(tool, arguments)].into_iter().chain(kind.contains("helper").then(|| says("Helped."))));
        story.model.will([says("Done.")]);
        story.api("dana").decide(&approval_of(&story.api("shop").send("sam", "go").await), "approve").await.ok();
        assert_eq!((reached().await, attempts().await), (has_target.into(), 1), "{kind}");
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
