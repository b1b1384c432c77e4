//! Freezing a call, and running it. Each kind builds its request in one function, used for both, so what a
//! reviewer sees is what the target gets.

mod arguments;
mod calculator;
mod clickhouse;
mod credentials;
mod datetime;
mod http;
pub mod knowledge;
mod lookup;
mod mcp;
mod note;
mod sending;
mod sql;

pub use arguments::{changed_arguments, read_arguments, read_withdrawal, schema, typed_argument, withdrawal_schema};

pub use http::{cause_of, read_up_to};
pub use mcp::Server as McpServer;
pub use sql::{QUERIER, serve_one_query};

use crate::approval::Permit;
use crate::config::{Agent, Config, Tool, ToolKind};
use crate::domain::text::{is_longer, shortened};
use crate::domain::{Call, FrozenCall, Load, Object, Outcome, Secret, Senders};
use crate::store::Store;
use crate::template::{Secrets, Shape, Values};
use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::join_all;
use indexmap::IndexMap;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::task::spawn_blocking;

/// In characters. A longer result is cut.
const LARGEST_RESULT: usize = 100_000;

/// Works out exactly what a call would do. `computed` holds the values of the tool's expressions.
pub fn freeze(name: &str, tool: &Tool, parameters: Object, computed: Object) -> Result<FrozenCall, String> {
    let values = Values::masked(&parameters, &computed);
    let mut fields = Object::new();
    tool.kind.fields().into_iter().for_each(|(name, shape)| add_fixed(&mut fields, name.into(), name, shape, values));
    let (target, fixed) = match &tool.kind {
        ToolKind::Http(http) => http::describe(http, values)?,
        ToolKind::Sql(sql) => (sql::target(&sql.address, sql.sql()), fields),
        ToolKind::Clickhouse(tool) => (sql::target(&clickhouse::address(tool), tool.sql()), fields),
        ToolKind::Email(_) | ToolKind::Message(_) => (sending::target(&tool.kind, values)?, fields),
        ToolKind::Knowledge(tool) => knowledge::describe(tool, &the_text(&parameters)?, values)?,
        ToolKind::Mcp(tool) => (mcp::target(tool, values)?, fields),
        ToolKind::Workflow(workflow) if workflow.calls().next().is_none() => (String::new(), fields),
        ToolKind::Workflow(workflow) => (
            format!("A workflow that calls {}", Vec::from_iter(workflow.calls().map(String::as_str)).join(", ")),
            fields,
        ),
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
        is_workflow: tool.kind.workflow().is_some(),
        set: tool.set.clone(),
        pin: tool.kind.mcp().and_then(|tool| tool.pin.clone()),
        definition: tool.definition.clone(),
        ..FrozenCall::unfinished(name, tool.effect(), parameters)
    })
}

/// Adds a value to those that the config supplies, unless it is just the model's argument of the same name, or one
/// that was left out.
fn add_fixed(fixed: &mut Object, label: String, name: &str, shape: &Shape, values: Values) {
    if shape.bare_key().is_none_or(|key| key != name && values.parameters.contains_key(key)) {
        fixed.insert(label, shape.value(values));
    }
}

/// The argument of a tool that takes one text.
fn the_text(parameters: &Object) -> Result<String, String> {
    let text = parameters.values().next().map(|value| value.text().into_owned());
    text.filter(|text| !text.trim().is_empty()).ok_or("the text cannot be empty".into())
}

pub fn capped(result: String) -> String {
    match is_longer(&result, LARGEST_RESULT) {
        true => format!("{}\n[The result was cut at {LARGEST_RESULT} characters.]", shortened(&result, LARGEST_RESULT)),
        false => result,
    }
}

pub fn is_cut(result: &str) -> bool {
    is_longer(result, LARGEST_RESULT)
}

fn outcome_of(result: Result<String>) -> Outcome {
    result.map_or_else(|cause| Outcome::Failed(cause.to_string()), Outcome::Succeeded)
}

pub struct Tools {
    store: Store,
    config: Arc<Config>,
    http: Arc<http::Http>,
    /// By the name of their set.
    pub mcp: HashMap<String, McpServer>,
    /// By the place of their index.
    pub libraries: IndexMap<PathBuf, knowledge::Library>,
    databases: sql::Databases,
    /// The attempts that are under way, by tool.
    load: Load,
}

