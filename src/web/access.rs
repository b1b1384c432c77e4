//! Who may call a route. It is checked before the handler runs, which then only narrows what its caller sees.

use super::Web;
use super::auth::{Caller, Staff};
use super::guards::is_our_host;
use super::problem::Problem;
use super::shedding::{self, Allowance, LARGEST_BODY_WITH_FILES};
use crate::config::{Person, Role};
use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{HeaderMap, Method};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, on};

#[derive(Clone, Copy)]
pub(super) enum Who {
    Anyone,
    /// Whoever has what the handler checks: a link, a signature, or a chat's cookie or token.
    Holder,
    /// A person who is signed in.
    Session(Right),
    /// The rest are by bearer token.
    Client,
    Person(Right),
    ClientOr(Right),
    /// Without a token too, for as long as the server is only for this machine.
    LocalOr(Right),
}

#[derive(Clone, Copy)]
pub(super) enum Right {
    /// Everyone in the config.
    See,
    /// All but auditors. Each review or handoff says which of them.
    Act,
    Transcripts,
    /// Admins and auditors.
    Oversee,
    /// Admins.
    Manage,
    /// Admins and auditors who are not limited to some agents.
    Inspect,
    /// Admins who are not limited to some agents.
    Operate,
}

impl Right {
    pub fn is_held_by(self, person: &Person) -> bool {
        match self {
            Self::See => true,
            Self::Act => person.role != Role::Auditor,
            Self::Transcripts => person.reads_transcripts(),
            Self::Oversee => person.sees_all_reviews(),
            Self::Manage => person.role == Role::Admin,
            Self::Inspect => person.sees_all_reviews() && person.agents.is_none(),
            Self::Operate => person.role == Role::Admin && person.agents.is_none(),
        }
    }

    /// The phrase for someone who lacks it.
    fn refusal(self) -> &'static str {
        match self {
            Self::See | Self::Act => "forbidden_read_only",
            Self::Transcripts => "forbidden_transcripts",
            Self::Oversee => "forbidden_oversee",
            Self::Manage => "forbidden_manage",
            Self::Inspect | Self::Operate => "forbidden_whole_service",
        }
    }
}

pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    who: Who,
    allowance: Allowance,
    handler: MethodRouter<Web>,
}

impl Route {
    pub fn new<T: 'static>(method: Method, path: &'static str, who: Who, handler: impl Handler<T, Web>) -> Self {
        let handler = on(method.clone().try_into().expect("a standard method"), handler);
        Self { method, path, who, allowance: Allowance::USUAL, handler }
    }

    pub fn taking_files(self) -> Self {
        Self { allowance: Allowance { largest_body: LARGEST_BODY_WITH_FILES, ..self.allowance }, ..self }
    }

    pub fn urgent(self) -> Self {
        Self { allowance: Allowance { is_urgent: true, ..self.allowance }, ..self }
    }
}

pub(super) fn router(routes: Vec<Route>, web: &Web) -> Router<Web> {
    routes.into_iter().fold(Router::new(), |router, Route { path, who, allowance, handler, .. }| {
        let admit = middleware::from_fn_with_state((web.clone(), who), admit);
        let guard = middleware::from_fn_with_state((web.bodies.clone(), allowance), shedding::guard);
        router.route(path, handler.route_layer((admit, guard)))
    })
}

async fn admit(State((web, who)): State<(Web, Who)>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let config = &web.gate.config;
    let who = match who {
        Who::LocalOr(_) if !config.server.is_public() && is_local(&web, request.headers()) => Who::Anyone,
        Who::LocalOr(right) => Who::Person(right),
        other => other,
    };
    if let Who::Session(right) = who {
        let staff = Staff::from_cookie(&web, request.headers()).await?;
        request.extensions_mut().insert(staff.clone());
        let mut response = match staff.has(right) {
            true => next.run(request).await,
            false => Problem::forbidden(staff.say(right.refusal())).into_response(),
        };
        // For the page that shows a problem.
        response.extensions_mut().insert(staff);
        return Ok(response);
    }
    if !matches!(who, Who::Anyone | Who::Holder) {
        let caller = web.callers.find(request.headers())?;
        let refusal = match (&caller, who) {
            (Caller::Person(_), Who::Client) => Some("Only a client's token can do this.".into()),
            (Caller::Client(_), Who::Person(_)) => Some("Only a person's token can do this.".into()),
            (Caller::Person(name), Who::Person(right) | Who::ClientOr(right))
                if !right.is_held_by(&config.people[name]) =>
            {
                Some(config.wording_of(name).phrase(right.refusal(), &[]))
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |refusal| Err(Problem::forbidden(refusal)))?;
        request.extensions_mut().insert(caller);
    }
    Ok(next.run(request).await)
}

/// A proxy or a tunnel may have been put in front without `public_url` being set.
fn is_local(web: &Web, headers: &HeaderMap) -> bool {
    is_our_host(web, headers)
        && !["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| headers.contains_key(*name))
}
