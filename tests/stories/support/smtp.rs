//! A mail server that keeps what it is sent.

use super::queue::Queue;
use base64::prelude::{BASE64_STANDARD, Engine};
use mail_parser::MessageParser;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug)]
pub struct Mail {
    /// From the envelope.
    pub recipients: Vec<String>,
    pub raw: String,
    pub text: String,
    pub html: String,
}

impl Mail {
    pub fn read(recipients: Vec<String>, raw: String) -> Self {
        let parsed = MessageParser::default().parse(&raw).unwrap();
        let (text, html) =
            (parsed.body_text(0).unwrap().replace("\r\n", "\n"), parsed.body_html(0).unwrap().into_owned());
        Self { recipients, raw, text, html }
    }

    pub fn header(&self, name: &'static str) -> String {
        let parsed = MessageParser::default().parse(&self.raw).unwrap();
        parsed.header_raw(name).unwrap_or_default().trim().into()
    }

    pub fn link(&self) -> String {
        self.text.trim().lines().last().unwrap().into()
    }
}

#[derive(Default)]
pub struct Smtp {
    pub mails: Queue<Mail>,
    /// The answer to every `RCPT`, in place of 250.
    pub refusal: Mutex<Option<&'static str>>,
    /// It takes a mail and closes the connection without a word.
    pub hangs_up: AtomicBool,
    /// It takes mail only after a sign-in by XOAUTH2, as bot@example.com.
    pub wants_token: AtomicBool,
}

impl Smtp {
    pub async fn next_for(&self, person: &str) -> Mail {
        self.mails.next_where(|mail| mail.recipients == [format!("{person}@example.com")]).await
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((connection, _)) = listener.accept().await {
            tokio::spawn(self.clone().converse(connection));
        }
    }

    async fn converse(self: Arc<Self>, connection: TcpStream) -> std::io::Result<()> {
        let (reader, mut writer) = connection.into_split();
        let (mut lines, mut recipients, mut is_signed_in) = (BufReader::new(reader).lines(), Vec::new(), false);
        writer.write_all(b"220 stand-in\r\n").await?;
        while let Some(command) = lines.next_line().await? {
            let answer = match &command[..4] {
                "EHLO" if self.wants_token.load(Relaxed) => "250-stand-in\r\n250 AUTH XOAUTH2",
                "AUTH" => {
                    let claim = BASE64_STANDARD.decode(command.trim_start_matches("AUTH XOAUTH2 ")).unwrap_or_default();
                    is_signed_in = claim.starts_with(b"user=bot@example.com\x01auth=Bearer access-token-")
                        && claim.ends_with(b"\x01\x01");
                    if is_signed_in { "235 accepted" } else { "535 refused" }
                }
                "MAIL" if self.wants_token.load(Relaxed) && !is_signed_in => "530 sign in first",
                "EHLO" | "NOOP" | "MAIL" | "RSET" => "250 ok",
                "RCPT" => self.refusal.lock().unwrap().unwrap_or_else(|| {
                    recipients.push(super::between(&command, "<", ">").to_owned());
                    "250 ok"
                }),
                "DATA" => {
                    writer.write_all(b"354 go on\r\n").await?;
                    let mut raw = String::new();
                    while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                        raw.extend([line.strip_prefix('.').unwrap_or(&line), "\r\n"]);
                    }
                    if raw.lines().any(|line| line.len() > 998) {
                        "500 line too long"
                    } else {
                        self.mails.push(Mail::read(std::mem::take(&mut recipients), raw));
                        if self.hangs_up.load(Relaxed) {
                            return Ok(());
                        }
                        "250 queued"
                    }
                }
                "QUIT" => "221 bye",
                _ => "502 not implemented",
            };
            writer.write_all(format!("{answer}\r\n").as_bytes()).await?;
        }
        Ok(())
    }
}