impl Tools {
    /// Connects to nothing until it is needed.
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        let http = Arc::new(http::Http::new(credentials::Credentials::new(config.clone(), store.clone())));
        Self {
            libraries: knowledge::libraries(&config, store.clock()),
            mcp: mcp::servers(&config, &store, &http),
            http,
            databases: sql::Databases::default(),
            load: Load::default(),
            config,
            store,
        }
    }

    /// For a channel, whose address is fixed.
    pub fn http_client(&self) -> Result<reqwest::Client, String> {
        self.http.client()
    }

    /// A credential's `Authorization`. `refused` is an earlier one that the service did not take.
    pub async fn authorization(&self, credential: &String, refused: Option<Secret>) -> Result<Secret, String> {
        let refused = refused.map(|value| credentials::Header { name: String::new(), value, is_renewable: true });
        Ok(self.http.header_of(Some(credential), refused).await?.map(|header| header.value).unwrap_or_default())
    }

    /// Creates the databases that have a `setup` and do not exist.
    pub async fn set_up(&self) -> Result<()> {
        sql::set_up(&self.config).await
    }

    /// The member of an MCP set with its arguments. `None` if the name is no such member's, or it is held.
    pub async fn completed(&self, name: &str) -> Result<Option<Arc<Tool>>> {
        let Some(server) = self.config.tool_named(name).and_then(|(_, tool)| self.mcp.get(tool.set.as_ref()?)) else {
            return Ok(None);
        };
        Ok(server.known_in_time().await?.members.tools.get(name).cloned())
    }

    /// Those that an agent's model can call.
    pub async fn completed_for(&self, agent: &Agent) -> Result<Vec<(String, Arc<Tool>)>> {
        let mut tools = Vec::new();
        for (set, _) in self
            .config
            .mcp_sets()
            .filter(|(set, _)| self.config.sets[*set].members.iter().any(|member| agent.tools.contains(member)))
        {
            let members = self.mcp[set].known_in_time().await?.members.tools.clone();
            tools.extend(members.into_iter().filter(|(name, _)| self.config.offers(agent, name)));
        }
        Ok(tools)
    }

    async fn call_mcp(&self, values: Values<'_>, call: &Call) -> Outcome {
        match (&self.completed(&call.frozen.tool).await, &call.frozen.set) {
            (Ok(Some(tool)), Some(set))
                if let Some(member) = tool.kind.mcp().filter(|member| member.pin == call.frozen.pin) =>
            {
                self.mcp[set].call(member, values, call, tool.timeout).await
            }
            (Ok(_), _) => mcp::outdated(),
            (Err(error), _) => Outcome::Failed(error.root_cause().to_string()),
        }
    }

    /// Makes one attempt.
    pub async fn run(&self, permit: Permit, senders: &Senders) -> Outcome {
        let call = permit.call();
        let Some(tool) = self.config.tool_of(&call.origin.agent, &call.frozen.tool) else {
            return Outcome::Failed("the tool no longer exists".into());
        };
        // A tool that hangs must not tie up every run. What a person has approved is sent in any case.
        let most = if call.was_sanctioned() { usize::MAX } else { self.config.server.max_runs.get().div_ceil(2) };
        let Ok(_under_way) = self.load.add_within(&call.frozen.tool, 1, usize::MAX, most) else {
            return Outcome::Failed(
                "it was not sent, because too many calls of this tool are waiting for an answer".into(),
            );
        };
        let values =
            Values { parameters: &call.frozen.parameters, computed: &call.frozen.computed, secrets: Secrets::Revealed };
        let mut outcome = match &tool.kind {
            ToolKind::Http(http) => self.http.send(http, values, call, tool).await,
            ToolKind::Sql(sql) => self.databases.execute(sql, values, call.frozen.effect, tool.timeout).boxed().await,
            ToolKind::Clickhouse(server) => {
                clickhouse::execute(&self.http, server, values, call.frozen.effect, tool.timeout).boxed().await
            }
            ToolKind::Email(_) | ToolKind::Message(_) => {
                sending::send(senders, &tool.kind, values, call.id, tool.timeout).await
            }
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
            ToolKind::Knowledge(settings) => {
                let library = &self.libraries[&self.config.index_of(settings)];
                outcome_of(library.search(settings, call.frozen.text(), values, tool.timeout).boxed().await)
            }
            ToolKind::Mcp(_) => self.call_mcp(values, call).boxed().await,
            ToolKind::Agent(_) | ToolKind::Workflow(_) => {
                Outcome::Failed("a task goes to a run of its own, and is never sent".into())
            }
            // The run sends it as it ends.
            ToolKind::Answer => Outcome::Succeeded(String::new()),
        };
        let text = outcome.text_mut();
        // Scrub before cutting, or the cut could leave half a secret.
        *text = capped(self.config.scrubber.scrub(std::mem::take(text)));
        outcome
    }

    pub async fn close(&self) {
        self.databases.close().await;
        join_all(self.mcp.values().map(McpServer::close)).await;
    }
}
