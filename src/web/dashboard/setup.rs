//! Each channel's health, a test card, and what must be copied into Slack or a web page.

use crate::channels::trial::{self, places_on};
use crate::config::ChannelConfig;
use crate::store::FAILURES_SHOWN_FOR;
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::Form;
use axum::response::Html;
use minijinja::{Value, context};
use serde::Deserialize;

const MOST_FAILURES: i64 = 200;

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
            places => places_on(config, name, Some(&staff.name)),
            ..of_kind
        }
    };
    let slack = config.channels.iter().find_map(|(name, channel)| match channel {
        ChannelConfig::Slack(slack) => Some((name, slack)),
        _ => None,
    });
    let manifest = context! {
            url => slack.filter(|(_, slack)| slack.app_token.is_none()).map(|(name, _)| config.server.link(&format!("/channels/{name}"))),
            has_agent => slack.is_some_and(|(_, slack)| slack.agent.is_some()),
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

pub(in crate::web) async fn send_test_card(
    staff: Staff,
    Form(Test { channel, to }): Form<Test>,
) -> Result<Html<String>, Problem> {
    let config = &staff.web.gate.config;
    let place = places_on(config, &channel, Some(&staff.name)).into_iter().find(|place| place.to == to);
    let (place, sender) = place.zip(staff.web.senders.get(&channel)).ok_or_else(|| staff.not_found())?;
    let cause = trial::send_card(config, &**sender, &place, &staff.name).await.err();
    show(&staff, context! { channel, to, cause }).await
}
