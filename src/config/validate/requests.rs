//! What a request to another system names: its credential, its database or its channel.

use super::Checks;
use crate::config::{ChannelConfig, HttpTool, ToolKind};
use crate::template::Shape;

impl Checks<'_, '_> {
    pub(super) fn requests(&mut self) {
        let config = self.config;
        for (section, name, kind) in config.kinds() {
            let path = |key| [section, name, key];
            if let Some(credential) = kind.credential() {
                self.refers(&path("credential"), "credential", credential, config.credentials.keys());
            }
            let advice = "only a tool can let the model write SQL. Use `statement`.";
            self.require(
                section == "tools" || kind.sql().is_none_or(|sql| sql.query.is_none()),
                &path("query"),
                advice,
            );
            match kind {
                ToolKind::Http(http) => self.http(section, name, http),
                ToolKind::Sql(sql) => self.require(
                    !sql.is_on(&config.database),
                    &path("database"),
                    "this is Countersign's own database, where a tool could approve itself. Use another.",
                ),
                _ if let Some(channel) = kind.channel() => self.sends_through(&path("channel"), channel, kind),
                _ => {}
            }
        }
    }

    fn http(&mut self, section: &str, name: &str, http: &HttpTool) {
        let advice = "only a tool's card shows its address, so this one must be fixed. Remove `hosts`.";
        self.require(section == "tools" || http.hosts.is_none(), &[section, name, "hosts"], advice);
        self.reads_only(&[section, name, "result"], http.result.iter().flat_map(Shape::expressions), &["$response"]);
        if let Some(credential) = http.credential.as_ref().and_then(|named| self.config.credentials.get(named)) {
            let header = credential.header_name();
            let is_free = http.headers.keys().all(|own| !own.eq_ignore_ascii_case(header));
            let advice = format!("this sets the header {header}. Remove that from `headers`.");
            self.require(is_free, &[section, name, "credential"], &advice);
        }
    }

    fn sends_through(&mut self, path: &[&str], channel: &str, kind: &ToolKind) {
        self.refers(path, "channel", channel, self.config.channels.keys());
        match (kind, self.config.channels.get(channel)) {
            (_, None) => {}
            (ToolKind::Email(_), Some(found)) => {
                self.require(found.is_email(), path, "name a channel of the kind `email`, `gmail` or `outlook`.")
            }
            (_, Some(ChannelConfig::Telegram(_) | ChannelConfig::Slack(_))) => {}
            _ => self.require(false, path, "name a channel of the kind `telegram` or `slack`."),
        }
    }
}
