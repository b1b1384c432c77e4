//! Backups, and moving to another database. On PostgreSQL, all of them cross between the two.

use crate::support::*;
use futures_util::future::join_all;

/// Returns the old one.
async fn switch_database(story: &mut Story) -> Database {
    let folder = story.folder.path().join("new");
    std::fs::create_dir(&folder).unwrap();
    let new = Database::create(&folder).await;
    story.edit_config("${STORY_DATABASE}", &new.url);
    std::mem::replace(&mut story.database, new)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_taken_under_load_is_whole_and_is_restored_with_the_agents_paused() {
    let mut story = Story::plan().start([]).await;
    let id = story.park(refunds("nul \0 é")).await;
    story.model.will(vec![refunds("1"); 60]);
    let shop = story.api("shop");
    let load = join_all((0..3).map(async |lane| {
        for number in 0..20 {
            shop.send(&format!("{lane} {number}"), "refund").await;
        }
    }));
    let (backup, _) = tokio::join!(story.command(&["backup", "copy.db"]), load);
    assert_eq!((backup.status, backup.stdout.as_str()), (0, "copy.db\n"), "{}", backup.stderr);
    assert_has(&story.command(&["backup", "copy.db"]).await.stderr, "a backup replaces nothing");
    let copy = Database::sqlite(&story.folder.path().join("copy.db"));
    let approvals = copy.count("approvals").await;
    assert_eq!(
        [
            copy.count("calls").await,
            copy.count("events WHERE kind = 'requested'").await,
            copy.count("runs WHERE status = 'waiting'").await
        ],
        [approvals; 3]
    );

    story.stop().await;
    assert_has(&story.command(&["restore", "copy.db"]).await.stderr, "has been used");
    switch_database(&mut story).await;
    assert_has(&story.command(&["restore", "config.toml"]).await.stderr, "no SQLite file");
    assert_has(&story.command(&["move", "copy.db"]).await.stderr, "is a backup");
    assert_has(&story.command(&["restore", "copy.db"]).await.stdout, "countersign resume agent support");
    story.start_again().await;
    story.pass(A_WHILE).await;
    assert_has(&story.api("dana").decide(&id, "approve").await.problem(409), "paused");
    story.command(&["resume", "agent", "support"]).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "nul \0 é");
    story.finish().await;
}

#[tokio::test]
async fn after_a_move_the_cards_sessions_and_memory_work_and_the_old_file_is_not_served() {
    let mut story = Story::plan().slack().start([]).await;
    story.stop().await;
    story.edit_config("${STORY_DATABASE}", "sqlite://old.db");
    story.database = Database::sqlite(&story.folder.path().join("old.db"));
    story.start_again().await;
    story.attempt("robin", says("Hello.")).await;
    story.model.script.pop();
    let (id, card) = (story.park_refund().await, story.slack.posts.next().await);
    let mut dana = story.signed_in("dana").await;
    story.settle().await;

    story.edit_config("sqlite://old.db", "${STORY_DATABASE}");
    let old = switch_database(&mut story).await;
    assert_has(&story.command(&["move", "old.db"]).await.stderr, "already serving");
    story.stop().await;
    assert_has(&story.command(&["move", "old.db"]).await.stdout, "The audit log is intact.");
    for table in old
        .texts("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('events', 'settings', 'leads')")
        .await
    {
        assert_eq!(story.database.count(&table).await, old.count(&table).await, "{table}");
    }

    story.start_again().await;
    story.model.will([says("Done.")]);
    story.click(&card, "U0DANA", "Approve").await;
    story.slack.updated(&card, "Approved").await;
    story.settle().await;
    assert_has(&story.model.last_request().transcript(), "assistant: Hello.");
    dana.url.clone_from(&story.url);
    assert_has(&dana.reads(&format!("/approvals/{id}")).await, "Approved by dana");
    story.shop.requests.next().await;

    assert_has(&story.command(&["move", "old.db"]).await.stderr, "has been moved before");
    story.edit_config(&story.database.url, "sqlite://old.db");
    for command in ["serve", "backup"] {
        assert_has(&story.command(&[command]).await.stderr, "has been moved to another");
    }
    story.finish().await;
}

#[tokio::test]
async fn what_a_backup_has_as_about_to_happen_does_not_happen_again_however_the_file_is_used() {
    for is_restored in [true, false] {
        let mut story = Story::plan().start([]).await;
        let id = story.park_refund().await;
        story.stop().await;
        story.command(&["approvals", "approve", &id, "--as", "dana"]).await;
        story.command(&["backup", "copy.db"]).await;
        story.model.will([says("Done.")]);
        story.start_again().await;
        story.shop.requests.next().await;
        story.settle().await;
        story.stop().await;

        if is_restored {
            switch_database(&mut story).await;
            story.command(&["restore", "copy.db"]).await;
            story.command(&["resume", "agent", "support"]).await;
        } else {
            story.edit_config("${STORY_DATABASE}", "sqlite://copy.db");
            story.database = Database::sqlite(&story.folder.path().join("copy.db"));
        }
        story.start_again().await;
        story.settle().await;
        assert_eq!(story.approval(&id).await["call"]["state"], "unknown");
        assert_has(&text(&story.run_of(&id).await["error"]), "unfinished in the backup");
        story.finish().await;
    }
}

#[tokio::test]
async fn a_file_that_is_refused_is_left_as_it_was() {
    let story = Story::plan().start([]).await;
    let file = story.folder.path().join("shop.db");
    Database { url: format!("sqlite://{}?mode=rwc", file.display()) }.texts("CREATE TABLE orders (id)").await;
    let before = std::fs::read(&file).unwrap();
    for (name, cause) in
        [("shop.db", "it is not a Countersign database"), (".", "directory"), ("none.db", "No such file")]
    {
        let refused = story.command(&["restore", name]).await;
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, cause);
    }
    assert!(std::fs::read(&file).unwrap() == before);
    story.finish().await;
}
