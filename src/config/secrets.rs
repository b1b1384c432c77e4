//! Every secret in a config, for the scrubber.

use super::{ChannelConfig, Config, Credential, MemoryStore, ToolKind, TriggerKind, hiding};
use crate::domain::{Scrubber, Secret};
use crate::template::Template;
use percent_encoding::percent_decode_str;

pub(super) fn gather(config: &Config) -> Scrubber {
    let of_credentials = Vec::from_iter(config.credentials.values().flat_map(Credential::secrets));
    let mut secrets = Vec::from_iter(&of_credentials);
    let mut urls = vec![&config.database_section.url];
    secrets.extend(config.models.values().filter_map(|model| model.api_key.as_ref()));
    secrets.extend(config.people.values().filter_map(|person| person.token.as_ref()));
    secrets.extend(config.clients.values().map(|client| &client.token));
    secrets.extend(config.kinds().flat_map(|(.., kind)| kind.templates()).flat_map(Template::secrets));
    secrets.extend(config.customers.iter().map(|customers| &customers.link_secret));
    urls.extend(
        config.kinds().filter_map(|(.., kind)| if let ToolKind::Sql(sql) = kind { Some(&sql.url) } else { None }),
    );
    secrets.extend(config.oidc.iter().flat_map(|oidc| &oidc.client_secret));
    urls.extend(config.memories.values().map(MemoryStore::url));
    secrets.extend(config.triggers.values().filter_map(|trigger| match &trigger.kind {
        TriggerKind::Webhook(webhook) => Some(&webhook.secret),
        TriggerKind::Schedule(_) => None,
    }));
    for channel in config.channels.values() {
        secrets.extend(channel.settings().secrets());
        if let ChannelConfig::Email(email) = channel {
            urls.push(&email.smtp_url);
        }
    }

    let mut scrubber = Scrubber::default();
    for secret in secrets.into_iter().map(Secret::expose) {
        scrubber.add(secret);
        scrubber.add_without_scheme(secret);
    }
    for secret in config.mcp_sets().flat_map(|(_, server)| hiding::secrets_among(&server.words)) {
        scrubber.add(secret);
    }
    for url in urls.into_iter().map(Secret::expose) {
        for span in hiding::passwords_in(url) {
            scrubber.add(&percent_decode_str(&url[span]).decode_utf8_lossy());
        }
    }
    scrubber
}
