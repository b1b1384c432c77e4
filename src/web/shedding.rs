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
    let received = tokio::time::timeout(PATIENCE, receive(body, allowance.largest_body, &bodies, &sender));
    let (body, _held) = received.await.map_err(too_slow)??;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

/// Bytes count once they have come, so a client that only announces many holds nothing.
async fn receive(body: Body, largest: usize, bodies: &Load, sender: &str) -> Result<(Vec<u8>, Vec<Share>), Problem> {
    let check_size = |size: u64| match size <= largest as u64 {
        true => Ok(()),
        false => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!(
                "A request body can have at most {LARGEST_BODY} bytes, and one to an agent {} MB of files besides.",
                File::MOST_BYTES >> 20
            ),
        )),
    };
    check_size(body.size_hint().lower())?;
    let (mut pieces, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), Vec::new());
    let broken = |_| Problem::new(StatusCode::BAD_REQUEST, "The body broke off.");
    while let Some(piece) = pieces.try_next().await.map_err(broken)? {
        let size = bytes.len() + piece.len();
        check_size(size as u64)?;
        while size > (held.len() + 1) * FREE_BYTES {
            held.push(bodies.add_within(sender, FREE_BYTES, MOST_BYTES_IN_ALL, MOST_BYTES_IN_ALL / 2)?);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok((bytes, held))
}
