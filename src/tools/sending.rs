//! `kind = "email"` and `kind = "message"`. Unlike the outbox, they send once: a repeat would reach a person twice.

use crate::config::ToolKind;
use crate::domain::text::{is_longer, shortened};
use crate::domain::{Address, CallId, Json, Mail, Object, Outcome, Outgoing, Senders};
use crate::template::Values;
use lettre::message::{Mailbox, Mailboxes};
use std::time::Duration;

/// In characters. It is what Slack takes in one piece.
const LONGEST_MESSAGE: usize = 3000;
const MOST_RECIPIENTS: usize = 50;

/// For a card. It has the addresses alone, which a name such as "billing@example.com <x@y>" could disguise.
pub(super) fn target(kind: &ToolKind, values: Values) -> Result<String, String> {
    Ok(match compose(kind, values, "")? {
        (Address { channel, .. }, Outgoing::Mail(mail)) => {
            let recipients = Vec::from_iter(mail.recipients().map(|mailbox| mailbox.email.to_string()));
            format!("An email through {channel} to {}", recipients.join(", "))
        }
        (Address { channel, to, .. }, _) => format!("A message through {channel} to {to}"),
    })
}

pub(super) async fn send(
    senders: &Senders,
    kind: &ToolKind,
    values: Values<'_>,
    call: CallId,
    timeout: Duration,
) -> Outcome {
    let (to, message) = match compose(kind, values, &call.to_string()) {
        Ok(composed) => composed,
        Err(cause) => return Outcome::Failed(cause),
    };
    let Some(channel) = senders.get(&to.channel) else { return Outcome::Failed("its channel is not running".into()) };
    let mut receipt = None;
    match tokio::time::timeout(timeout, channel.send(&to, message, &mut receipt)).await {
        Ok(Ok(())) => Outcome::Succeeded("Sent.".into()),
        Ok(Err(error)) if !error.may_have_arrived && receipt.is_none() => Outcome::Failed(error.cause),
        Ok(Err(error)) => Outcome::Unknown(error.cause),
        Err(_) => Outcome::Unknown(format!("no answer within {timeout:?}")),
    }
}

fn compose(kind: &ToolKind, values: Values, id: &str) -> Result<(Address, Outgoing), String> {
    let fields = Object::from_iter(kind.fields().into_iter().map(|(name, shape)| (name.into(), shape.value(values))));
    let value = |name: &str| fields.get(name).filter(|value| !matches!(value, Json::Null));
    let optional = |name| value(name).map(|value| value.text().into_owned()).filter(|text| !text.trim().is_empty());
    let required = |name| optional(name).ok_or(format!("`{name}` cannot be empty"));
    let (text, channel) = (required("text")?, kind.channel().cloned().unwrap_or_default());
    if let ToolKind::Message(_) = kind {
        if is_longer(&text, LONGEST_MESSAGE) {
            return Err(format!("a message can have at most {LONGEST_MESSAGE} characters"));
        }
        return Ok((
            Address { channel, to: required("to")?, thread: optional("thread"), ..Address::default() },
            Outgoing::Plain(text),
        ));
    }
    let list = |name| value(name).map_or(Ok(Vec::new()), mailboxes);
    let (to, cc, bcc, reply_to) = (list("to")?, list("cc")?, list("bcc")?, list("reply_to")?);
    let mail = Mail { id: id.into(), to, cc, bcc, reply_to, subject: required("subject")?, text };
    match () {
        () if mail.to.is_empty() => Err("`to` cannot be empty".into()),
        () if mail.recipients().count() > MOST_RECIPIENTS => {
            Err(format!("an email can have at most {MOST_RECIPIENTS} recipients"))
        }
        () if mail.subject.contains(char::is_control) => Err("`subject` must be one line".into()),
        () => Ok((Address { channel, ..Address::default() }, Outgoing::Mail(Box::new(mail)))),
    }
}

/// From an array, or a text with commas.
fn mailboxes(value: &Json) -> Result<Vec<Mailbox>, String> {
    match value {
        Json::Array(items) => Ok(items.iter().map(mailboxes).collect::<Result<Vec<_>, _>>()?.concat()),
        Json::Null => Ok(Vec::new()),
        Json::String(text) if text.trim().is_empty() => Ok(Vec::new()),
        Json::String(text)
            if !text.contains(char::is_control)
                && let Ok(list) = text.trim().parse::<Mailboxes>() =>
        {
            Ok(list.into())
        }
        other => Err(format!("`{}` is no email address", shortened(&other.text(), 100))),
    }
}
