use super::{Trouble, World, between};
use mail_parser::MessageParser;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub async fn serve(world: Arc<World>, listener: TcpListener) {
    while let Ok((connection, _)) = listener.accept().await {
        tokio::spawn(converse(world.clone(), connection));
    }
}

async fn converse(world: Arc<World>, connection: TcpStream) -> Option<()> {
    connection.set_nodelay(true).ok()?;
    let (reader, mut writer) = connection.into_split();
    let (mut lines, mut answer) = (BufReader::new(reader).lines(), "220 stand-in");
    loop {
        writer.write_all(format!("{answer}\r\n").as_bytes()).await.ok()?;
        if lines.next_line().await.ok()?? != "DATA" {
            answer = "250 ok";
            continue;
        }
        let trouble = world.trouble_of("smtp").await;
        if trouble == Some(Trouble::Down) {
            return writer.write_all(b"421 closing\r\n").await.ok();
        }
        writer.write_all(b"354 go on\r\n").await.ok()?;
        let mut raw = String::new();
        while let Some(line) = Some(lines.next_line().await.ok()??).filter(|line| line != ".") {
            raw.extend([line.strip_prefix('.').unwrap_or(&line), "\r\n"]);
        }
        take(&world, &raw);
        (trouble != Some(Trouble::Cut)).then_some(())?;
        answer = "250 queued";
    }
}

fn take(world: &World, raw: &str) -> Option<()> {
    let mail = MessageParser::default().parse(raw)?;
    let (text, (approval, rest)) = (mail.body_text(0)?, mail.message_id()?.split_once('.')?);
    let link = between(&text, "/review/", "\n").filter(|_| rest.starts_with("pending"));
    world.take_card(&text, approval, link.map(|token| format!("/review/{}", token.trim())).as_deref());
    Some(())
}
