//! Every route, with who may call it. Each channel has its own under `/channels`, where it checks its service's signature.

use super::access::Right::{Act, Inspect, Manage, Operate, Oversee, See, Transcripts};
use super::access::Route;
use super::access::Who::{Anyone, Client, ClientOr, Holder, LocalOr, Person, Session};
use super::chat::{self, embed, handoffs};
use super::dashboard::{
    agents, attention, charts, conversations, export, inbox, runs, search, servers, setup, switches,
};
use super::review::{self, resolve};
use super::sign_in::{self, oidc};
use super::{api, hooks, monitoring, pages, widget};
use axum::http::Method;

/// The method and the path of each.
pub fn every_route() -> Vec<(Method, &'static str)> {
    for_browsers().into_iter().chain(for_programs()).map(|route| (route.method, route.path)).collect()
}

macro_rules! routes {
    ($($method:ident $path:literal, $who:expr => $handler:path $(, $option:ident)?;)*) => {
        vec![$(Route::new(Method::$method, $path, $who, $handler)$(.$option())?),*]
    };
}

pub(super) fn for_browsers() -> Vec<Route> {
    routes! {
        GET "/assets/{name}", Anyone => pages::asset;
        GET "/login", Anyone => sign_in::page;
        POST "/login", Anyone => sign_in::mail_link;
        GET "/login/{token}", Holder => sign_in::offer;
        POST "/login/{token}", Holder => sign_in::by_link;
        GET "/oidc", Anyone => oidc::begin;
        GET "/oidc/callback", Holder => oidc::finish;
        POST "/logout", Anyone => sign_in::sign_out;

        GET "/", Session(See) => inbox::page;
        GET "/events", Session(See) => inbox::events;
        GET "/approvals", Session(See) => search::page;
        GET "/approvals/export", Session(See) => export::file;
        GET "/approvals/{id}", Session(See) => review::show_signed_in, urgent;
        POST "/approvals/{id}", Session(Act) => review::decide_signed_in, urgent;
        GET "/approvals/{id}/photos/{number}", Session(See) => review::photo_signed_in;
        GET "/review/{token}", Holder => review::show_by_link, urgent;
        POST "/review/{token}", Holder => review::decide_by_link, urgent;
        GET "/review/{token}/photos/{number}", Holder => review::photo_by_link;

        GET "/attention", Session(See) => attention::page;
        POST "/deliveries/{id}/retry", Session(Act) => attention::retry;
        POST "/calls/{id}/resolution", Session(Act) => resolve::press;
        GET "/servers/{name}", Session(Inspect) => servers::page;
        POST "/servers/{name}", Session(Operate) => servers::accept;

        GET "/handoffs/{id}", Session(Act) => handoffs::page;
        POST "/handoffs/{id}", Session(Act) => handoffs::hand_back;
        POST "/handoffs/{id}/messages", Session(Act) => handoffs::send;
        GET "/handoffs/{id}/events", Session(Act) => handoffs::events;
        GET "/handoffs/{id}/photos/{number}", Session(Act) => handoffs::photo;

        GET "/runs", Session(Oversee) => runs::list;
        GET "/runs/{id}", Session(Transcripts) => runs::page;
        GET "/conversations", Session(Oversee) => conversations::list;
        GET "/conversations/{id}", Session(Transcripts) => conversations::page;
        GET "/conversations/{id}/images/{image}", Session(Transcripts) => conversations::image;
        POST "/conversations/{id}/takeover", Session(Manage) => conversations::take_over;
        POST "/conversations/{id}/reset", Session(Manage) => conversations::reset;
        POST "/conversations/{id}/erasure", Session(Manage) => conversations::erase;

        GET "/agents", Session(Oversee) => agents::page;
        POST "/switches", Session(Manage) => switches::press, urgent;
        GET "/config.toml", Session(Inspect) => agents::config_file;
        GET "/charts", Session(Oversee) => charts::page;
        GET "/setup", Session(Inspect) => setup::page;
        POST "/setup", Session(Operate) => setup::send_test_card;

        GET "/agents/{agent}/chat", Session(Manage) => chat::page;
        POST "/agents/{agent}/chat/messages", Session(Manage) => chat::send, taking_files;
        POST "/agents/{agent}/chat/approvals/{id}", Session(Manage) => chat::press, urgent;
        GET "/agents/{agent}/chat/events", Session(Manage) => chat::events;
        GET "/agents/{agent}/chat/images/{image}", Session(Manage) => chat::image;

        GET "/chat/{agent}", Holder => chat::page;
        POST "/chat/{agent}/messages", Holder => chat::send, taking_files;
        POST "/chat/{agent}/approvals/{id}", Holder => chat::press, urgent;
        GET "/chat/{agent}/events", Holder => chat::events;
        GET "/chat/{agent}/images/{image}", Holder => chat::image;
        GET "/embed/{agent}", Anyone => embed::frame;
        GET "/embed/{agent}/chat.js", Anyone => embed::loader;
    }
}

