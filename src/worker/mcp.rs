//! Keeps an eye on one MCP server's tools.

use crate::gate::Gate;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const BETWEEN_LOOKS: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A server that keeps announcing changes must not keep us busy.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

pub async fn watch_server(gate: Gate, set: String, stopping: CancellationToken) {
    let (clock, mut back_off) = (gate.store.clock(), FIRST_PAUSE);
    let watch = async {
        loop {
            let began = clock.now();
            let pause = match gate.look_at_server(&set).await.unwrap_or_else(|error| Err(format!("{error:#}"))) {
                Ok(()) => {
                    back_off = FIRST_PAUSE;
                    BETWEEN_LOOKS
                }
                Err(cause) => {
                    if back_off == FIRST_PAUSE {
                        tracing::warn!("The MCP server {set} cannot be reached, and will be tried again: {cause}");
                    }
                    let longer = (back_off * 2).min(BETWEEN_LOOKS);
                    std::mem::replace(&mut back_off, longer)
                }
            };
            tokio::time::sleep(SHORTEST_PAUSE).await;
            tokio::select! {
                () = gate.tools.mcp[&set].changed.notified() => {}
                () = clock.sleep(began, pause) => {}
            }
        }
    };
    stopping.run_until_cancelled(watch).await;
}
