//! Accepting connections. Each request goes to the routes of the config that is current when it arrives.

use super::shedding::Crowded;
use axum::Router;
use axum::extract::{ConnectInfo, Request};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

const MOST_CONNECTIONS: u64 = 20_000;
/// For the head of a request. It also ends an idle connection, later than proxies commonly do.
const PATIENCE: Duration = Duration::from_secs(75);
const PATIENCE_IN_A_CROWD: Duration = Duration::from_secs(2);
const LARGEST_HEAD: usize = 64 << 10;
/// How long open connections get at shutdown. A client that has stalled must not keep the server alive.
const GRACE: Duration = Duration::from_secs(5);

/// Requests wait while it is being replaced.
pub type Routes = Arc<RwLock<Router>>;

pub async fn serve(listener: TcpListener, routes: Routes, stopping: CancellationToken) {
    let (mut connections, usual) = (JoinSet::new(), room_for_connections());
    loop {
        tokio::select! {
            biased;
            () = stopping.cancelled() => break,
            Some(_) = connections.join_next() => {}
            // A tenth more are let in for one request each, which is refused unless it is a vote or the like.
            accepted = listener.accept(), if connections.len() < usual + usual / 10 => match accepted {
                Ok((stream, peer)) => {
                    let is_crowded = connections.len() >= usual;
                    connections.spawn(converse(stream, peer, is_crowded, routes.clone(), stopping.clone()));
                }
                Err(error) => {
                    tracing::warn!("Could not accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    let _ = timeout(GRACE, connections.join_all()).await;
}

/// Two thirds of the files that the process may open are left for models, tools and the database.
fn room_for_connections() -> usize {
    #[cfg(target_os = "linux")]
    let files = rlimit::increase_nofile_limit(3 * MOST_CONNECTIONS).unwrap_or(1024);
    #[cfg(not(target_os = "linux"))]
    let files = 3 * MOST_CONNECTIONS;
    (files / 3).min(MOST_CONNECTIONS) as usize
}

async fn converse(stream: TcpStream, peer: SocketAddr, is_crowded: bool, routes: Routes, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let answer = move |mut request: Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        if is_crowded {
            request.extensions_mut().insert(Crowded);
        }
        let routes = routes.clone();
        Box::pin(async move {
            let router = routes.read().await.clone();
            router.oneshot(request).await
        })
    };
    let mut settings = http1::Builder::new();
    settings.timer(TokioTimer::new()).max_header_size(LARGEST_HEAD).keep_alive(!is_crowded);
    settings.header_read_timeout(if is_crowded { PATIENCE_IN_A_CROWD } else { PATIENCE });
    let mut connection = settings.serve_connection(TokioIo::new(stream), service_fn(answer)).with_upgrades();
    if stopping.run_until_cancelled(&mut connection).await.is_none() {
        Pin::new(&mut connection).graceful_shutdown();
        return drop(connection.await);
    }
    // One that has become a WebSocket has no parts left.
    let Some(mut stream) = connection.into_parts().map(|parts| parts.io.into_inner()) else { return };
    // Closing on a body that was refused unread would reset the connection, and the client might never see why.
    let _ = stopping
        .run_until_cancelled(timeout(PATIENCE_IN_A_CROWD, tokio::io::copy(&mut stream, &mut tokio::io::sink())))
        .await;
}
