//! What an MCP server has changed, and the button that accepts it.

use crate::domain::{Definition, digest_of};
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use minijinja::context;
use serde::Deserialize;

pub(in crate::web) async fn page(staff: Staff, Path(name): Path<String>) -> Result<Html<String>, Problem> {
    let gate = &staff.web.gate;
    let known = gate.tools.mcp.get(&name).ok_or_else(|| staff.not_found())?.known().await?;
    let (held, whole) = (gate.held_tools(&name).await?, |definition: &Definition| {
        format!("{}\n\n{:#}", definition.description, definition.schema)
    });
    let change = |(name, offered)| {
        let accepted = known.pins.as_ref().and_then(|pins| pins.accepted.get::<String>(name));
        context! { name, before => accepted.map(whole), after => whole(offered) }
    };
    let context = context! {
        name,
        troubles => gate.troubles_of_server(&name, &staff.wording).await?,
        changes => Vec::from_iter(held.iter().map(change)),
        digest => digest_of(&held),
        offered => Vec::from_iter(known.members.tools.keys()),
        may_accept => staff.has(Right::Operate),
    };
    super::page(&staff, "attention", "server.html", context).await
}

#[derive(Deserialize)]
pub(in crate::web) struct Read {
    digest: String,
}

pub(in crate::web) async fn accept(
    staff: Staff,
    Path(name): Path<String>,
    Form(Read { digest }): Form<Read>,
) -> Result<Redirect, Problem> {
    staff.web.gate.tools.mcp.get(&name).ok_or_else(|| staff.not_found())?;
    match staff.web.gate.accept_tools(name.clone(), digest, staff.name.clone()).await? {
        true => Ok(Redirect::to(&format!("/servers/{name}"))),
        false => Err(Problem::new(StatusCode::CONFLICT, staff.say("server_changed_again"))),
    }
}
