//! From a direct message or a mention to a message for the agent.

use super::Slack;
use super::events::{Written, as_typed};
use crate::agent::Incoming;
use crate::domain::{Address, Canned, File, FileContent, Input, Origin, Photo, Requester, SendError};
use crate::files;
use crate::gate::Presser;
use crate::tools::{cause_of, read_up_to};
use anyhow::{Context, Result};
use serde_json::Value;
use url::Url;

impl Slack {
    pub(super) async fn on_chat(&self, written: &Written, writer: Presser) -> Result<()> {
        let Some((agent, allow)) = self.settings.agent.as_ref().zip(self.settings.allow.as_ref()) else {
            return Ok(());
        };
        let bot = &self.identity.get().context("the bot has not yet learnt its own id")?.user_id;
        let text = as_typed(&written.text.replacen(&format!("<@{bot}>"), "", 1));
        let (files, photos): (Vec<_>, Vec<_>) =
            written.files.iter().flatten().filter_map(|file| self.file_of(file)).unzip();
        let input = match text.trim() {
            text if !files.is_empty() => Input::Text(text.into()),
            "" => Input::Canned(Canned::Welcome),
            text => Input::typed(text),
        };

        // With its workspace in front, unless that is ours.
        let account = writer.id.trim_start_matches("slack:").to_owned();
        let is_allowed = self.link.gate.config.allows(allow, writer.person.as_deref(), &[&written.channel, &account]);
        let requester = Requester {
            verified: writer.person.is_some(),
            external_id: Some(account),
            person: writer.person,
            ..Requester::anonymous(writer.id, "slack")
        };
        let message = Incoming {
            dedupe_key: Some(format!("{}/{}", written.channel, written.ts)),
            files,
            photos: photos.into_iter().flatten().collect(),
            ..Incoming::new(self.origin_of(written, agent, requester), input)
        };
        let second = written.ts.split('.').next().and_then(|second| second.parse().ok()).unwrap_or_default();
        self.link.take_in(message, is_allowed, second).await
    }

    /// A mention is answered in its thread. A history holds what tools returned for one person, so each has their own there.
    fn origin_of(&self, written: &Written, agent: &str, requester: Requester) -> Origin {
        let thread = written.thread_ts.clone().or((!written.is_direct()).then(|| written.ts.clone()));
        let chat = format!("{}:{}:{}", written.channel, thread.as_deref().unwrap_or_default(), written.user);
        let reply_to =
            Address { channel: self.link.name.clone(), to: written.channel.clone(), thread, ..Address::default() };
        let origin = Origin::new(agent, format!("channel:{}", self.link.name), &chat, requester);
        Origin { reply_to: Some(reply_to), gathers: self.settings.gather_messages, ..origin }
    }

    /// For the model, and for reviewers if it is an image.
    fn file_of(&self, file: &Value) -> Option<(File, Option<Photo>)> {
        let (channel, id) = (self.link.name.clone(), file["url_private"].as_str()?.to_owned());
        let is_image = file["mimetype"].as_str().is_some_and(|kind| kind.starts_with("image/"));
        let photo = is_image.then(|| Photo { channel: Some(channel.clone()), id: id.clone() });
        let name = Some(files::plain_name(file["name"].as_str().unwrap_or("unnamed")));
        let size = file["size"].as_u64().unwrap_or_default() as usize;
        Some((File { name, size, content: FileContent::AtChannel { channel, id, album: None } }, photo))
    }

    /// A file can be a link to anywhere, and the bot's token goes to Slack alone.
    pub(super) async fn download(&self, url: &str) -> Result<Vec<u8>, SendError> {
        let is_slacks = |url: &Url| match &self.settings.api_url {
            Some(api) => url.origin() == api.origin(),
            None => url.scheme() == "https" && url.host_str() == Some("files.slack.com"),
        };
        let url = Url::parse(url)
            .ok()
            .filter(is_slacks)
            .ok_or(SendError::refused("Slack does not keep this file itself."))?;
        let request =
            self.link.gate.tools.http_client().map_err(SendError::temporary)?.get(url).timeout(super::API_TIMEOUT);
        let response = request.bearer_auth(self.settings.bot_token.expose()).send().await;
        match response.map_err(|error| SendError::temporary(cause_of(error)))? {
            response if response.status().is_success() => match read_up_to(response, File::MOST_BYTES).await {
                (bytes, false) if bytes.len() <= File::MOST_BYTES => {
                    Err(SendError::temporary("The download broke off."))
                }
                (bytes, _) => Ok(bytes),
            },
            response => Err(SendError::temporary(format!(
                "Slack answered HTTP {}. The app needs the scope files:read.",
                response.status()
            ))),
        }
    }
}
