//! Freezing a call, and running it. Each kind builds its request in one function, used for both, so what a
//! reviewer sees is what the target gets.

mod arguments;
mod calculator;
mod credentials;
mod datetime;
mod http;
mod lookup;
mod note;
mod sql;

pub use arguments::{changed_arguments, read_arguments, read_withdrawal, schema, typed_argument, withdrawal_schema};

use crate::approval::Permit;
use crate::config::{Config, Tool, ToolKind};
use crate::domain::text::{is_longer, shortened};
use crate::domain::{FrozenCall, Object, Outcome};
use crate::store::Store;
use crate::template::{Secrets, Shape, Values};
use anyhow::Result;
use std::sync::Arc;
use tokio::task::spawn_blocking;

/// In characters. A longer result is cut.
const LARGEST_RESULT: usize = 100_000;

/// Works out exactly what a call would do. `computed` holds the values of the tool's expressions.
pub fn freeze(name: &str, tool: &Tool, parameters: Object, computed: Object) -> Result<FrozenCall, String> {
    let values = Values::masked(&parameters, &computed);
    let (target, fixed) = match &tool.kind {
        ToolKind::Http(http) => http::describe(http, values)?,
        ToolKind::Sql(sql) => sql::describe(sql, values),
        ToolKind::Note(_) => note::describe(&parameters)?,
        ToolKind::Agent(helper) => {
            (the_text(&parameters).map(|_| format!("The agent {}", helper.agent))?, Object::new())
        }
        ToolKind::Datetime(_) => Default::default(),
        ToolKind::Calculator(_) | ToolKind::Think(_) | ToolKind::Handoff(_) | ToolKind::Answer => {
            the_text(&parameters).map(|_| Default::default())?
        }
    };
    Ok(FrozenCall {
        fixed,
        target,
        computed,
        agent: tool.kind.agent().map(Into::into),
        definition: tool.definition.clone(),
        ..FrozenCall::unfinished(name, tool.effect(), parameters)
    })
}

/// Adds a value to those that the config supplies, unless it is just the model's argument of the same name.
fn add_fixed(fixed: &mut Object, label: String, name: &str, shape: &Shape, values: Values) {
    if shape.bare_key() != Some(name) {
        fixed.insert(label, shape.value(values));
    }
}

/// The argument of a tool that takes one text.
fn the_text(parameters: &Object) -> Result<String, String> {
    let text = parameters.values().next().map(|value| value.text().into_owned());
    text.filter(|text| !text.trim().is_empty()).ok_or("the text cannot be empty".into())
}

fn outcome_of(result: Result<String>) -> Outcome {
    result.map_or_else(|cause| Outcome::Failed(cause.to_string()), Outcome::Succeeded)
}

pub struct Tools {
    store: Store,
    config: Arc<Config>,
    http: http::Http,
    databases: sql::Databases,
}

impl Tools {
    /// Connects to nothing until it is needed.
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        let http = http::Http::new(credentials::Credentials::new(config.clone(), store.clone()));
        Self { http, databases: sql::Databases::new(&config), config, store }
    }

    /// Creates the databases that have a `setup` and do not exist.
    pub async fn set_up(&self) -> Result<()> {
        sql::set_up(&self.config).await
    }

    /// Makes one attempt.
    pub async fn run(&self, permit: Permit) -> Outcome {
        let call = permit.call();
        let Some(tool) = self.config.tool_of(&call.origin.agent, &call.frozen.tool) else {
            return Outcome::Failed("the tool no longer exists".into());
        };
        let values =
            Values { parameters: &call.frozen.parameters, computed: &call.frozen.computed, secrets: Secrets::Revealed };
        let mut outcome = match &tool.kind {
            ToolKind::Http(http) => self.http.send(http, values, call, tool).await,
            ToolKind::Sql(sql) => self.databases.execute(sql, values, call.frozen.effect, tool.timeout).await,
            ToolKind::Note(_) => note::save(&self.store, call).await,
            ToolKind::Calculator(_) => {
                let expression = call.frozen.text();
                outcome_of(
                    spawn_blocking(move || calculator::calculate(&expression))
                        .await
                        .unwrap_or_else(|error| Err(error.into())),
                )
            }
            ToolKind::Datetime(settings) => {
                outcome_of(datetime::work_out(&call.frozen.parameters, &settings.zone, self.store.clock().now()))
            }
            ToolKind::Think(_) => Outcome::Succeeded("Noted.".into()),
            // It was done in the transaction that started the call.
            ToolKind::Handoff(_) => Outcome::Succeeded("Staff have been asked to take over.".into()),
            ToolKind::Agent(_) => Outcome::Failed("a task goes to a run of its own, and is never sent".into()),
            // The run sends it as it ends.
            ToolKind::Answer => Outcome::Succeeded(String::new()),
        };
        let text = outcome.text_mut();
        // Scrub before cutting, or the cut could leave half a secret.
        *text = self.config.scrubber.scrub(std::mem::take(text));
        if is_longer(text, LARGEST_RESULT) {
            *text =
                format!("{}\n[The result was cut at {LARGEST_RESULT} characters.]", shortened(text, LARGEST_RESULT));
        }
        outcome
    }

    pub async fn close(&self) {
        self.databases.close().await;
    }
}
