//! How often one place may try to sign in, and one mailbox be sent a link.

use crate::domain::sha256;
use crate::store::{Limiter, Tx};
use crate::template::Wording;
use crate::web::Web;
use crate::web::auth::wording_for;
use crate::web::problem::Problem;
use anyhow::Context;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use governor::Quota;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::Arc;

const TRIES: Quota = Quota::per_minute(NonZeroU32::new(10).unwrap());
const MAILS: Quota = Quota::per_hour(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

pub(super) struct Throttle {
    by_network: Limiter,
    by_mailbox: Limiter,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            by_network: Limiter::new("sign-ins from".into(), TRIES),
            by_mailbox: Limiter::new("sign-in links to".into(), MAILS),
        }
    }
}

/// A request from someone who has yet to sign in.
pub(in crate::web) struct Knock {
    from: IpAddr,
    pub(super) wording: Arc<Wording>,
}

impl FromRequestParts<Web> for Knock {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, web: &Web) -> Result<Self, Problem> {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().context("no peer")?.ip().to_canonical();
        // A proxy on this machine adds its own peer at the end. Anything before that is the client's word.
        let last_line = parts.headers.get_all("x-forwarded-for").into_iter().next_back().filter(|_| peer.is_loopback());
        let forwarded = last_line.and_then(|line| line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
        Ok(Self { from: forwarded.unwrap_or(peer), wording: wording_for(web, &parts.headers, None) })
    }
}

impl Knock {
    pub(super) async fn count(&self, web: &Web) -> Result<(), Problem> {
        // One subscriber has a whole /64.
        let network = IpNet::new_assert(self.from, if self.from.is_ipv6() { 64 } else { 32 }).trunc();
        self.check(web, &web.doors.throttle.by_network, network.to_string()).await
    }

    pub(super) async fn count_mail(&self, web: &Web, email: &str) -> Result<(), Problem> {
        self.check(web, &web.doors.throttle.by_mailbox, sha256(email.to_lowercase())).await
    }

    async fn check(&self, web: &Web, limiter: &Limiter, caller: String) -> Result<(), Problem> {
        let too_often = |wait| Problem::too_fast(self.wording.phrase("sign_in_too_often", &[]), wait);
        let Some(pace) = limiter.count(&caller, &web.gate.store).map_err(too_often)? else { return Ok(()) };
        let wait = pace.every;
        web.gate
            .store
            .write(async move |tx: &mut Tx| tx.take_turn(&pace).await)
            .await?
            .then_some(())
            .ok_or_else(|| too_often(wait))
    }
}
