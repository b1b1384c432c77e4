//! Refusing what a process has no room for, before it takes up any: connections, and the bytes of bodies.

use super::auth::{Caller, Staff};
use super::problem::Problem;
use crate::domain::{File, Load, Overloaded, Share};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::TryStreamExt;
use std::time::Duration;

pub(super) const LARGEST_BODY: usize = 1 << 20;
/// Base64 makes files a third longer.
pub(super) const LARGEST_BODY_WITH_FILES: usize = File::MOST_BYTES / 3 * 4 + 2 * LARGEST_BODY;
/// This much of a body is always taken, so that uploads cannot crowd out votes and plain messages.
const FREE_BYTES: usize = 64 << 10;
/// Beyond that, of all requests that are being received or answered. One caller gets half, and all strangers are one.
const MOST_BYTES_IN_ALL: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// On a request whose connection is one more than there is room for.
#[derive(Clone)]
pub(super) struct Crowded;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub largest_body: usize,
    /// A vote, a pause or a probe, which is served even in a crowd.
    pub is_urgent: bool,
}

impl Allowance {
    pub const USUAL: Self = Self { largest_body: LARGEST_BODY, is_urgent: false };
}

pub(super) async fn guard(
    State((bodies, allowance)): State<(Load, Allowance)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if request.extensions().get::<Crowded>().is_some() && !allowance.is_urgent {
        return Err(Overloaded.into());
    }
    let (head, body) = request.into_parts();
    let staff = || head.extensions.get::<Staff>().map(|staff| staff.name.clone());
    let sender = head.extensions.get::<Caller>().map(Caller::name).or_else(staff).unwrap_or_default();
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive within two minutes.");
    let received = tokio::time::timeout(PATIENCE, receive(body, Meter::new(bodies, sender, allowance.largest_body)));
    let (body, _held) = received.await.map_err(too_slow)??;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

async fn receive(body: Body, mut meter: Meter) -> Result<(Vec<u8>, Meter), Problem> {
    meter.check_size(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
    let (mut pieces, mut bytes) = (body.into_data_stream(), Vec::new());
    let broken = |_| Problem::new(StatusCode::BAD_REQUEST, "The body broke off.");
    while let Some(piece) = pieces.try_next().await.map_err(broken)? {
        meter.count(piece.len())?;
        bytes.extend_from_slice(&piece);
    }
    Ok((bytes, meter))
}

/// Holds room for one body until it is dropped. Bytes count once they have come, so a client that only announces many
/// holds nothing.
pub(super) struct Meter {
    bodies: Load,
    sender: String,
    largest: usize,
    size: usize,
    held: Vec<Share>,
}

impl Meter {
    pub fn new(bodies: Load, sender: String, largest: usize) -> Self {
        Self { bodies, sender, largest, size: 0, held: Vec::new() }
    }

    pub fn count(&mut self, bytes: usize) -> Result<(), Problem> {
        self.size += bytes;
        self.check_size(self.size)?;
        while self.size > (self.held.len() + 1) * FREE_BYTES {
            self.held.push(self.bodies.add_within(
                &self.sender,
                FREE_BYTES,
                MOST_BYTES_IN_ALL,
                MOST_BYTES_IN_ALL / 2,
            )?);
        }
        Ok(())
    }

    fn check_size(&self, size: usize) -> Result<(), Problem> {
        let files = File::MOST_BYTES >> 20;
        let limits = || {
            format!(
                "A request body can have at most {LARGEST_BODY} bytes, and one to an agent {files} MB of files besides."
            )
        };
        if size <= self.largest { Ok(()) } else { Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, limits())) }
    }
}
