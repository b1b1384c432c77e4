use super::db::params;
use super::*;
use crate::config::{Config, Database};
use crate::domain::{Address, Content, EventKind, Given, Input, Origin, Requester, Run};
use futures_util::future::join_all;

async fn open(folder: &tempfile::TempDir) -> Store {
    Store::open_at(&Database::Sqlite(folder.path().join("test.db")), &Config::default(), Duty::Serve, Clock::default())
        .await
        .unwrap()
}

#[tokio::test]
async fn sqlite_is_recent_and_flushes_every_commit() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder).await;
    let settings = async |tx: &mut Tx| {
        let sql = "SELECT sqlite_version() AS version, * FROM pragma_synchronous, pragma_journal_mode";
        tx.one(sql, params![], |row| {
            Ok((row.parsed::<String>("version")?, row.integer("synchronous")?, row.parsed::<String>("journal_mode")?))
        })
        .await
    };
    let (version, synchronous, journal) = store.write(settings).await.unwrap().unwrap();
    assert!(version.split('.').map(|part| part.parse::<u32>().unwrap()).ge([3, 54]), "{version}");
    assert_eq!((synchronous, journal.as_str()), (2, "wal"));
    store.close().await;
}

#[tokio::test]
async fn a_change_that_fails_leaves_nothing_behind_and_spares_its_group() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder).await;
    let mut updates = store.live().subscribe(Topic::Outbox("test".into()));
    let change = |number: i64| {
        store.write(async move |tx: &mut Tx| {
            tx.execute("INSERT INTO settings VALUES ($1, '')", params![number.to_string()]).await?;
            tx.audit("test", EventKind::Voted, None, number.to_string());
            tx.announce(Topic::Outbox("test".into()), Update::Draft(number.to_string()));
            assert_ne!(number, 3);
            anyhow::ensure!(number != 1);
            Ok(())
        })
    };
    let results = join_all((0..5).map(change)).await;
    assert_eq!(Vec::from_iter(results.iter().map(Result::is_ok)), [true, false, true, false, true]);

    let mut db = store.read().await.unwrap();
    let kept = ["0", "2", "4"];
    assert_eq!(
        db.all("SELECT name FROM settings ORDER BY name", params![], |row| row.parsed::<String>("name")).await.unwrap(),
        kept
    );
    assert_eq!(Vec::from_iter(db.events_of("test").await.unwrap().into_iter().map(|event| event.detail)), kept);
    for number in kept {
        assert!(matches!(updates.next().await, Update::Draft(announced) if announced == number));
    }
    drop(db);
    store.close().await;
}

#[tokio::test]
async fn a_vote_overtakes_the_writes_that_are_waiting() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder).await;
    let (entered, queued) = (tokio_util::sync::CancellationToken::new(), tokio_util::sync::CancellationToken::new());
    let (has_entered, are_queued) = (entered.clone(), queued.clone());
    let blocking = store.write(async move |_: &mut Tx| {
        has_entered.cancel();
        are_queued.cancelled().await;
        Ok(())
    });
    let racing = async {
        entered.cancelled().await;
        let time = async |tx: &mut Tx| Ok(tx.now());
        tokio::join!(biased; store.write(time), store.write_first(time), async { queued.cancel() })
    };
    let (_, (normal, vote, ())) = tokio::join!(blocking, racing);
    assert!(vote.unwrap() < normal.unwrap());
    store.close().await;
}

#[tokio::test]
async fn a_lease_is_exclusive_until_it_runs_out_and_then_fences_off_its_holder() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder).await;
    let story = async |tx: &mut Tx| {
        let origin = Origin::new("agent", "terminal".into(), "", Requester::default());
        let run = Run::new(origin, Input::Cancel, Given::default(), tx.now());
        let queue = tx.queue_of(&run.origin.conversation).await?;
        tx.insert_run(&run, &queue, None).await?;
        tx.send(&Address::default(), Content::Plain("Hello".into())).await?;

        let (mut stalled, its_delivery) =
            (tx.claim_run(run.id).await?.unwrap(), tx.claim_deliveries("", 1).await?.remove(0));
        assert!(tx.claim_run(run.id).await?.is_none() && tx.claim_deliveries("", 1).await?.is_empty());
        tx.shared.clock.advance(LEASE);
        let (mut successor, delivery) =
            (tx.claim_run(run.id).await?.unwrap(), tx.claim_deliveries("", 1).await?.remove(0));

        assert!(!tx.confirm(Lease::Run(run.id, stalled.fence)).await? && tx.save_run(&mut stalled).await.is_err());
        assert!(!tx.confirm(its_delivery.lease()).await? && !tx.release_delivery(&its_delivery).await?);
        assert!(tx.confirm(Lease::Run(run.id, successor.fence)).await? && tx.save_run(&mut successor).await.is_ok());
        assert!(tx.confirm(delivery.lease()).await? && tx.release_delivery(&delivery).await?);
        Ok(())
    };
    store.write(story).await.unwrap();
    store.close().await;
}

/// The stories would also pass by polling.
#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn the_relay_carries_an_announcement_to_another_process() {
    let pool =
        sqlx::PgPool::connect(&(std::env::var("COUNTERSIGN_TEST_POSTGRES").unwrap() + "/postgres")).await.unwrap();
    let (there, topic) = (Live::default(), Topic::Outbox("test".into()));
    let mut updates = there.subscribe(topic.clone());
    let (sender, _listener) = (relay::Relay::start(pool.clone(), Live::default()), relay::Relay::start(pool, there));
    // Nothing says when the other has begun to listen.
    let keep_announcing = async {
        for _ in 0..400 {
            sender.pass_on(topic.key());
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        update = updates.next() => assert!(matches!(update, Update::Elsewhere)),
        () = keep_announcing => panic!("nothing arrived"),
    }
}
