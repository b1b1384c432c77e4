//! Rolling limits on what rules allow unreviewed.

use crate::support::*;
use futures_util::future::join_all;

fn plan(per: &str) -> Plan {
    let allowance =
        format!("[allowances.small]\n{per}\nwithin = '1d'\ncalls = 3\ntotal = 100\namount = '$tool.parameters.amount'");
    let rules = "rules = [{ when = '$tool.parameters.amount <= 60', then = 'allow', allowances = ['small'] }]";
    Story::plan().set("tools.refund", rules).edit("\"4h\"", "'3d'").section(&allowance)
}

async fn fates(story: &Story, user: &str, amounts: &[f64]) -> Vec<String> {
    let mut fates = Vec::new();
    for &amount in amounts {
        fates.push(text(&story.attempt(user, refunds_sum(amount)).await["status"]));
    }
    assert_eq!(story.shop.requests.take_all().len(), fates.iter().filter(|&fate| fate == "completed").count());
    fates
}

#[tokio::test]
async fn splitting_a_sum_does_not_get_past_the_total_or_the_count() {
    let mut story = plan("").start([]).await;
    assert_eq!(
        fates(&story, "robin", &[60.0, 40.01, 40.0, 0.01]).await,
        ["completed", "waiting", "completed", "waiting"]
    );
    assert_eq!(
        story.approvals().await[0]["why"],
        json!(["It is past the allowance small: 3 calls or a total of 100 within 1d."])
    );
    assert_eq!(
        fates(&story, "alex", &[1.0, 2.0, -50.0, 3.0, 4.0]).await,
        ["completed", "completed", "waiting", "completed", "waiting"]
    );

    story.restart().await;
    story.pass(Duration::from_secs(23 * 3600)).await;
    assert_eq!(fates(&story, "alex", &[5.0]).await, ["waiting"]);
    story.pass(Duration::from_secs(3600)).await;
    assert_eq!(fates(&story, "alex", &[6.0]).await, ["completed"]);

    // There is room for it now, but it is with a reviewer, who could approve it a second time.
    story.attempt("alex", refunds_sum(5.0)).await;
    assert_has(&story.model.last_result(), "PENDING");
    story.finish().await;
}

#[tokio::test]
async fn the_calls_of_one_step_are_counted_against_each_other() {
    let story = plan("").start([]).await;
    let split = Vec::from_iter((1..=4).map(|order| ("refund", json!({ "order_id": order.to_string(), "amount": 45 }))));
    assert_eq!(items(&story.attempt("robin", calls_all(&split)).await["approvals"]).len(), 2);
    assert_eq!(story.shop.requests.take_all().len(), 2);
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_requests_do_not_get_past_it() {
    let story = plan("per = '$tool.parameters.order_id'").start([]).await;
    let (hold, shop) = (Hold::default(), story.api("shop"));
    let spellings = ["A-1", "a-1", " A-1 "].into_iter().cycle().take(20);
    story.model.will(spellings.map(|order| calls("refund", json!({ "order_id": order, "amount": 1 })).held(&hold)));
    story.model.will((0..3).map(|_| says("Done.")));
    let users = Vec::from_iter((0..20).map(|number| number.to_string()));
    tokio::join!(join_all(users.iter().map(|user| shop.send(user, "go"))), story.model.release_once_asked(&hold, 20));
    assert_eq!((story.shop.requests.take_all().len(), story.approvals().await.len()), (3, 17));
    story.finish().await;
}
