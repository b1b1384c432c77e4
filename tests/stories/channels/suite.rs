//! What every channel must do.

use super::{APPROVE, Counterpart, Press, Shown};
use crate::support::*;

const HOSTILE: &str = "@everyone <!channel> <@U0LEE> <users/all> <b>x</b> ``` [a](https://evil.example) {{{DATE(2030-01-01T00:00:00Z)}} *b* &lt;";

pub async fn parked(service: &impl Counterpart, order: &str) -> (Story, String, Shown) {
    let story = service.add_to(Story::plan()).start([]).await;
    service.set_down(&story, false);
    let id = story.park(refunds(order)).await;
    let card = service.next_card(&story).await;
    (story, id, card)
}

pub async fn approve_and_finish(service: &impl Counterpart, story: Story, id: &str, card: &Shown) {
    story.model.will([says("Done.")]);
    assert_eq!(service.press(&story, card, APPROVE).await, None);
    // It is stored by the time that the service gets its answer.
    assert_eq!(story.approval(id).await["votes"][0]["by"], "dana");
    story.shop.requests.next().await;
    let ending = service.ending(&story, card, "The call succeeded.").await;
    assert_has(&ending.raw.to_string(), "Approved by dana");
    assert!(!ending.offers("Approve") && !ending.offers("Reject"));
    story.finish().await;
}

pub async fn approve(service: impl Counterpart) {
    let (story, id, card) = parked(&service, "1042").await;
    for value in ["order_id: 1042", "amount: 49.5", "currency: EUR", "The AI wants to use refund"] {
        assert_has(&card.literal, value);
    }
    approve_and_finish(&service, story, &id, &card).await;
}

pub async fn reject<C: Counterpart>(service: C) {
    let (story, id, card) = parked(&service, "1042").await;
    story.model.will([says("Sorry.")]);
    assert_eq!(service.press(&story, &card, Press { label: "Reject", reason: "Not ours", ..APPROVE }).await, None);
    service.ending(&story, &card, "Rejected by dana").await;
    let approval = story.approval(&id).await;
    assert_eq!(
        (&approval["state"], approval["votes"][0]["reason"].as_str()),
        (&json!("rejected"), C::TAKES_REASONS.then_some("Not ours"))
    );
    story.finish().await;
}

pub async fn stranger(service: impl Counterpart) {
    let (story, id, card) = parked(&service, "1042").await;
    for label in ["Approve", "Reject"] {
        let told = service.press(&story, &card, Press { label, is_stranger: true, is_refused: true, ..APPROVE }).await;
        assert!(told.is_some_and(|words| {
            ["not a reviewer", "nothing here that you may see"].iter().any(|refusal| words.contains(refusal))
        }));
    }
    assert_eq!(story.approval(&id).await["votes"], json!([]));
    approve_and_finish(&service, story, &id, &card).await;
}

pub async fn forged_request(service: impl Counterpart) {
    let (story, id, card) = parked(&service, "1042").await;
    let statuses = service.forge(&story, &card).await;
    assert!(!statuses.is_empty() && statuses.iter().all(|status| [401, 403, 404].contains(status)), "{statuses:?}");
    assert_eq!(story.audit(&id).await, ["requested"]);
    approve_and_finish(&service, story, &id, &card).await;
}

pub async fn double_click(service: impl Counterpart) {
    let (story, id, card) = parked(&service, "1042").await;
    story.model.will([says("Done.")]);
    assert_eq!(service.press(&story, &card, APPROVE).await, None);
    service.ending(&story, &card, "The call succeeded.").await;
    for label in ["Approve", "Reject"] {
        let told = service.press(&story, &card, Press { label, is_refused: true, ..APPROVE }).await;
        assert_has(&told.expect("they were told nothing").to_lowercase(), "approved");
    }
    assert_eq!((items(&story.approval(&id).await["votes"]).len(), story.shop.requests.take_all().len()), (1, 1));
    story.finish().await;
}

/// The stand-in refuses what is over the service's limits.
pub async fn oversized_card(service: impl Counterpart) {
    let (story, _, card) = parked(&service, &"👍`<&\n".repeat(12_000)).await;
    assert_has(&card.literal, "amount: 49.5");
    assert_has(&card.raw.to_string(), "Shortened");
    assert!(!card.offers("Approve"));
    story.finish().await;
}

pub async fn hostile_text(service: impl Counterpart) {
    let (story, _, card) = parked(&service, HOSTILE).await;
    let (as_text, sent) = (
        card.literal.replace('\u{200B}', "").matches(HOSTILE).count(),
        card.raw.to_string().matches("evil.example").count(),
    );
    assert!(as_text > 0 && as_text == sent, "{as_text} of {sent} in {card:#?}");
    story.finish().await;
}

pub async fn service_down(service: impl Counterpart) {
    let story = service.add_to(Story::plan()).start([]).await;
    service.set_down(&story, true);
    let id = story.park_refund().await;
    let failures = "deliveries WHERE error IS NOT NULL";
    eventually("the cause is on record", async || (story.database.count(failures).await == 1).then_some(())).await;
    assert_eq!(story.approval(&id).await["state"], "pending");
    service.set_down(&story, false);
    story.pass(A_WHILE).await;
    let card = service.next_card(&story).await;
    approve_and_finish(&service, story, &id, &card).await;
}

pub async fn restart(service: impl Counterpart) {
    let (mut story, id, card) = parked(&service, "1042").await;
    story.settle().await;
    story.restart().await;
    approve_and_finish(&service, story, &id, &card).await;
}
