//! Pausing and resuming a tool or an agent. Every start of a call looks at these in its own transaction.

use super::Gate;
use crate::domain::{EventKind, Pausable, Pause, Pauses};
use crate::store::Tx;
use anyhow::Result;

impl Gate {
    /// Works whatever config this process has: stopping something must never have to wait for a restart.
    pub async fn set_paused(&self, kind: Pausable, name: String, is_paused: bool, by: String) -> Result<()> {
        let switch = async move |tx: &mut Tx| {
            let pause = Pause { kind, name, by, at: tx.now() };
            let (has_changed, event) = match is_paused {
                true => (tx.pause(&pause).await?, EventKind::Paused),
                false => (tx.resume(kind, &pause.name).await?, EventKind::Resumed),
            };
            if has_changed {
                tx.audit(format!("{}:{}", <&str>::from(kind), pause.name), event, Some(&pause.by), "");
            }
            Ok(())
        };
        self.store.write_first(switch).await
    }

    pub async fn pauses(&self) -> Result<Pauses> {
        Ok(self.store.read().await?.settings().await?.pauses)
    }
}
