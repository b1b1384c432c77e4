//! Wiring, start-up and shutdown.

use crate::agent::{Inbox, Runner};
use crate::channels::Channels;
use crate::config::{Config, ConfigError};
use crate::domain::Clock;
use crate::gate::Gate;
use crate::model::Models;
use crate::store::{Duty, Store, Tx};
use crate::{web, worker};
use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use web::every_route;

/// How long open connections get at shutdown. A client that has stalled must not keep the server alive.
const CONNECTION_GRACE: Duration = Duration::from_secs(5);

/// A running server.
pub struct App {
    pub gate: Gate,
    pub inbox: Inbox,
    stopping: CancellationToken,
    tasks: JoinSet<()>,
}

impl App {
    pub async fn start(mut config: Config, clock: Clock) -> Result<Self> {
        let bypasses = Vec::from_iter(config.bypasses().iter().map(ToString::to_string));
        ensure!(bypasses.is_empty(), ConfigError::new(bypasses.join("\n")));
        // Fails if one is installed already, which is as good.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let store = Store::open(&config.database, Duty::Serve, &config.generation, clock).await?;
        let address = config.server.listen;
        let listener = TcpListener::bind(address).await;
        let listener =
            listener.with_context(|| format!("Cannot listen on {address}. Free it, or change `server.listen`"))?;
        config.server.listen = listener.local_addr()?;

        let gate = Gate::new(Arc::new(config), store);
        gate.tools.set_up().await?;
        let (inbox, stopping) = (Inbox::new(gate.clone()), CancellationToken::new());
        let channels = Channels::new(&gate, &inbox, &stopping)?;
        // Last, so that a server that cannot start does not supersede one that is running.
        let config_is_new = take_over(&gate).await?;

        let mut app = Self { gate, inbox, stopping, tasks: JoinSet::new() };
        app.spawn_workers(&channels, config_is_new).await?;
        app.spawn_intake(listener, channels);
        Ok(app)
    }

    async fn spawn_workers(&mut self, channels: &Channels, config_is_new: bool) -> Result<()> {
        let Self { gate, inbox, stopping, tasks } = self;
        let models = Arc::new(Models::new(gate.config.clone(), gate.store.clock().clone()));
        let (runner, claims) =
            (Runner::new(gate.clone(), models.clone(), channels.senders.clone()), gate.store.live().claims());
        tasks.spawn(worker::work_on_runs(
            runner,
            gate.store.clone(),
            channels.senders.clone(),
            claims,
            stopping.clone(),
        ));
        for (name, channel) in channels.senders.iter().chain(&gate.memory.senders()) {
            tasks.spawn(worker::deliver(gate.clone(), name.clone(), channel.clone(), stopping.clone()));
        }
        tasks.spawn(worker::sweep(gate.clone(), inbox.clone(), stopping.clone()));
        if config_is_new {
            tasks.spawn(worker::apply_config(gate.clone(), stopping.clone()));
        }
        if gate.config.agents.values().any(|agent| agent.memory.summary_model.is_some()) {
            tasks.spawn(worker::keep_summaries(gate.clone(), models, stopping.clone()));
        }
        for number in 0..gate.tools.libraries.len() {
            tasks.spawn(worker::keep_index(gate.clone(), number, stopping.clone()));
        }
        for set in gate.tools.mcp.keys() {
            tasks.spawn(worker::watch_server(gate.clone(), set.clone(), stopping.clone()));
        }
        for name in gate.config.triggers.keys() {
            tasks.extend(worker::keep_schedule(gate.clone(), inbox.clone(), name.clone(), stopping.clone()).await?);
        }
        Ok(())
    }

    fn spawn_intake(&mut self, listener: TcpListener, channels: Channels) {
        let stopping = self.stopping.clone();
        let router = web::router(
            self.gate.clone(),
            self.inbox.clone(),
            channels.health,
            channels.senders,
            channels.routes,
            stopping.clone(),
        );
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        self.tasks.spawn(async move {
            let service = router.into_make_service_with_connect_info::<SocketAddr>();
            let serving = axum::serve(listener, service).with_graceful_shutdown(stopping.clone().cancelled_owned());
            let out_of_grace = async {
                stopping.cancelled().await;
                tokio::time::sleep(CONNECTION_GRACE).await;
            };
            tokio::select! {
                _ = serving => {}
                () = out_of_grace => {}
            }
        });
        for listener in channels.listeners {
            self.tasks.spawn(listener);
        }
    }

    /// Stops taking work, lets calls and sends in flight finish, and closes the database.
    /// Whatever is left is in the database, where the next server finds it.
    pub async fn stop(mut self) {
        self.gate.store.live().stop_claiming();
        self.stopping.cancel();
        while self.tasks.join_next().await.is_some() {}
        self.gate.store.close().await;
    }
}

/// Makes this server's config the current one, and returns whether it has yet to be applied to what is pending.
async fn take_over(Gate { config, store, .. }: &Gate) -> Result<bool> {
    let (is_alone, summary) = (store.is_sole_server(), config.summary());
    let take_over = async move |tx: &mut Tx| {
        if is_alone {
            tx.expire_leases().await?;
        }
        tx.adopt_config(&summary).await
    };
    store.write(take_over).await
}

/// Opens the database for a command that runs beside a server, or without one.
pub async fn visit(config: Config) -> Result<Gate> {
    let store = Store::open(&config.database, Duty::Visit, &config.generation, Clock::default()).await?;
    Ok(Gate::new(Arc::new(config), store))
}
