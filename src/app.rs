//! Wiring, start-up, reloading and shutdown.

use crate::agent::{Inbox, Runner};
use crate::channels::Channels;
use crate::config::{Config, ConfigError};
use crate::domain::Clock;
use crate::gate::Gate;
use crate::model::Models;
use crate::store::{Duty, Store, Tx};
use crate::telemetry::metrics;
use crate::{web, worker};
use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use web::every_route;

const LONGEST_HOLD: Duration = Duration::from_secs(1);

/// A running server.
pub struct App {
    pub gate: Gate,
    pub inbox: Inbox,
    routes: web::Routes,
    /// Stops all that works under the present config.
    retired: CancellationToken,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

/// All that works under one config, ready to start.
struct Crew {
    gate: Gate,
    inbox: Inbox,
    router: Router,
    retired: CancellationToken,
    jobs: Vec<BoxFuture<'static, ()>>,
}

impl App {
    pub async fn start(mut config: Config, clock: Clock) -> Result<Self> {
        refuse_bypasses(&config)?;

        choose_tls();
        metrics::collect();
        let store = Store::open(&config, Duty::Serve, clock).await?;
        let address = config.server.listen;
        let listener = TcpListener::bind(address).await;
        let listener =
            listener.with_context(|| format!("Cannot listen on {address}. Free it, or change `server.listen`"))?;
        config.server.listen = listener.local_addr()?;
        if store.is_sole_server() {
            store.write(async |tx: &mut Tx| tx.expire_leases().await).await?;
        }

        let (stopping, tasks) = (CancellationToken::new(), TaskTracker::new());
        let crew = Crew::assemble(config, store, &stopping).await?;
        let (gate, inbox, retired) = (crew.gate.clone(), crew.inbox.clone(), crew.retired.clone());
        let app = Self { gate, inbox, routes: web::Routes::default(), retired, stopping, tasks };
        app.put_to_work(crew).await?;
        app.tasks.spawn(web::serve(listener, app.routes.clone(), app.stopping.clone()));
        app.tasks.spawn(worker::collect_metrics(app.stopping.clone()));
        Ok(app)
    }

    /// Goes on under another config, and lets the calls and sends in flight finish under the one that they began with.
    /// After an error, nothing has changed.
    pub async fn reload(&mut self, mut config: Config) -> Result<()> {
        if let Some(setting) = self.gate.config.needs_restart_for(&config) {
            bail!("{setting} has changed, which takes a restart.");
        }
        refuse_bypasses(&config)?;
        config.server.listen = self.gate.config.server.listen;
        let store = self.gate.store.next_shift(&config);
        let crew = Crew::assemble(config, store, &self.stopping).await?;
        let next = (crew.gate.clone(), crew.inbox.clone(), crew.retired.clone());
        self.put_to_work(crew).await?;
        self.retire();
        (self.gate, self.inbox, self.retired) = next;
        Ok(())
    }

    /// Makes its config the current one. That comes last, so that one that cannot start supersedes none that works.
    async fn put_to_work(&self, Crew { gate, router, retired, jobs, .. }: Crew) -> Result<()> {
        let (mut routes, summary) = (self.routes.write().await, gate.config.summary());
        let mut adoption = pin!(gate.store.write_first(async move |tx: &mut Tx| tx.adopt_config(&summary).await));
        // Requests wait, because the old config would refuse their votes. They do not wait for a database that is away.
        let is_new = match tokio::time::timeout(LONGEST_HOLD, &mut adoption).await {
            Ok(adopted) => adopted?,
            Err(_) => {
                drop(routes);
                let is_new = adoption.await?;
                routes = self.routes.write().await;
                is_new
            }
        };
        *routes = router;
        if is_new {
            self.tasks.spawn(worker::apply_config(gate.clone(), retired));
        }
        jobs.into_iter().for_each(|job| drop(self.tasks.spawn(job)));
        Ok(())
    }

    fn retire(&self) {
        self.gate.store.stop_claiming();
        self.retired.cancel();
    }

    /// Stops taking work, lets calls and sends in flight finish, and closes the database.
    /// Whatever is left is in the database, where the next server finds it.
    pub async fn stop(self) {
        self.retire();
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.gate.store.close().await;
    }
}

impl Crew {
    async fn assemble(config: Config, store: Store, stopping: &CancellationToken) -> Result<Self> {
        let gate = Gate::new(Arc::new(config), store);
        gate.tools.set_up().await?;
        let (inbox, retired) = (Inbox::new(gate.clone()), stopping.child_token());
        let channels = Channels::new(&gate, &inbox, &retired)?;
        let router = web::router(gate.clone(), inbox.clone(), &channels, retired.clone(), stopping.clone());

        let (senders, mut jobs, Gate { config, store, tools, memory }) =
            (channels.senders(), channels.listeners, &gate);
        let models = Arc::new(Models::new(config.clone(), store.clock().clone()));
        for (name, channel) in senders.iter().chain(&memory.senders()) {
            jobs.push(worker::deliver(gate.clone(), name.clone(), channel.clone(), retired.clone()).boxed());
        }
        let runner = Runner::new(gate.clone(), models.clone(), senders.clone());
        jobs.push(worker::work_on_runs(runner, store.clone(), senders, store.claims(), retired.clone()).boxed());
        jobs.push(worker::sweep(gate.clone(), retired.clone()).boxed());
        jobs.push(worker::keep_house(gate.clone(), retired.clone()).boxed());
        if config.agents.values().any(|agent| agent.memory.summary_model.is_some()) {
            jobs.push(worker::keep_summaries(gate.clone(), models, retired.clone()).boxed());
        }
        for number in 0..tools.libraries.len() {
            jobs.push(worker::keep_index(gate.clone(), number, retired.clone()).boxed());
        }
        for set in tools.mcp.keys() {
            jobs.push(worker::watch_server(gate.clone(), set.clone(), retired.clone()).boxed());
        }
        for name in config.triggers.keys() {
            let job = worker::keep_schedule(gate.clone(), inbox.clone(), name.clone(), retired.clone()).await?;
            jobs.extend(job.map(FutureExt::boxed));
        }
        Ok(Self { gate, inbox, router, retired, jobs })
    }
}

/// It fails if one is installed already, which is as good.
fn choose_tls() {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

fn refuse_bypasses(config: &Config) -> Result<()> {
    let bypasses = Vec::from_iter(config.bypasses().iter().map(ToString::to_string));
    ensure!(bypasses.is_empty(), ConfigError::new(bypasses.join("\n")));
    Ok(())
}

/// Opens the database for a command that runs beside a server, or without one.
pub async fn visit(config: Config) -> Result<Gate> {
    choose_tls();
    let store = Store::open(&config, Duty::Visit, Clock::default()).await?;
    store.read().await?.settings().await?.refuse_if_moved()?;
    Ok(Gate::new(Arc::new(config), store))
}
