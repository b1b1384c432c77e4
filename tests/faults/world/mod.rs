//! Stand-ins that take any load, write down what they see, and are as slow, down or cut off as the storm makes them.

mod model;
mod slack;
mod smtp;
mod telegram;

use crate::ledger::{Ledger, Order, TargetRequest};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

pub const SERVICES: [&str; 5] = ["model", "slack", "smtp", "target", "telegram"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Slow,
    Down,
    /// It does the work, and the connection breaks in the middle of its answer.
    Cut,
}

/// The first copy of an approval's card.
pub struct Card {
    pub approval: String,
    pub order: u64,
    pub amount: i64,
    /// A Slack button's value, or the path of an email's link.
    pub button: String,
}

pub struct World {
    pub seed: u64,
    pub url: String,
    pub smtp_url: String,
    pub ledger: Mutex<Ledger>,
    pub troubles: Mutex<HashMap<&'static str, Trouble>>,
    /// How many orders customers have begun.
    pub orders_begun: AtomicU64,
    pub is_past_drains: AtomicBool,
    pub updates: telegram::Updates,
    cards: mpsc::UnboundedSender<Card>,
}

impl World {
    pub async fn start(seed: u64) -> (Arc<Self>, mpsc::UnboundedReceiver<Card>) {
        let (web, mail) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, smtp_url) =
            (format!("http://{}", web.local_addr().unwrap()), format!("smtp://{}", mail.local_addr().unwrap()));
        let ((ledger, troubles, orders_begun, is_past_drains, updates), (cards, arriving)) =
            (Default::default(), mpsc::unbounded_channel());
        let world =
            Arc::new(Self { seed, url, smtp_url, ledger, troubles, orders_begun, is_past_drains, updates, cards });
        let routes = Router::new()
            .route("/model/chat/completions", post(model::answer))
            .route("/slack/{method}", post(slack::answer))
            .route("/telegram/{bot}/{method}", post(telegram::answer))
            .layer(middleware::from_fn_with_state(world.clone(), with_troubles))
            .route("/target/{tool}", post(target))
            .with_state(world.clone());
        tokio::spawn(axum::serve(web.tap_io(|connection| drop(connection.set_nodelay(true))), routes).into_future());
        tokio::spawn(smtp::serve(world.clone(), mail));
        (world, arriving)
    }

    pub fn note<T>(&self, order: u64, note: impl FnOnce(&mut Order) -> T) -> T {
        note(self.ledger.lock().unwrap().orders.entry(order).or_default())
    }

    /// Waits if the service is slow.
    async fn trouble_of(&self, service: &str) -> Option<Trouble> {
        let trouble = self.troubles.lock().unwrap().get(service).copied();
        if trouble == Some(Trouble::Slow) {
            tokio::time::sleep(Duration::from_millis(rand::random_range(500..4000))).await;
        }
        trouble
    }

    /// `text` has the review's message. A card without a button is of an approval that has ended.
    fn take_card(&self, text: &str, approval: &str, button: Option<&str>) {
        let values = between(text, "Values: ", ";").and_then(|values| values.split_once(' '));
        let Some((Ok(order), Ok(amount))) = values.map(|(order, amount)| (order.parse(), amount.parse())) else {
            return;
        };
        match button {
            Some(button) if self.note(order, |order| order.cards.insert(approval.into())) => {
                let _ = self.cards.send(Card { approval: approval.into(), order, amount, button: button.into() });
            }
            Some(_) => {}
            None => self.note(order, |order| order.has_ended_card = true),
        }
    }
}

pub fn between<'t>(text: &'t str, start: &str, end: &str) -> Option<&'t str> {
    text.split_once(start)?.1.split(end).next()
}

async fn with_troubles(State(world): State<Arc<World>>, request: Request, next: Next) -> Response {
    let trouble = world.trouble_of(request.uri().path().split('/').nth(1).unwrap()).await;
    troubled(trouble, next.run(request)).await
}

async fn troubled(trouble: Option<Trouble>, answer: impl Future<Output = Response>) -> Response {
    match trouble {
        Some(Trouble::Down) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Trouble::Cut) => {
            let (head, body) = answer.await.into_parts();
            let whole = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let cut = async {
                // The first half has to be on its way.
                tokio::time::sleep(Duration::from_millis(5)).await;
                Err(std::io::Error::other("cut"))
            };
            Response::from_parts(
                head,
                Body::from_stream(stream::iter([Ok(whole.slice(..whole.len() / 2))]).chain(stream::once(cut))),
            )
        }
        _ => answer.await,
    }
}

/// Every request counts, whatever it is answered.
async fn target(State(world): State<Arc<World>>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let (amount, key) =
        (body["amount"].as_i64().unwrap(), headers["idempotency-key"].to_str().unwrap().trim_matches('"').into());
    let is_before_storm = !world.is_past_drains.load(Relaxed);
    world.note(body["order"].as_u64().unwrap(), |order| {
        order.requests.push(TargetRequest {
            amount,
            was_approved: order.approved.contains(&amount),
            key,
            is_before_storm,
        });
    });
    if is_before_storm {
        // So that each drain has calls in flight.
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    troubled(world.trouble_of("target").await, async { r#"{"receipt":"R-77"}"#.into_response() }).await
}
