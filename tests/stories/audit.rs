//! The audit log proves what happened, and shows it if someone has tampered with it.

use crate::support::*;
use countersign::domain::sha256;
use futures_util::future::join_all;

/// Robin's refund is approved and Alex's is rejected.
async fn with_history() -> Story {
    let story = Story::plan().start([]).await;
    let id = story.park(refunds("=HYPERLINK(\"x\");@Zoë")).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    story.shop.requests.next().await;
    story.reject(&approval_of(&story.attempt("alex", refunds("7")).await), "Alex is a known cheat").await;
    story
}

async fn events(story: &Story, options: &[&str]) -> Vec<Value> {
    story
        .command(&[&["audit", "export"], options].concat())
        .await
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

/// As docs/audit.md describes it.
fn hash_of(event: &Value, previous: &Value) -> String {
    let fields =
        ["chain", "position", "at", "subject", "kind", "actor", "detail", "values_hash"].map(|name| &event[name]);
    sha256(json!([&[previous][..], &fields].concat()).to_string())
}

#[tokio::test]
async fn verify_finds_an_event_that_was_altered_removed_reordered_or_added() {
    let tamperings: [(&[&str], _); 7] = [
        (&["UPDATE events SET actor = 'lee' WHERE position = 3"], "event 3 was altered or moved"),
        (&["DELETE FROM events WHERE position IN (4, 5)"], "events 4 to 5 were removed"),
        (&["DELETE FROM events WHERE position = 10"], "event 10 was removed"),
        (
            &[
                "UPDATE events SET position = -position WHERE position IN (4, 5)",
                "UPDATE events SET position = 9 + position WHERE position < 0",
            ],
            "event 4 was altered or moved",
        ),
        (
            &[
                "INSERT INTO events SELECT 'new', 1, at, subject, kind, actor, detail, NULL, hash FROM events WHERE position = 3",
            ],
            "Chain new",
        ),
        (&["UPDATE event_values SET content = replace(content, '49.5', '4.95')"], "the values of event 2 were altered"),
        (&["DELETE FROM event_values WHERE position = 2"], "no erasure records that"),
    ];
    for (statements, finding) in tamperings {
        let story = with_history().await;
        assert_eq!(
            story.command(&["audit", "verify"]).await.stdout,
            "The audit log is intact. Events: 10, of which 0 had values erased.\n"
        );
        for statement in statements {
            story.database.texts(statement).await;
        }
        let verified = story.command(&["audit", "verify"]).await;
        assert_eq!((verified.status, story.command(&["audit", "checkpoint"]).await.status), (1, 1), "{finding}");
        assert_has(&verified.stdout, finding);
        story.finish().await;
    }
}

#[tokio::test]
async fn a_checkpoint_finds_a_log_that_was_cut_short_or_rewritten_with_care() {
    let story = with_history().await;
    let checkpoint = story.command(&["audit", "checkpoint"]).await.stdout;
    std::fs::write(story.folder.path().join("saved.json"), format!("\u{feff}{}", checkpoint.replace('\n', "\r\n")))
        .unwrap();
    let verify = async || story.command(&["audit", "verify", "--checkpoint", "saved.json"]).await;
    story.park(refunds("8")).await;
    assert_eq!(verify().await.status, 0);

    story.database.texts("DELETE FROM event_values WHERE position > 6").await;
    story.database.texts("DELETE FROM events WHERE position > 6").await;
    story
        .database
        .texts("UPDATE event_chains SET length = 6, hash = (SELECT hash FROM events WHERE position = 6)")
        .await;
    assert_eq!(story.command(&["audit", "verify"]).await.status, 0);
    assert_has(&verify().await.stdout, "it was cut short: the checkpoint saw 10 events, and there are 6");

    story.reject(&story.park(refunds("9")).await, "").await;
    assert_has(&verify().await.stdout, "up to event 10, it is not what the checkpoint saw");
    assert_eq!(story.command(&["audit", "verify", "--checkpoint", "config.toml"]).await.status, 2);
    story.finish().await;
}

#[tokio::test]
async fn erasing_a_user_leaves_the_chain_and_everyone_else_whole() {
    let story = with_history().await;
    let before = story.command(&["audit", "checkpoint"]).await.stdout;
    std::fs::write(story.folder.path().join("saved.json"), before).unwrap();
    assert_eq!(story.command(&["audit", "erase", "shop:alex"]).await.stdout, "Erased the values of 2 events.\n");
    assert_has(
        &story.command(&["audit", "verify", "--checkpoint", "saved.json"]).await.stdout,
        "intact, and it has all",
    );

    let log = story.command(&["audit", "export"]).await.stdout;
    assert_lacks(&log.to_lowercase(), "alex");
    assert_has(&log, "shop:robin");
    assert_has(log.lines().last().unwrap(), r#""kind":"erased","actor":"admin""#);
    story.finish().await;
}

#[tokio::test]
async fn an_export_can_be_checked_without_countersign_and_opened_in_a_spreadsheet() {
    let story = with_history().await;
    let (all, mut previous) = (events(&story, &[]).await, json!(""));
    for event in &all {
        assert_eq!(event["hash"], hash_of(event, &previous));
        assert_eq!(event["values_hash"], json!(event["values"].as_str().map(sha256)));
        previous = event["hash"].clone();
    }
    assert_eq!(events(&story, &["--since", &text(&all[2]["at"]), "--until", &text(&all[5]["at"])]).await, all[2..5]);
    assert_eq!(events(&story, &["--until", &text(&all[9]["at"])[..10]]).await, all);

    let sheet = story.command(&["audit", "export", "--format", "csv"]).await.stdout;
    let rows: Vec<_> = csv::Reader::from_reader(sheet.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(sheet.starts_with("\u{feff}\"at\",\"kind\"") && rows.len() == all.len());
    assert_has(&rows[1][5], r#""order_id":"=HYPERLINK(\"x\");'@Zoë""#);
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_verifies_while_many_write_at_once() {
    let story = Story::plan().start((0..40).map(|order| refunds(&order.to_string()))).await;
    let (users, shop) = (Vec::from_iter((0..40).map(|user| user.to_string())), story.api("shop"));
    let (_, meanwhile) =
        tokio::join!(join_all(users.iter().map(|user| shop.send(user, "go"))), story.command(&["audit", "verify"]));
    assert_eq!(meanwhile.status, 0, "{}", meanwhile.stdout);
    assert_has(&story.command(&["audit", "verify"]).await.stdout, "intact. Events: 41,");
    assert_eq!(events(&story, &[]).await.len(), 41);
    story.finish().await;
}
