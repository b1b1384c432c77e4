//! A test card, for the dashboard's Set-up page and `countersign doctor`.

use crate::config::Config;
use crate::domain::{Address, Card, CardLabels, Channel, Outgoing};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

/// Every place on a channel that cards go to, after this person's own.
pub fn places_on(config: &Config, channel: &str, person: Option<&str>) -> Vec<Address> {
    let of_reviews = config
        .reviews
        .values()
        .flat_map(|review| config.addresses(&review.notify, &Vec::from_iter(config.people_of(review))));
    let of_alerts = config.alerts.iter().flat_map(|alerts| config.addresses(&alerts.notify, &[]));
    let own = person.and_then(|person| config.address_of(person, channel));
    Address::each_place_once(
        own.into_iter().chain(of_reviews).chain(of_alerts).filter(|place| place.channel == channel),
    )
}

/// It goes past the outbox, so that what the service answered can be shown at once.
pub async fn send_card(config: &Config, channel: &dyn Channel, place: &Address, by: &str) -> Result<(), String> {
    let say = |phrase| config.wording_at(place).phrase(phrase, &[("person", by)]);
    let card = Card {
        status: say("test_card_status"),
        labels: CardLabels { open: say("test_card_open"), ..CardLabels::default() },
        ..Card::specimen(say("test_card_title"), say("test_card_text"), config.server.link("/"))
    };
    match tokio::time::timeout(PATIENCE, channel.send(place, Outgoing::Card(Box::new(card)), &mut None)).await {
        Ok(sent) => sent.map_err(|error| config.scrubber.scrub(error.cause)),
        Err(_) => Err(config.wording_of(by).phrase("test_card_silence", &[])),
    }
}
