//! `[channels]`.

use super::Checks;
use crate::config::channel::Mistakes;
use crate::config::{Allow, ChannelConfig};

impl Checks<'_, '_> {
    pub(super) fn channels(&mut self) {
        for (name, channel) in &self.config.channels {
            self.chat(name, channel);
            channel.settings().credential().iter().for_each(|credential| self.signs_in_with(name, channel, credential));
            let mut mistakes = Mistakes::default();
            channel.settings().check(self.config, &mut mistakes);
            for (key, mistake) in mistakes.0 {
                self.document.report(&["channels", name, key][..if key.is_empty() { 2 } else { 3 }], mistake);
            }
        }
    }

    fn signs_in_with(&mut self, name: &str, channel: &ChannelConfig, credential: &String) {
        let (config, path) = (self.config, ["channels", name, "credential"]);
        self.refers(&path, "credential", credential, config.credentials.keys());
        let has_no_token = config.credentials.get(credential).is_some_and(|found| found.fixed_header().is_some());
        self.require(!has_no_token, &path, "name a credential of the kind `oauth2` or `google`.");
        if let Some((section, tool, _)) = config.kinds().find(|(.., kind)| kind.credential() == Some(credential)) {
            let harm =
                if channel.is_email() { "read the links that approve requests" } else { "change or forge cards" };
            self.require(
                false,
                &path,
                &format!("{section}.{tool} has it too, and could {harm}. Give the channel an account of its own."),
            );
        }
    }

    fn chat(&mut self, name: &str, channel: &ChannelConfig) {
        let (agent, allow) = match channel.settings().chat() {
            (Some(agent), Some(allow)) => (agent, allow),
            (Some(_), None) => {
                return self.document.report(&["channels", name], "`allow` is missing. Add a line `allow = …`.");
            }
            (None, allow) => {
                let advice = "`agent` is missing. Add it, or remove `allow` if this bot only carries cards.";
                return self.require(allow.is_none(), &["channels", name], advice);
            }
        };
        self.refers(&["channels", name, "agent"], "agent", agent, self.config.agents.keys());
        let Allow::Only(allowed) = allow else { return };
        let is_id =
            |word: &str| word.parse::<i64>().is_ok() || channel.addressing().is_some_and(|ids| (ids.is_account)(word));
        for word in allowed.iter().filter(|word| !is_id(word)) {
            self.refers(&["channels", name, "allow"], "person or group", word, self.people_and_groups());
        }
    }
}
