//! Each channel's health, a test card, and what must be copied into Slack or a web page.

use crate::config::{ChannelConfig, Config};
use crate::domain::{Address, Card, CardLabels, Outgoing};
use crate::store::FAILURES_SHOWN_FOR;
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::Form;
use axum::response::Html;
use minijinja::{Value, context};
use serde::Deserialize;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(20);
const MOST_FAILURES: i64 = 200;

/// Every place on a channel that cards go to, after this person's own.
fn places_on(config: &Config, channel: &str, person: &str) -> Vec<Address> {
    let of_reviews = config
        .reviews
        .values()
        .flat_map(|review| config.addresses(&review.notify, &Vec::from_iter(config.people_of(review))));
    let of_alerts = config.alerts.iter().flat_map(|alerts| config.addresses(&alerts.notify, &[]));
    let places = config.address_of(person, channel).into_iter().chain(of_reviews).chain(of_alerts);
    Address::each_place_once(places.filter(|place| place.channel == channel))
}

pub(in crate::web) async fn page(staff: Staff) -> Result<Html<String>, Problem> {
    show(&staff, context! {}).await
}

async fn show(staff: &Staff, test: Value) -> Result<Html<String>, Problem> {
    let (web, config, problems) = (&staff.web, &staff.web.gate.config, staff.web.health.problems());
    let since = web.gate.store.clock().now() - FAILURES_SHOWN_FOR;
    let failing = web.gate.store.read().await?.failing_deliveries(&staff.visibility(), since, MOST_FAILURES).await?;
    let channel = |(name, channel): (&String, &ChannelConfig)| {
        let of_kind = match channel {
            ChannelConfig::Web(chat) => context! { origins => chat.embed.as_ref().map(|embed| &embed.origins) },
            _ => context! {},
        };
        context! {
            name,
            kind => <&str>::from(channel),
            agent => channel.agent(),
            problem => problems.get(name),
            undelivered => failing.iter().filter(|delivery| delivery.address.channel == *name).count(),
            places => places_on(config, name, &staff.name),
            ..of_kind
        }
    };
    let slack = config.channels.iter().find_map(|(name, channel)| match channel {
        ChannelConfig::Slack(slack) => Some((name, slack)),
        _ => None,
    });
    let manifest = context! {
        url => slack.filter(|(_, slack)| slack.app_token.is_none()).map(|(name, _)| config.server.link(&format!("/channels/{name}"))),
        has_handoffs => config.tools.keys().any(|tool| config.handoff(tool).is_some()),
    };
    let context = context! {
        test,
        channels => Vec::from_iter(config.channels.iter().map(channel)),
        servers => Vec::from_iter(config.mcp_sets().map(|(name, _)| name)),
        manifest => web.pages.render("slack_manifest.yaml", &staff.wording, manifest)?.0,
        site => config.server.link(""),
        may_test => staff.has(Right::Operate),
    };
    super::page(staff, "setup", "setup.html", context).await
}

#[derive(Deserialize)]
pub(in crate::web) struct Test {
    channel: String,
    to: String,
}

/// It goes past the outbox, so that the page can say at once what the service answered.
pub(in crate::web) async fn send_test_card(
    staff: Staff,
    Form(Test { channel, to }): Form<Test>,
) -> Result<Html<String>, Problem> {
    let config = &staff.web.gate.config;
    let place = places_on(config, &channel, &staff.name).into_iter().find(|place| place.to == to);
    let (place, sender) = place.zip(staff.web.senders.get(&channel)).ok_or_else(|| staff.not_found())?;
    let say = |phrase| config.wording_at(&place).phrase(phrase, &[("person", &staff.name)]);
    let card = Card {
        status: say("test_card_status"),
        labels: CardLabels { open: say("test_card_open"), ..CardLabels::default() },
        ..Card::specimen(say("test_card_title"), say("test_card_text"), config.server.link("/"))
    };
    let cause =
        match tokio::time::timeout(PATIENCE, sender.send(&place, Outgoing::Card(Box::new(card)), &mut None)).await {
            Ok(sent) => sent.err().map(|error| config.scrubber.scrub(error.cause)),
            Err(_) => Some(staff.say("test_card_silence")),
        };
    show(&staff, context! { channel, to, cause }).await
}
