//! The command line.

use crate::support::*;
use insta::assert_snapshot;

#[tokio::test]
async fn init_writes_a_valid_starter_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str]| countersign(folder.path(), arguments, "").await;
    let without_config = run(&[]).await;
    assert_eq!(without_config.status, 2);
    assert_has(&without_config.stderr, "Run `countersign init`");

    assert_eq!(run(&["init", "my shop"]).await.status, 0);
    assert_snapshot!(run(&["--config", "my shop/config.toml", "check"]).await.stdout, @r"
    Agent support, on the model main
      list_orders  read   runs unreviewed
      find_order   read   runs unreviewed
      refund       write  needs the review refunds
    Review refunds: 1 of owner, within 4h
    The config is valid.
    ");
    std::fs::write(folder.path().join("my shop/config.toml"), "mine").unwrap();
    assert_eq!(run(&["init", "my shop"]).await.status, 2);
    assert_eq!(std::fs::read_to_string(folder.path().join("my shop/config.toml")).unwrap(), "mine");
}

#[tokio::test]
async fn the_starter_works_from_the_terminal_alone() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str], typed| countersign(folder.path(), arguments, typed).await;
    run(&["init"], "").await;
    let chat = run(&["chat"], "please refund order 1042\n").await;
    assert_eq!(chat.stdout, format!("Countersign: {WAITING}\n"));
    assert_has(&chat.stderr, "is scripted");

    let listed = run(&["approvals", "--state", "pending"], "").await.stdout;
    assert_has(&listed, "refund  order_id: 1042, amount: 49.5");
    assert_eq!(
        run(&["approvals", "approve", &listed[..36], "--as", "owner"], "").await.stdout,
        "Approved by owner (terminal).\n"
    );
    assert_has(&run(&["chat"], "show my orders\n").await.stdout, "(49.50 refunded)");
    assert_has(&run(&["approvals", "show", &listed[..36]], "").await.stdout, "call_succeeded");
}

#[tokio::test]
async fn the_starter_names_the_amount_that_a_reviewer_chose() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str], typed| countersign(folder.path(), arguments, typed).await;
    run(&["init"], "").await;
    run(&["chat"], "please refund order 1042\n").await;
    let listed = run(&["approvals"], "").await.stdout;
    run(&["approvals", "approve", &listed[..36], "--as", "owner", "--set", "amount=10,5"], "").await;
    run(&["chat"], "hello\n").await;
    let answers = Database::sqlite(&folder.path().join("data/countersign.db")).texts("SELECT output FROM runs").await;
    assert_has(&answers[0], "**10.50 EUR** has been refunded");
}

#[tokio::test]
async fn commands_work_beside_a_running_server() {
    let story = Story::plan().start([says("Hello \u{1b}[2J"), refunds("1"), says("Sorry.")]).await;
    let chat = countersign(story.folder.path(), &["chat", "support", "--as", "lee"], "hi\nrefund\n").await;
    assert_eq!(chat.stdout, format!("support: Hello ⟨U+001B⟩[2J\nCountersign: {WAITING}\n"));

    let listed: Value = serde_json::from_str(&story.command(&["approvals", "list", "--json"]).await.stdout).unwrap();
    assert_eq!(listed["items"], json!(story.approvals().await));
    let id = text(&listed["items"][0]["id"]);
    for (person, status, cause) in
        [("lee", 1, "your own request"), ("sam", 1, "not a reviewer"), ("dena", 2, "Did you mean `dana`?")]
    {
        let refused = story.command(&["approvals", "approve", &id, "--as", person]).await;
        assert_eq!(refused.status, status);
        assert_has(&refused.stderr, cause);
    }
    assert_eq!(story.command(&["approvals", "reject", &id, "--as", "dana", "--reason", "No"]).await.status, 0);
    story.settle().await;
    assert_eq!(story.run_of(&id).await["output"], "Sorry.");
    story.finish().await;
}

#[tokio::test]
async fn a_process_whose_config_is_not_the_servers_decides_nothing() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.edit_config("[people.sam]", "[people.sam]\ngroups = ['finance']");
    let refused = story.command(&["approvals", "approve", &id, "--as", "sam"]).await;
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "another config");
    assert_eq!(story.audit(&id).await, ["requested"]);
    story.finish().await;
}

#[tokio::test]
async fn a_second_server_on_one_sqlite_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    countersign(folder.path(), &["init"], "").await;
    let first = Process::serve(folder.path()).await;
    let second = countersign(folder.path(), &["serve"], "").await;
    assert_eq!(second.status, 1);
    assert_has(&second.stderr, "Another Countersign is already serving");
    first.stop().await;
}

#[tokio::test]
async fn files_as_windows_saves_them_mean_the_same() {
    let mut story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    for name in ["config.toml", ".env"] {
        let file = story.folder.path().join(name);
        std::fs::write(&file, format!("\u{feff}{}\r\n", std::fs::read_to_string(&file).unwrap().replace('\n', "\r\n")))
            .unwrap();
    }
    story.restart().await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.headers["authorization"], format!("Bearer {SHOP_KEY}"));
    story.finish().await;
}

#[tokio::test]
async fn a_setup_file_that_builds_no_database_stops_the_start_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    countersign(folder.path(), &["init"], "").await;
    for (script, cause) in
        [("", "creates no table"), ("CREATE TABLE a (b);\0", "NUL"), ("CREATE TABLE a (b); OOPS", "syntax error")]
    {
        std::fs::write(folder.path().join("examples/shop/shop.sql"), script).unwrap();
        let refused = countersign(folder.path(), &["serve"], "").await;
        assert_eq!(refused.status, 1);
        assert_has(&refused.stderr, cause);
        assert!(!folder.path().join("data/shop.db").exists());
    }
}