pub(super) fn for_programs() -> Vec<Route> {
    routes! {
        GET "/healthz", Anyone => monitoring::alive, urgent;
        GET "/readyz", Anyone => monitoring::ready, urgent;
        GET "/metrics", LocalOr(Inspect) => monitoring::metrics, urgent;
        POST "/hooks/{name}", Holder => hooks::receive;

        OPTIONS "/n8n/{agent}", Anyone => widget::permit;
        GET "/n8n/{agent}", Holder => widget::answer;
        POST "/n8n/{agent}", Holder => widget::answer, taking_files;
        GET "/n8n/{agent}/press", Holder => widget::press, urgent;
        // The widget knows no other path for this.
        GET "/chat", Holder => widget::open_socket;

        POST "/v1/agents/{agent}/messages", Client => api::messages::send, taking_files;
        POST "/v1/agents/{agent}/batch", Client => api::messages::send_batch, taking_files;
        GET "/v1/agents/{agent}/sessions/{session}", Client => api::runs::show_session;
        GET "/v1/agents/{agent}/sessions/{session}/memory", Client => api::memory::show;
        POST "/v1/agents/{agent}/sessions/{session}/memory", Client => api::memory::append;
        DELETE "/v1/agents/{agent}/sessions/{session}/memory", Client => api::memory::clear;
        POST "/v1/customers/{id}/links", Client => api::customers::make_link;
        DELETE "/v1/customers/{id}/links", Client => api::customers::unlink;
        GET "/v1/runs/{id}", ClientOr(Transcripts) => api::runs::show;

        GET "/v1/approvals", ClientOr(See) => api::approvals::list;
        GET "/v1/approvals/{id}", ClientOr(See) => api::approvals::show;
        // The gate refuses a client's vote, and records that it tried.
        POST "/v1/approvals/{id}/decision", ClientOr(Act) => api::approvals::decide, urgent;
        POST "/v1/approvals/{id}/withdrawal", Client => api::approvals::withdraw, urgent;
        POST "/v1/approvals/{id}/questions", Person(Act) => api::approvals::ask;
        POST "/v1/approvals/{id}/renewal", ClientOr(Act) => api::approvals::raise_again;

        GET "/v1/calls/unknown", ClientOr(See) => api::operations::unknown_calls;
        POST "/v1/calls/{id}/resolution", Person(Act) => api::operations::resolve;
        GET "/v1/pauses", Person(Oversee) => api::operations::pauses;
        PUT "/v1/pauses/{kind}/{name}", Person(Manage) => api::operations::switch, urgent;
        DELETE "/v1/pauses/{kind}/{name}", Person(Manage) => api::operations::switch, urgent;
        GET "/v1/usage", Person(Inspect) => api::operations::usage;
        GET "/v1/users/{id}", Person(Operate) => api::users::export;
        DELETE "/v1/users/{id}", Person(Operate) => api::users::forget;
    }
}
