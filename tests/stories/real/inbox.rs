//! The home page in Chromium: live, and by keyboard.

use super::chromium::Chromium;
use crate::support::*;

const TAB: char = '\u{E004}';
const ENTER: char = '\u{E007}';

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn requests_arrive_by_themselves_and_are_decided_without_a_mouse() {
    let story = Story::plan().start([]).await;
    let dana = Chromium::signed_in(&story, "dana").await;
    dana.sees("Nothing is waiting").await;
    let mut ids = Vec::new();
    for order in ["1001", "1002", "1003"] {
        ids.push(story.park(refunds(order)).await);
        dana.find(&format!("//*[@id='queue'][contains(., '{order}')]")).await;
    }
    let shows = async |order: &str| dana.find(&format!("//*[@id='call'][contains(., '{order}')]")).await;
    shows("1001").await;
    dana.keys("j").await;
    shows("1002").await;
    dana.keys("a").await;
    assert_eq!(story.approval(&ids[1]).await["state"], "pending");
    story.model.will([says("Done."), says("Sorry."), says("Done.")]);
    dana.keys(&ENTER.to_string()).await;
    dana.sees("Approved by dana (dashboard). The call succeeded.").await;

    shows("1001").await;
    dana.keys("r").await;
    dana.keys(&format!("a joke{TAB}{ENTER}")).await;
    shows("1003").await;
    assert_eq!(story.approval(&ids[0]).await["votes"][0]["reason"], "a joke");

    dana.keys("e").await;
    dana.replaces("argument.amount", "20").await;
    assert_eq!(
        dana.run("return [...document.querySelectorAll('del, ins')].map(word => word.textContent)").await,
        json!(["49.5", "20"])
    );
    dana.keys(&format!("{TAB}{ENTER}")).await;
    dana.sees("Nothing is waiting").await;
    story.settle().await;
    assert_eq!(
        Vec::from_iter(story.shop.requests.take_all().iter().map(|request| request.json()["amount"].take())),
        [json!(49.5), json!(20)]
    );
    dana.keys("?").await;
    dana.inspect("shortcuts").await;
    dana.close().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_call_that_is_changed_meanwhile_never_takes_the_place_of_the_one_that_was_read() {
    let story = Story::plan().set("reviews.finance", "quorum = 2").start([]).await;
    let id = story.park_refund().await;
    let dana = Chromium::signed_in(&story, "dana").await;
    story.api("lee").edit(&id, json!({ "amount": 4950 })).await.ok();
    dana.find("//*[@id='changed'][not(@hidden)]").await;
    assert_lacks(&dana.find("//*[@id='call']").await.text().await.unwrap(), "4950");
    dana.find("//button[@data-key='a']").await.click().await.unwrap();
    dana.sees("The call is not the one that you were shown.").await;
    assert_eq!(story.approval(&id).await["state"], "pending");
    dana.close_expecting(&["409"]).await;
    story.finish().await;
}
