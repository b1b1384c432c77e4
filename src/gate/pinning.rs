//! Keeping what MCP servers offer apart from what an admin has accepted.

use super::{Gate, alerts, require_current_config};
use crate::domain::text::{shortened, visible};
use crate::domain::{EventKind, Listing, Pins, digest_of};
use crate::store::Tx;
use crate::template::Wording;
use anyhow::Result;

impl Gate {
    /// Records what the set's server offers now. What it offers the first time is accepted: an admin has just named it.
    /// The inner error says why the server could not be asked.
    pub async fn look_at_server(&self, set: &str) -> Result<Result<(), String>> {
        let server = &self.tools.mcp[set];
        let looked = match server.list().await {
            Ok(offered) if server.known().await?.pins.as_ref().is_some_and(|pins| pins.offered == offered) => Ok(()),
            Ok(offered) => Ok(self.record_offer(set.into(), offered).await?),
            Err(cause) => Err(cause),
        };
        server.health.send_replace(Some(looked.clone()));
        Ok(looked)
    }

    async fn record_offer(&self, set: String, offered: Listing) -> Result<()> {
        let config = self.config.clone();
        let record = async move |tx: &mut Tx| {
            // Under another config, the name may stand for another server.
            require_current_config(tx).await?;
            let (event, pins) = match tx.hold_pins(&set).await? {
                Some(pins) if pins.offered == offered => return Ok(()),
                Some(pins) => (EventKind::ToolsChanged, Pins { offered, ..pins }),
                None => (EventKind::ToolsPinned, Pins { accepted: offered.clone(), offered }),
            };
            tx.save_pins(&set, &pins).await?;
            tx.audit(format!("tool:{set}"), event, None, digest_of(&pins.offered));
            let held = pins.held(|name| config.sets[&set].chooses(name));
            if held.is_empty() { Ok(()) } else { alerts::of_held_tools(tx, &config, &set, &names_in(&held)).await }
        };
        self.store.write(record).await
    }

    /// Those that are new or have changed, as the database has them.
    pub async fn held_tools(&self, set: &str) -> Result<Listing> {
        let known = self.tools.mcp[set].known().await?;
        Ok(known.pins.as_ref().map(|pins| pins.held(|name| self.config.sets[set].chooses(name))).unwrap_or_default())
    }

    /// Returns false, and accepts nothing, unless `digest` is that of the tools that are held now.
    pub async fn accept_tools(&self, set: String, digest: String, by: String) -> Result<bool> {
        let config = self.config.clone();
        let accept = async move |tx: &mut Tx| {
            require_current_config(tx).await?;
            let Some(mut pins) = tx.hold_pins(&set).await? else { return Ok(false) };
            let held = pins.held(|name| config.sets[&set].chooses(name));
            if held.is_empty() || digest_of(&held) != digest {
                return Ok(false);
            }
            tx.audit(format!("tool:{set}"), EventKind::ToolsAccepted, Some(&by), digest)
                .with_values("service", serde_json::json!({ "tools": held }));
            pins.accepted.extend(held);
            tx.save_pins(&set, &pins).await.map(|()| true)
        };
        self.store.write_first(accept).await
    }

    /// For the dashboard: a server that is down, and tools that are not offered.
    pub async fn troubles_of_server(&self, set: &str, wording: &Wording) -> Result<Vec<String>> {
        let (server, held) = (&self.tools.mcp[set], self.held_tools(set).await?);
        let down = server
            .health
            .borrow()
            .clone()
            .and_then(Result::err)
            .map(|cause| wording.phrase("server_down", &[("set", set), ("cause", &cause)]));
        let held =
            (!held.is_empty()).then(|| wording.phrase("server_has_held", &[("set", set), ("tools", &names_in(&held))]));
        let remarks =
            server.known().await?.members.remarks.clone().into_iter().map(|remark| format!("{set}: {remark}"));
        Ok(down.into_iter().chain(held).chain(remarks).collect())
    }
}

fn names_in(listing: &Listing) -> String {
    shortened(&visible(&Vec::from_iter(listing.keys().map(String::as_str)).join(", ")), 300)
}
