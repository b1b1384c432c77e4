//! Handing an email to Gmail's API or to Microsoft Graph, as the same MIME that SMTP would carry.

use crate::channels::rest::{Rest, Vendor};
use crate::domain::SendError;
use crate::domain::text::url_encoded;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use lettre::{Address, Message};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::json;

pub(super) const GMAIL: Vendor = Vendor {
    name: "Gmail",
    usual_url: "https://gmail.googleapis.com",
    advice: |status, answer| match (status.as_u16(), answer["error"]["status"].as_str()) {
        (401 | 403, _) => {
            "Turn on the Gmail API, and give the credential the scope https://www.googleapis.com/auth/gmail.send."
        }
        (_, Some("FAILED_PRECONDITION")) => {
            "A service account needs domain-wide delegation, and the mailbox as its `subject`."
        }
        _ => "",
    },
};

pub(super) const OUTLOOK: Vendor = Vendor {
    name: "Microsoft Graph",
    usual_url: "https://graph.microsoft.com/v1.0",
    advice: |status, _| match status.as_u16() {
        401 | 403 => {
            "The app needs the permission Mail.Send with an admin's consent, and the scope https://graph.microsoft.com/.default."
        }
        404 => "`from` must be a mailbox in the credential's tenant.",
        _ => "",
    },
};

/// Returns Gmail's id of the thread, without which it would file the next email apart.
pub(super) async fn send_by_gmail(
    rest: &Rest,
    email: Message,
    thread: Option<&str>,
) -> Result<Option<String>, SendError> {
    let mut request = json!({ "raw": BASE64_URL_SAFE.encode(email.formatted()) });
    thread.iter().for_each(|&thread| request["threadId"] = thread.into());
    Ok(rest.send(Method::POST, "/gmail/v1/users/me/messages/send", &request).await?["threadId"]
        .as_str()
        .map(Into::into))
}

pub(super) async fn send_by_outlook(rest: &Rest, email: Message, from: &Address) -> Result<(), SendError> {
    let (path, mime) =
        (format!("/users/{}/sendMail", url_encoded(from.as_ref())), BASE64_STANDARD.encode(email.formatted()));
    rest.call(Method::POST, &path, |request| request.header(CONTENT_TYPE, "text/plain").body(mime.clone()))
        .await
        .map(drop)
}
