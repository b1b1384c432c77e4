//! Email: a card with a link to the page that has the buttons, and then the ending in the same thread.

use super::Link;
use crate::config::EmailConfig;
use crate::domain::{Address, ApprovalState, Card, Channel, Mail, Outgoing, Pace, Paces, SendError, sha256};
use anyhow::Result;
use async_trait::async_trait;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MessageBuilder, MultiPart, SinglePart};
use lettre::transport::smtp;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use std::sync::Arc;
use std::time::Duration;
use url::{Host, Url};

/// In characters. Gmail clips a message at about 100 KB.
const LONGEST_SECTION: usize = 8000;

pub(super) struct Email {
    link: Link,
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    pace: Option<Pace>,
}

impl Email {
    pub fn new(link: Link, config: &EmailConfig) -> Result<Self> {
        let url = with_tls_for_passwords(config.smtp_url.expose().parse()?);
        let transport =
            AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())?.timeout(Some(Duration::from_secs(20)));
        let pace = config.sends_a_minute.map(|a_minute| Pace::of_sends(link.name.clone(), a_minute.get(), None));
        Ok(Self { link, transport: transport.build(), from: config.from.clone(), pace })
    }

    /// Finds a wrong host or password now, and not when the first card is due.
    pub async fn check_connection(self: Arc<Self>) {
        self.link.keep_trying(|| async { self.transport.test_connection().await.map_err(explained) }).await;
    }

    fn envelope(&self, to: &Address) -> Result<MessageBuilder> {
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
        Ok(Message::builder()
            .from(self.from.clone())
            .to(to.to.parse()?)
            .raw_header(header("Auto-Submitted", "auto-generated"))
            .raw_header(header("X-Auto-Response-Suppress", "OOF, AutoReply")))
    }

    /// `follows` is set if this reviewer has had the pending card.
    fn card(&self, to: &Address, card: Card, follows: bool) -> Result<Message> {
        let (card, wording) = (card.within(LONGEST_SECTION), self.link.gate.config.wording_at(to));
        // The same on every attempt, so that mail programs can tell a repeat.
        let id_of = |state: ApprovalState| {
            format!(
                "<{}.{}.{}@{}>",
                card.approval,
                <&str>::from(state),
                &sha256(&to.to)[..12],
                self.from.email.domain()
            )
        };
        // Mail programs thread by subject too, so each approval needs its own.
        let approval = card.approval.to_string();
        let subject = format!("{} [{}]", card.title, &approval[approval.len() - 6..]);
        let mut message = self.envelope(to)?.subject(subject).message_id(Some(id_of(card.state)));
        if follows {
            message = message.in_reply_to(id_of(ApprovalState::Pending)).references(id_of(ApprovalState::Pending));
        }
        let (text, html) = (wording.email("email.txt", &card)?, wording.email("email.html", &card)?);
        Ok(message.multipart(MultiPart::alternative_plain_html(text, html))?)
    }

    fn mail(&self, mail: Mail) -> Result<Message> {
        let id = format!("<{}@{}>", mail.id, self.from.email.domain());
        let mut message = Message::builder().from(self.from.clone()).subject(mail.subject).message_id(Some(id));
        message = mail.to.into_iter().fold(message, MessageBuilder::to);
        message = mail.cc.into_iter().fold(message, MessageBuilder::cc);
        message = mail.bcc.into_iter().fold(message, MessageBuilder::bcc);
        message = mail.reply_to.into_iter().fold(message, MessageBuilder::reply_to);
        Ok(message.singlepart(SinglePart::plain(mail.text))?)
    }

    fn text(&self, to: &Address, text: String) -> Result<Message> {
        let subject = text.lines().next().unwrap_or_default();
        Ok(self.envelope(to)?.subject(subject).message_id(None).singlepart(SinglePart::plain(text))?)
    }
}

#[async_trait]
impl Channel for Email {
    fn paces(&self, _: &Address, _is_update: bool) -> Paces {
        Paces { of_place: self.pace.clone(), overall: None }
    }

    /// The receipt is the state that was last mailed. A sent email cannot be edited, so only a new state gets another.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let (state, email) = match message {
            // The ending is mailed once, so it waits for the call's result.
            Outgoing::Card(card) if card.is_settling => return Ok(()),
            Outgoing::Handoff(_) | Outgoing::InThread { .. } | Outgoing::Event { .. } | Outgoing::Memory(_) => {
                return Ok(());
            }
            Outgoing::Mail(mail) => {
                // After this, a connection that breaks may have carried the mail.
                let connected = self.transport.test_connection().await;
                connected.map_err(|error| SendError { may_have_arrived: false, ..explained(error) })?;
                ("mail", self.mail(*mail))
            }
            Outgoing::Card(card) if receipt.as_deref() == Some(card.state.into()) => return Ok(()),
            Outgoing::Card(card) => (card.state.into(), self.card(to, *card, receipt.is_some())),
            Outgoing::Plain(text) | Outgoing::Markdown(text) | Outgoing::Offering(text, _) => {
                ("text", self.text(to, text))
            }
        };
        let email = email.map_err(|error| SendError::refused(format!("Cannot write the email: {error}")))?;
        self.transport.send(email).await.map_err(explained)?;
        *receipt = Some(state.into());
        Ok(())
    }
}

/// A password never crosses the network in the clear because `?tls=required` was forgotten.
fn with_tls_for_passwords(mut url: Url) -> Url {
    let is_local = match url.host().map(|host| Host::parse(&host.to_string())) {
        Some(Ok(Host::Ipv4(ip))) => ip.is_loopback(),
        Some(Ok(Host::Ipv6(ip))) => ip.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    };
    if url.scheme() == "smtp" && url.password().is_some() && url.query().is_none() && !is_local {
        url.set_query(Some("tls=required"));
    }
    url
}

fn explained(error: smtp::Error) -> SendError {
    match error.status().map(u16::from) {
        Some(530 | 534 | 535) => SendError::temporary(format!(
            "The mail server refused the sign-in. Check the user and password in `smtp_url`. ({error})"
        )),
        Some(_) if error.is_permanent() => SendError::refused(format!("The mail server refused the email: {error}")),
        Some(_) => SendError::temporary(format!("The mail server put the email off: {error}")),
        None if error.is_client() => SendError::temporary(format!("The mail server cannot take this email: {error}")),
        None => SendError::unanswered(format!("Cannot reach the mail server. Check `smtp_url`. ({error})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_for_another_host_needs_tls() {
        let query = |url: &str| with_tls_for_passwords(url.parse().unwrap()).query().map(str::to_owned);
        assert_eq!(query("smtp://bot:pw@mail.example.com:587").as_deref(), Some("tls=required"));
        assert_eq!(query("smtp://bot:pw@127.0.0.1:1025"), None);
        assert_eq!(query("smtps://bot:pw@mail.example.com"), None);
    }
}
