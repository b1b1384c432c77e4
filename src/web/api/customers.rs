//! For the shop: making the link that ties a Telegram account to a customer, and revoking those ties.

use crate::config::Customers;
use crate::domain::StartLink;
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use serde_json::{Value, json};
use std::time::Duration;

const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

fn settings_for<'w>(web: &'w Web, caller: &Caller) -> Result<&'w Customers, Problem> {
    let is_the_shop =
        |customers: &&Customers| matches!(caller, Caller::Client(name) if customers.client.as_ref() == Some(name));
    let customers = web.gate.config.customers.as_ref().filter(is_the_shop);
    customers.ok_or_else(|| Problem::forbidden("Only the client that `customers.client` names can do this."))
}

pub(in crate::web) async fn make_link(
    State(web): State<Web>,
    caller: Caller,
    Path(customer): Path<String>,
) -> Result<Json<Value>, Problem> {
    let link = StartLink::signed(
        &customer,
        web.gate.store.clock().now() + LINK_LIFETIME,
        &settings_for(&web, &caller)?.link_secret,
    );
    let limit = StartLink::LONGEST_CUSTOMER;
    let link = link.ok_or_else(|| {
        Problem::invalid(format!("Telegram's links can hold an id of up to {limit} letters, digits, `_` and `-`."))
    })?;
    Ok(Json(json!({ "start": link.to_string(), "expires_at": link.expires_at })))
}

pub(in crate::web) async fn unlink(
    State(web): State<Web>,
    caller: Caller,
    Path(customer): Path<String>,
) -> Result<Json<Value>, Problem> {
    settings_for(&web, &caller)?;
    Ok(Json(json!({ "unlinked": web.gate.unlink(customer, None, caller.name()).await? })))
}
