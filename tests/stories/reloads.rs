//! A new config, without a restart.

use crate::support::*;

#[tokio::test]
async fn sighup_takes_a_new_config_and_a_bad_one_leaves_the_old_serving() {
    let story = Story::plan().telegram().killable().start([]).await;
    let id = story.park_refund().await;
    for (old, bad, cause) in [
        ("timeout = \"4h\"", "timeot = \"4h\"", "Did you mean `timeout`?"),
        ("127.0.0.1:0", "127.0.0.1:1", "`server.listen` has changed, which takes a restart"),
    ] {
        story.edit_config(old, bad);
        story.process().signal("HUP").await;
        story.until_logged(cause).await;
        assert_eq!(story.api("sam").get("/readyz").await.status, 200);
        story.edit_config(bad, old);
    }
    story.api("sam").decide(&id, "approve").await.problem(403);

    story.edit_config("[people.sam]", "[people.sam]\ngroups = ['finance']");
    story.edit_config("the-api-token-of-lee", "a-token-that-has-not-leaked");
    story.edit_config("You help customers", "You now help customers");
    story.process().signal("HUP").await;
    story.until_logged("Reloaded").await;
    story.api("lee").decide(&id, "approve").await.problem(401);
    story.model.will([says("Done."), says("Hello.")]);
    assert_eq!(story.api("sam").decide(&id, "approve").await.ok()["run"]["output"], "Done.");
    story.shop.requests.next().await;
    story.telegram.says(ROBIN, "hi").await;
    assert_eq!(story.telegram.next_text().await, "Hello.");
    assert_has(&story.model.last_request().system, "You now help");
    story.finish().await;
}

#[tokio::test]
async fn a_call_in_flight_finishes_under_its_own_config_and_whoever_waits_for_it_gets_the_answer() {
    let mut story = Story::plan().start([]).await;
    let (first, second) = (story.park(refunds("1")).await, story.park(refunds("2")).await);
    let (handling, dana) = (story.shop.hold_next(), story.api("dana"));
    let deciding = tokio::spawn(async move { dana.decide(&first, "approve").await.ok() });
    handling.reached().await;

    story.model.will([says("Noted."), says("Noted.")]);
    story.edit_config("/shop/refunds", "/shop/elsewhere");
    story.reload().await.unwrap();
    eventually("it is cancelled", async || (story.approval(&second).await["state"] == "cancelled").then_some(())).await;
    handling.release();
    let decided = deciding.await.unwrap();
    assert_eq!(
        (&decided["approval"]["call"]["state"], &decided["run"]["status"]),
        (&json!("succeeded"), &json!("completed"))
    );
    assert_eq!(story.shop.requests.next().await.line, "POST /refunds");
    story.finish().await;
}

#[tokio::test]
async fn a_step_that_was_thought_of_under_the_old_rules_is_held_to_the_new_ones() {
    let thinking = Hold::default();
    let plan = Story::plan().set("tools.refund", "rules = [{ then = 'allow' }]");
    let mut story = plan.start([refunds("1").held(&thinking), refunds("1")]).await;
    let shop = story.api("shop");
    let asking = tokio::spawn(async move { shop.send("robin", "refund 1").await });
    thinking.reached().await;

    story.edit_config("rules = [{ then = 'allow' }]", "");
    story.reload().await.unwrap();
    thinking.release();
    assert_eq!(asking.await.unwrap()["status"], "waiting");
    story.finish().await;
}
