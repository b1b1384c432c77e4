//! The WebSocket over which the widget gets late replies, and sends what its user types meanwhile.

use super::follower::Follower;
use super::request::{Asked, Wish};
use super::visitor::Visitor;
use crate::domain::RunId;
use crate::domain::text::markdown_escaped;
use crate::store::{Topic, Update};
use crate::web::Web;
use crate::web::problem::Problem;
use crate::web::shedding::{LARGEST_BODY_WITH_FILES, Meter};
use anyhow::{Context, Result, ensure};
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::json;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, interval};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_util::io::InspectReader;

const MOST_SOCKETS: usize = 2000;
const MOST_OF_ONE_VISITOR: usize = 10;
const HEARTBEAT: &str = "n8n|heartbeat";
const ACKNOWLEDGEMENT: &str = "n8n|heartbeat-ack";
/// It is also when a reply is found whose announcement was lost on its way from another process.
const BETWEEN_HEARTBEATS: Duration = Duration::from_secs(20);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::web) struct Wanted {
    session_id: String,
    execution_id: RunId,
}

pub(in crate::web) async fn open_socket(
    State(web): State<Web>,
    Query(wanted): Query<Wanted>,
    mut request: Request,
) -> Result<Response, Problem> {
    let unknown = || Problem::not_found("This session has no such run.");
    let run = web.gate.store.read().await?.run(wanted.execution_id).await?.ok_or_else(unknown)?;
    let visitor = Visitor::new(&web, run.origin.first_agent(), wanted.session_id, request.headers())?;
    if visitor.origin.conversation != run.origin.conversation {
        return Err(unknown());
    }
    let seat = web.sockets.add_within(&visitor.origin.requester.id, 1, MOST_SOCKETS, MOST_OF_ONE_VISITOR)?;
    let accepted = create_response_with_body(&request, Default::default);
    let accepted =
        accepted.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("This is no WebSocket: {error}.")))?;
    let upgraded = hyper::upgrade::on(&mut request);
    // All that it could show is in the record, so it need not be waited for at shutdown.
    tokio::spawn(async move {
        let talk = async { converse(TokioIo::new(upgraded.await?), Follower::new(visitor, run.created_at)).await };
        if let Some(Err(error)) = web.retired.run_until_cancelled(talk).await {
            tracing::debug!("A widget's socket has ended: {error:#}");
        }
        drop(seat);
    });
    Ok(accepted)
}

async fn converse(connection: impl AsyncRead + AsyncWrite + Unpin, mut follower: Follower) -> Result<()> {
    let Visitor { web, origin, .. } = follower.visitor.clone();
    // A frame takes up the same room as a request's body.
    let new_meter = || Meter::new(web.bodies.clone(), String::new(), LARGEST_BODY_WITH_FILES);
    let (meter, is_too_much) = (Mutex::new(new_meter()), tokio::sync::Notify::new());
    let meter = || meter.lock().unwrap_or_else(PoisonError::into_inner);
    let metered = InspectReader::new(connection, |bytes: &[u8]| {
        meter().count(bytes.len()).unwrap_or_else(|_| is_too_much.notify_one())
    });
    let limit = Some(LARGEST_BODY_WITH_FILES);
    let settings = WebSocketConfig::default().read_buffer_size(4096).max_message_size(limit).max_frame_size(limit);
    let mut socket = WebSocketStream::from_raw_socket(metered, Role::Server, Some(settings)).await;

    let mut updates = web.gate.store.live().subscribe(Topic::Conversation(origin.conversation));
    let (mut heartbeats, mut heard_at) = (interval(BETWEEN_HEARTBEATS), Instant::now());
    loop {
        let mut frames = Vec::new();
        tokio::select! {
            biased;
            () = is_too_much.notified() => anyhow::bail!("there is no room for its frame"),
            _ = heartbeats.tick() => {
                ensure!(heard_at.elapsed() < LONGEST_SILENCE, "it does not answer");
                frames.push(HEARTBEAT.to_owned());
            }
            update = updates.next() => if let Update::Draft(_) | Update::DraftDropped = update { continue },
            received = socket.next() => {
                let (received, _room) = (received.context("it was closed")??, std::mem::replace(&mut *meter(), new_meter()));
                heard_at = Instant::now();
                let Message::Text(text) = received else { continue };
                let Some(refusal) = take_in(&follower.visitor, &text).await.err() else { continue };
                frames.push(json!({ "type": "error", "message": markdown_escaped(&refusal.detail) }).to_string());
            }
        }
        frames.extend(follower.fresh().await?.iter().map(|bubble| bubble.frame().to_string()));
        for frame in frames {
            tokio::time::timeout(LONGEST_SILENCE, socket.send(Message::text(frame))).await??;
        }
    }
}

async fn take_in(visitor: &Visitor, frame: &str) -> Result<(), Problem> {
    if frame != ACKNOWLEDGEMENT
        && let Wish::Send(message) = Asked::from_json(frame.as_bytes())?.wish
    {
        visitor.send(message).await?;
    }
    Ok(())
}
